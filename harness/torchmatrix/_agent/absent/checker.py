"""Checks each Triton kernel against the target wherever it could fail: in its call, compile, load and launch."""

from __future__ import annotations

import functools
import operator
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from triton.compiler.errors import CompilationError
from triton.runtime.errors import OutOfResources

from ..._protocol.kernels import Kernel
from ..._protocol.target import Target
from . import activity, compiling, describing, limits, stores, verdict

# The grid, stream, function, two kinds of metadata and two hooks come before the kernel's own arguments.
_LAUNCH_ARGUMENTS = 9


class CpuTensorError(ValueError):
    """A card refuses a pointer to the host's memory unless it is pinned, which is not imitated."""


class Checker:
    def __init__(self, target: Target, project: Path) -> None:
        self._target = target
        self._project = project
        self.loading: Any = None  # the kernel that the driver is being asked about

    def call(self, call_kernel: Callable[[], Any], function: Any) -> Any:
        """Record what Triton refuses before it compiles, such as an option that only the other vendor has."""
        try:
            return call_kernel()
        except (CpuTensorError, MemoryError):
            raise
        except Exception as error:
            if not hasattr(error, "torchmatrix_finding"):
                kernel = describing.name_and_source(function, self._project)
                is_doubtful = activity.current().has_read_integers or verdict.is_raised_by_the_pretence(error)
                self._record(kernel, f"it cannot be launched: {error}", error, is_doubtful)
            raise

    def compile(self, compile_kernel: Callable[[], Any], source: Any, options: dict[str, Any]) -> Any:
        try:
            return compiling.compile_checked(compile_kernel, source)
        except MemoryError as error:
            activity.current().pretence = str(error)
            raise
        except Exception as error:
            kernel = describing.describe(source, options, self._project)
            is_doubtful = isinstance(error, CompilationError) and activity.current().has_read_integers
            self._record(kernel, f"it does not compile: {describing.compiler_words(error)}", error, is_doubtful)
            raise

    def load(self, load_kernel: Callable[[Any], None], compiled: Any) -> None:
        """Let Triton make its own checks, with the driver's answers for the target."""
        if compiled.module is not None:
            return
        self.loading = compiled
        try:
            load_kernel(compiled)
        except OutOfResources as error:
            compiled.module = compiled._run = None  # so that each test that launches it gets the finding
            self._record(self._describe(compiled), describing.shortage(error, self._target), error)
            raise

    def launcher(self, _source: Any, _metadata: Any) -> Callable[..., None]:
        written = None
        if "ttir" in self.loading.asm:
            written = stores.written_pointers(self.loading.asm["ttir"])
        return functools.partial(self.launch, self._describe(self.loading), written)

    def launch(self, kernel: Kernel, written: list[bool] | None, *arguments: Any) -> None:
        grid = [operator.index(blocks) for blocks in arguments[:3]]
        tensors = list(_tensors_in(arguments[_LAUNCH_ARGUMENTS:]))
        if not all(tensor.is_cuda or not tensor.numel() for tensor in tensors):
            activity.current().pretence = "a kernel got a CPU tensor, which a card takes only if it is pinned"
            raise CpuTensorError("Pointer argument cannot be accessed from Triton (cpu tensor?)")
        if min(grid) > 0 and (problem := limits.grid_problem(self._target, grid, kernel.threads)):
            error = RuntimeError(f"Triton Error [{self._target.vendor.upper()}]: invalid argument: {problem}")
            self._record(kernel, problem, error)
            raise error
        activity.current().kernels[kernel] = None
        _mark_as_unknown(tensors, written)

    def _describe(self, compiled: Any) -> Kernel:
        metadata = compiled.metadata
        usage = compiling.usage_of(compiled)
        return replace(
            describing.describe(compiled.src, metadata._asdict(), self._project),
            shared_bytes=metadata.shared,
            threads=metadata.num_warps * self._target.warp_size,
            registers=usage.registers,
            spills=usage.spills,
        )

    def _record(self, kernel: Kernel, problem: str, error: BaseException, is_doubtful: bool = False) -> None:
        finding = activity.Finding(replace(kernel, problem=problem), error, is_doubtful)
        activity.current().findings.append(finding)
        error.torchmatrix_finding = finding  # type: ignore[attr-defined]


def _tensors_in(arguments: Sequence[Any]) -> Iterator[Any]:
    torch = sys.modules.get("torch")
    for argument in arguments:
        value = getattr(argument, "base", argument)  # of a descriptor, or of `triton.reinterpret`
        if isinstance(value, tuple):
            yield from _tensors_in(value)
        elif torch is not None and isinstance(value, torch.Tensor):
            yield value


def _mark_as_unknown(tensors: list[Any], written: list[bool] | None) -> None:
    if not tensors:
        return
    from . import memory

    if written is None or len(written) != len(tensors):
        written = [True] * len(tensors)
    for tensor, is_written in zip(tensors, written):
        if is_written:
            memory.mark(tensor, unknown=True)
