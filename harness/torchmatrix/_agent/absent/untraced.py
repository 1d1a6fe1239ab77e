"""Keeps Dynamo out of the pretence, which a compiled function calls wherever its graph breaks."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])


def hide_from_dynamo(function: _Function) -> _Function:
    """Mark the function and all that it calls. `torch.compiler.disable` would import Dynamo, which takes seconds."""
    frames = sys.modules["torch"]._C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))
    return function
