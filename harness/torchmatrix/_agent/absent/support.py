"""Tries the pretence in this environment, so that a release on which it fails is named before any test runs."""

from __future__ import annotations

import importlib.util
import traceback
from pathlib import Path

from ..._protocol.target import Target
from . import activation, activity

_ADVICE = "Use torch 2.11.0 or 2.15.0 from PyPI, as `torchmatrix run cpu --as TARGET` does."


def why_not(target: Target) -> str:
    """Say why tests cannot run as the target here, or nothing. This process is left pretending."""
    import torch

    if importlib.util.find_spec("triton") is None:
        return f"--as needs Triton, which this environment lacks. {_ADVICE}"
    if not hasattr(torch._C, "_cuda_getDeviceCount"):
        return f"--as needs a CUDA or ROCm build of torch, and {torch.__version__} is neither. {_ADVICE}"
    try:
        activation.pretend(target, Path.cwd())
        from . import trial

        trial.run()
    except Exception as error:
        traceback.print_exc()
        return f"torch {torch.__version__} and its Triton cannot run as {target.arch}: {error!r}. {_ADVICE}"
    if not activity.current().kernels:
        return f"the Triton of torch {torch.__version__} launches kernels in a way that --as does not see. {_ADVICE}"
    return ""
