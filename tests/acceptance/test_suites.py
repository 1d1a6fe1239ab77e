"""The parts of the bundled suites that need no torch."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import traceback

import pytest

from support.command import REPOSITORY
from torchmatrix._results.storage import known

SUITES = REPOSITORY / "suites"
# Shaped like what Inductor writes.
KERNEL = """
#include <cstdint>
extern "C"  void  kernel(int64_t* out) {{ {body} }}

// Python bindings to call kernel():
#define PY_SSIZE_T_CLEAN
#include <Python.h>
static PyObject* call(PyObject*, PyObject*) {{ int64_t out; kernel(&out); return PyLong_FromLong(out); }}
static PyMethodDef methods[] = {{{{"kernel", call, METH_NOARGS, ""}}, {{}}}};
static PyModuleDef definition = {{PyModuleDef_HEAD_INIT, "kernel", nullptr, -1, methods}};
PyMODINIT_FUNC PyInit_kernel(void) {{ return PyModule_Create(&definition); }}
"""


def imported(name, path):
    module = importlib.util.module_from_spec(spec := importlib.util.spec_from_file_location(name, path))
    sys.modules[name] = module
    spec.loader.exec_module(module)
    return module


def full_ids(hash_seed):
    script = "from indexing import grid; print(*map(grid.case_id, grid.full()))"
    env = {**os.environ, "PYTHONHASHSEED": hash_seed}
    return subprocess.check_output([sys.executable, "-c", script], cwd=SUITES, env=env, text=True).split()


@pytest.fixture(scope="module")
def ids():
    return full_ids("1")


def test_the_grid_has_the_same_ids_in_every_process(ids):
    assert ids == full_ids("2")
    assert len(set(ids)) == len(ids)


def test_the_cases_that_the_docs_name_exist(ids):
    text = (REPOSITORY / "docs/suites.md").read_text()
    named = re.findall(r"^\| \d{6} \| `(.*?)`", text, re.MULTILINE)
    assert named
    assert set(named) <= set(ids)
    assert f"| {len(ids):,} |" in text


def test_every_known_failure_of_the_grid_names_a_case(ids):
    tests = [f"indexing/test_operators.py::test_agrees[{name}]" for name in ids]
    entries = [entry for entry in known.read(SUITES / "known-failures.toml") if entry.tests[0].startswith("indexing/")]
    assert entries
    assert [entry.reason for entry in entries if not any(map(entry.test_pattern.fullmatch, tests))] == []


@pytest.mark.parametrize("message", ["", "at 7:4:\ndef kernel(x):\n    tl.atomic_add(x)\n    ^\nValueError: no uint8"])
def test_an_error_from_inductors_pool_reads_like_one_from_this_process(message):
    class SubprocException(Exception):
        pass

    def make_ir():
        raise subprocess.SubprocessError(message) from KeyError("the cause")

    describe = imported("errors", SUITES / "support/errors.py").describe
    with pytest.raises(subprocess.SubprocessError) as caught:
        make_ir()
    direct = caught.value
    text = "".join(traceback.format_exception(direct))
    pooled = SubprocException(f"An exception occurred in a subprocess:\n\nName=kernel\n{text}")
    assert describe(pooled) == describe(direct) == f"SubprocessError in make_ir: {message}"


@pytest.fixture
def build(tmp_path):
    """Builds kernels with these bodies together, and returns what each gives, or None for one that was left out."""
    if not shutil.which("g++"):
        pytest.skip("needs g++")
    library = imported("kernel_library", SUITES / "support/kernel_library.py")

    def run(*bodies):
        targets = [tmp_path / f"k{number}.main.so" for number in range(len(bodies))]
        kernels = []
        for target, body in zip(targets, bodies, strict=True):
            (source := target.with_suffix(".cpp")).write_text(KERNEL.format(body=body))
            words = ["g++", str(source), "-shared", "-fPIC", f"-I{sysconfig.get_path('include')}", "-o", str(target)]
            kernels.append(library.Kernel.from_command(words, target))
        library.build(filter(None, kernels))
        assert len({target.stat().st_ino for target in targets if target.exists()}) == 1
        return [imported(f"{target.name}.kernel", target).kernel() if target.exists() else None for target in targets]

    return run


def test_kernels_that_share_a_library_stay_apart(build):
    assert build(*(f"static int64_t own = {number}; *out = own;" for number in range(12))) == list(range(12))


@pytest.mark.parametrize(
    "odd_one",
    ["*out = undeclared;", "*out = PY_MAJOR_VERSION;", "\n#define out other\n"],
    ids=["does-not-compile", "needs-a-header-of-the-bindings", "defines-a-macro"],
)
def test_a_kernel_is_never_helped_or_harmed_by_its_neighbours(build, odd_one):
    assert build("*out = 1;", odd_one, "*out = 3;") == [1, None, 3]
