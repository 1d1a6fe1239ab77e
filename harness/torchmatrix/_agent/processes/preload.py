"""Imports torch once for all workers, and notices some of the projects for which that would change something."""

from __future__ import annotations

import builtins
import contextlib
import gc
import importlib
import os
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..compat import torch_internals
from .journal import Journal
from .records import Noted

_COMPILER_USE = re.compile(rb"torch\.(compile|export|optim)|_dynamo|_inductor")  # optimizers import Dynamo
# Native code reads these without passing through os.environ.
_NATIVE_PREFIXES = (
    *("ATEN_", "BLIS_", "C10_", "CUBLAS", "CUDA", "CUDNN", "DNNL_", "GLOG_", "GOMP_", "KINETO_", "KMP_", "LD_"),
    *("MALLOC_", "MKL_", "NCCL_", "NPY_", "NVIDIA_", "OMP_", "ONEDNN_", "OPENBLAS_", "PYTHON", "PYTORCH_", "TORCH"),
    "TRITON_",
)


@dataclass
class _Preload:
    """What the fork server knew when it imported torch. Each fork inherits a copy."""

    has_happened: bool = False
    environment: dict[str, str] = field(default_factory=dict)
    variables_read: set[str] = field(default_factory=set)
    project_imported_torch: bool = False


_preload = _Preload()


def import_torch(project: Path, journal: Journal) -> None:
    importlib.import_module("pytest")
    _preload.has_happened = True
    _preload.environment = dict(os.environ)
    os.environ.update(torch_internals.FORK_SAFE_VARIABLES)
    with _for_all_forks(journal):
        try:
            importlib.import_module("torch")
        except Exception:
            return  # the probe reports a torch that cannot be imported
        if _mentions_compiler(project):
            torch_internals.import_compiler()


def hash_compiler(journal: Journal) -> None:
    with _for_all_forks(journal):
        torch_internals.hash_compiler()


@contextlib.contextmanager
def _for_all_forks(journal: Journal) -> Iterator[None]:
    """Record which variables the block reads, and spare the garbage collector what it makes, which stays for good."""
    environment_type: Any = type(os.environ)
    get_variable = environment_type.__getitem__

    def get_and_record(environment: object, name: str) -> Any:
        if sys._getframe(1).f_code.co_name != "__iter__":  # copying the whole environment depends on no variable
            _preload.variables_read.add(name)
        return get_variable(environment, name)

    environment_type.__getitem__ = get_and_record
    gc.disable()
    try:
        yield
    except torch_internals.MissingInternalError as error:
        journal.write(Noted(str(error)))
    finally:
        gc.freeze()
        gc.enable()
        environment_type.__getitem__ = get_variable


def _mentions_compiler(project: Path) -> bool:
    """Guess whether the tests will import the compiler, which takes as long again as torch."""
    for source in project.rglob("*.py"):
        with contextlib.suppress(OSError):
            if _COMPILER_USE.search(source.read_bytes()):
                return True
    return False


def reseed_after_fork() -> None:
    """Give the process the fresh random state that a new interpreter would have."""
    with contextlib.suppress(KeyError, AttributeError):
        sys.modules["torch"].default_generator.seed()
    with contextlib.suppress(KeyError):
        sys.modules["numpy.random"].seed()


def watch_for_torch_import() -> None:
    if not _preload.has_happened:
        return
    original_import = builtins.__import__

    def import_and_record(name: str, *args: Any, **kwargs: Any) -> Any:
        if name.partition(".")[0] == "torch":
            _preload.project_imported_torch = True
            if builtins.__import__ is import_and_record:
                builtins.__import__ = original_import
        return original_import(name, *args, **kwargs)

    builtins.__import__ = import_and_record


def reason_preload_is_unsafe(own_variables: Iterable[str]) -> str:
    """Return why this process may differ from one that imported torch itself, or nothing."""
    if not _preload.has_happened:
        return ""
    changed = {name for name, _ in _preload.environment.items() ^ os.environ.items()}
    changed.difference_update(own_variables)
    relevant = sorted(name for name in changed if name in _preload.variables_read or name.startswith(_NATIVE_PREFIXES))
    if relevant:
        return f"the project sets {', '.join(relevant)}"
    if not _preload.project_imported_torch:
        return "the project does not import torch during collection"
    return ""
