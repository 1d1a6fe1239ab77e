"""Keeps the audit's own work from touching the test."""

from __future__ import annotations

import contextlib
import threading
import warnings
from collections.abc import Iterator

import torch

from ..compat import torch_dispatch
from .findings import CannotCheckError, Findings


class _Thread(threading.local):
    is_working = False


_thread = _Thread()


def is_working() -> bool:
    return _thread.is_working


@contextlib.contextmanager
def working_on(subject: str, current: Findings) -> Iterator[None]:
    """Do the audit's own work out of the test's sight and off its clock. If it fails, the subject is unchecked."""
    with current.clock.running():
        _thread.is_working = True
        try:
            with torch_dispatch.plain_torch(), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                yield
        except Exception as error:
            current.add_unchecked(subject, error)
        finally:
            _thread.is_working = False


def require_undisturbed(device_type: str) -> None:
    """Raise CannotCheckError where the test would notice the audit's copies."""
    if torch_dispatch.is_profiling():
        raise CannotCheckError("the profiler was on")
    if device_type == "cuda" and torch.cuda.is_initialized():
        if torch.cuda.is_current_stream_capturing():
            raise CannotCheckError("a CUDA graph was being captured")
        if torch.cuda.get_sync_debug_mode():
            raise CannotCheckError("the test forbids waiting for the GPU")
