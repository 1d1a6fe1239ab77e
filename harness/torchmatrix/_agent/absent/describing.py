"""Describes a kernel, and what is wrong with it, in the words of its author."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..._protocol.kernels import Kernel
from ..._protocol.target import Target

GENERATED = "torch.compile"
_CONFIG = ("num_warps", "num_stages", "num_ctas", "maxnreg", "waves_per_eu", "matrix_instr_nonkdim", "kpack")
_UNREMARKABLE = {"num_ctas": 1, "kpack": 1}
_UNITS = {"shared memory": "bytes of shared memory", "tensor memory": "columns of tensor memory"}
_TEMPLATE_SIZE = re.compile(r"^ +(\w*(?:BLOCK|DIM)\w*) ?: tl\.constexpr = (\d+)$", re.MULTILINE)
_VALUE_WIDTH = 60
_LINES_OF_AN_ERROR = 12


def describe(source: Any, options: Mapping[str, Any], project: Path) -> Kernel:
    """Describe the kernel from Triton's source object, and the options that it is compiled with."""
    function = getattr(source, "fn", None)
    if function is None:  # it is compiled from a file of IR
        return Kernel(getattr(source, "name", str(source)), config=_config(options))
    parameters = [f"{name}: {kind}" for name, kind in source.signature.items() if kind != "constexpr"]
    return replace(
        name_and_source(function, project),
        constants=_constants(function, source.constants),
        config=_config(options),
        signature=", ".join(parameters),
    )


def name_and_source(function: Any, project: Path) -> Kernel:
    return Kernel(function.__name__, _location(function, project))


def _is_generated(function: Any) -> bool:
    return str(function.fn.__module__).startswith("torch._inductor.")


def _original_of(function: Any) -> Any:
    """Return the hand-written kernel of which Inductor has compiled a copy, or else the function itself."""
    if not _is_generated(function):
        return function
    traced_kernels = sys.modules["torch._higher_order_ops.triton_kernel_wrap"].kernel_side_table.id_to_kernel
    for traced in traced_kernels.values():
        original = traced
        while not hasattr(original, "raw_src"):  # an autotuner or heuristics are around it
            original = original.fn
        if original.__name__ == function.__name__:
            return original
    return function


def _location(function: Any, project: Path) -> str:
    function = _original_of(function)
    if _is_generated(function):
        return GENERATED
    path = function.fn.__code__.co_filename
    decorator_lines = [line.lstrip().startswith("def ") for line in function.raw_src].index(True)
    line = function.starting_line_number + decorator_lines
    path = path.removeprefix(f"{project}{os.sep}").rpartition(f"site-packages{os.sep}")[2]
    return f"{path}:{line}"


def _constants(function: Any, constants: Mapping[tuple[int, ...], Any]) -> str:
    words = []
    for (position, *inner), constant in sorted(constants.items()):
        value = getattr(constant, "value", constant)
        text = getattr(value, "__name__", None) or str(value)
        name = function.arg_names[position] + "".join(f"[{index}]" for index in inner)
        words.append(f"{name}={text[:_VALUE_WIDTH]}")
    if _is_generated(function):  # a template has its block sizes in its text
        sizes = dict(_TEMPLATE_SIZE.findall(function.src))
        words.extend(f"{name}={size}" for name, size in sizes.items())
    return ", ".join(words)


def _config(options: Mapping[str, Any]) -> str:
    words = []
    for name in _CONFIG:
        if options.get(name) and options[name] != _UNREMARKABLE.get(name):
            words.append(f"{name}={options[name]}")
    return ", ".join(words)


def shortage(error: Any, target: Target) -> str:
    """Word Triton's `OutOfResources`."""
    return f"it needs {error.required} {_UNITS.get(error.name, error.name)}, and {target.arch} has {error.limit}"


def compiler_words(error: BaseException) -> str:
    """Return the innermost error, with the line of the kernel that it points at, and what the compiler printed."""
    printed = getattr(error, "printed_errors", "")
    while hasattr(error.__cause__, "src"):  # Triton wraps the error once for each calling function
        error = error.__cause__ or error
    if hasattr(error, "src"):
        *excerpt, reason = str(error).strip().splitlines()
        reason = getattr(error, "error_message", None) or repr(error.__cause__ or reason)
        carets = [number for number, line in enumerate(excerpt) if line.strip() == "^"]
        if carets:
            reason += f"\nat: {excerpt[carets[-1] - 1].strip()}"
        return str(reason)
    lines = f"{printed}\n{error}".strip().splitlines()
    return "\n".join(lines[:_LINES_OF_AN_ERROR])


def finding_message(kernel: Kernel, target: Target, error: BaseException) -> str:
    lines = [f"{type(error).__name__}: {kernel.name} cannot run on {target.arch} ({target.card}): {kernel.problem}"]
    details = {
        "kernel": kernel.source,
        "constants": kernel.constants,
        "config": kernel.config,
        "arguments": kernel.signature,
    }
    for label, text in details.items():
        if text:
            lines.append(f"{label}: {text}")
    if hasattr(error, "required"):
        lines.append(f"Triton: {error}")
    return "\n".join(lines)
