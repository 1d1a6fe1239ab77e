"""Imports torch once for all workers, and notices the projects for which that would change something."""

from __future__ import annotations

import builtins
import contextlib
import gc
import importlib
import os
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

_COMPILER_MODULES = ("torch._dynamo", "torch._inductor.compile_fx")
_COMPILER_HASHES = (("torch._inductor.codecache", "torch_key"), ("triton.runtime.cache", "triton_key"))
_COMPILER_USE = re.compile(rb"torch\.(compile|export|optim)|_dynamo|_inductor")  # optimizers import Dynamo
# Native code reads these without passing through os.environ.
_NATIVE_PREFIXES = (
    *("ATEN_", "BLIS_", "C10_", "CUBLAS", "CUDA", "CUDNN", "DNNL_", "GLOG_", "GOMP_", "KINETO_", "KMP_", "LD_"),
    *("MALLOC_", "MKL_", "NCCL_", "NPY_", "NVIDIA_", "OMP_", "ONEDNN_", "OPENBLAS_", "PYTHON", "PYTORCH_", "TORCH"),
    "TRITON_",
)

_environment: dict[str, str] | None = None
_variables_read: set[str] = set()
_project_imported_torch = False


@contextlib.contextmanager
def _for_all_forks() -> Iterator[None]:
    """Records which variables are read. What is made stays, so the garbage collector need never look at it."""
    mapping: Any = type(os.environ)
    original = mapping.__getitem__

    def recording(self: object, name: str) -> Any:
        if sys._getframe(1).f_code.co_name != "__iter__":  # copying the whole environment depends on no variable
            _variables_read.add(name)
        return original(self, name)

    mapping.__getitem__ = recording
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        mapping.__getitem__ = original


def _mentions_compiler(project: Path) -> bool:
    """Importing the compiler takes as long again as torch. A wrong guess only costs time."""
    for source in project.rglob("*.py"):
        with contextlib.suppress(OSError):
            if _COMPILER_USE.search(source.read_bytes()):
                return True
    return False


def import_torch(project: Path) -> None:
    global _environment  # noqa: PLW0603
    importlib.import_module("pytest")
    _environment = dict(os.environ)
    # Otherwise Inductor's import starts the CUDA driver, which a forked process cannot use.
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"
    with _for_all_forks(), contextlib.suppress(Exception):  # the probe reports a torch that cannot be imported
        importlib.import_module("torch")
        for name in _COMPILER_MODULES if _mentions_compiler(project) else ():
            importlib.import_module(name)


def hash_compiler() -> None:
    """Inductor keys its caches by torch's and triton's files, which each process would read on its first compile."""
    for module, function in _COMPILER_HASHES:
        with _for_all_forks(), contextlib.suppress(Exception):
            getattr(sys.modules[module], function)()


def after_fork() -> None:
    """Gives the process the fresh random state that a new interpreter would have."""
    for module, owner in (("torch", "default_generator"), ("numpy.random", "")):
        with contextlib.suppress(KeyError, AttributeError):
            (getattr(sys.modules[module], owner) if owner else sys.modules[module]).seed()


def watch_for_torch_import() -> None:
    if _environment is None:
        return
    original = builtins.__import__

    def watching(name: str, *args: Any, **kwargs: Any) -> Any:
        global _project_imported_torch  # noqa: PLW0603
        if name.partition(".")[0] == "torch":
            _project_imported_torch = True
            if builtins.__import__ is watching:
                builtins.__import__ = original
        return original(name, *args, **kwargs)

    builtins.__import__ = watching


def objection(own_variables: Iterable[str]) -> str:
    """Why this process may differ from one that imported torch itself; empty if there is no reason."""
    if _environment is None:
        return ""
    changed = {name for name, _ in _environment.items() ^ os.environ.items()}.difference(own_variables)
    relevant = sorted(name for name in changed if name in _variables_read or name.startswith(_NATIVE_PREFIXES))
    if relevant:
        return f"the project sets {', '.join(relevant)}"
    return "" if _project_imported_torch else "the project does not import torch during collection"
