"""Holds the agent's compat/torch_internals.py against a real torch. `nox -s contracts` runs it in each CPU stack."""

import getpass
import importlib
import runpy
from pathlib import Path

import pytest

pytest.importorskip("torch._inductor", reason="needs a real torch")

COMPAT = runpy.run_path(
    str(Path(__file__).resolve().parents[2] / "harness/torchmatrix/_agent/compat/torch_internals.py")
)


def test_torch_has_the_internal_hashes_and_remembers_them():
    COMPAT["import_compiler"]()
    for module, name in COMPAT["COMPILER_HASHES"]:
        function = getattr(importlib.import_module(module), name)
        assert function() is function()


def test_torch_has_the_internal_trace_logger():
    assert importlib.import_module("torch._logging._internal").trace_log.name == COMPAT["_TRACE_LOGGER"]


def test_torch_has_the_internal_default_folder():
    folder = importlib.import_module("torch._inductor.runtime.cache_dir_utils").default_cache_dir()
    assert Path(folder).name == COMPAT["inductor_default_folder_name"](getpass.getuser())


def test_torch_has_the_internal_lock_of_extension_builds(tmp_path):
    """A live build keeps a file called `lock` open, which is how a dead one's is told apart."""
    extensions = importlib.import_module("torch.utils.cpp_extension")
    source = Path(extensions.__file__).read_text()
    assert "'lock'" in source or '"lock"' in source
    baton = importlib.import_module("torch.utils.file_baton").FileBaton(str(tmp_path / "lock"))
    assert baton.try_acquire()
    assert Path(f"/proc/self/fd/{baton.fd}").resolve() == tmp_path / "lock"
