from __future__ import annotations

import importlib
import importlib.util
from typing import Any

import pytest

from support.settings import NO_XFORMERS


def import_or_skip() -> Any:
    """Import `xformers.ops`. Skip the test only on a stack that says why it has no xformers."""
    if NO_XFORMERS and importlib.util.find_spec("xformers") is None:
        pytest.skip(NO_XFORMERS)
    ops = importlib.import_module("xformers.ops")
    assert hasattr(ops, "memory_efficient_attention"), "xformers has no attention: mslk is absent, or PyPI's empty one"
    return ops
