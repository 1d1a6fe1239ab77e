"""Compiles a kernel so that every error of the compiler is an exception, also where Triton's cache has the kernel."""

from __future__ import annotations

import contextlib
import json
import signal
from collections.abc import Callable
from pathlib import Path
from typing import Any

from triton import knobs
from triton.runtime.cache import get_cache_manager

from . import binaries, child

# Stands beside a cached kernel whose compile printed no error. It holds the kernel's use of registers.
_CLEAN_FILE = "torchmatrix.json"


class CompilerError(RuntimeError):
    """The compiler crashed, or printed an error without raising one."""


class _NotCachedError(Exception):
    pass


def compile_checked(compile_kernel: Callable[[], Any], source: Any) -> Any:
    """Return the compiled kernel. Triton's own errors pass through, with the attribute `printed_errors`."""
    compiled = _from_cache(compile_kernel, source)
    if compiled is not None and get_cache_manager(compiled.hash).get_file(_CLEAN_FILE):
        return compiled
    ending = child.run_forked(lambda: _compile(compile_kernel, afresh=True))
    if ending.status == -signal.SIGKILL:
        raise MemoryError("the compiler was killed, probably for lack of memory on this machine")
    if ending.has_raised:
        try:
            _compile(compile_kernel, afresh=True)  # for the exception itself, by whose type an autotuner decides
        except Exception as error:
            error.printed_errors = ending.errors  # type: ignore[attr-defined]
            raise
    elif ending.complaint:
        raise CompilerError(ending.complaint)
    compiled = _compile(compile_kernel, afresh=False)
    get_cache_manager(compiled.hash).put(json.dumps(binaries.usage_of(compiled)), _CLEAN_FILE, binary=False)
    return compiled


def usage_of(compiled: Any) -> binaries.Usage:
    if path := get_cache_manager(compiled.hash).get_file(_CLEAN_FILE):
        return binaries.Usage(*json.loads(Path(path).read_text()))
    return binaries.usage_of(compiled)


def _compile(compile_kernel: Callable[[], Any], *, afresh: bool) -> Any:
    with knobs.compilation.scope():
        knobs.compilation.always_compile = afresh
        return compile_kernel()


def _from_cache(compile_kernel: Callable[[], Any], source: Any) -> Any:
    """Return the kernel if Triton has it cached. Only if it has not does it ask the source for its IR."""
    if not hasattr(source, "make_ir"):  # the path of a file of IR
        return None

    def refuse(*_arguments: object) -> None:
        raise _NotCachedError

    source.make_ir = refuse
    try:
        with contextlib.suppress(_NotCachedError):
            return compile_kernel()
    finally:
        del source.make_ir
    return None
