"""Builds kernels together with the real g++, as the indexing suite's batches do."""

import importlib.util
import shutil
import subprocess
import sys
import sysconfig

import pytest

from support.command import REPOSITORY

pytestmark = pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")

# It runs in suites/, where `support` means the suites' own package.
BUILD_SCRIPT = """
import sys
from pathlib import Path

from support import kernel_library

include_folder, *targets = sys.argv[1:]
kernels = []
for target in map(Path, targets):
    command = ["g++", str(target.with_suffix(".cpp")), "-shared", "-fPIC", f"-I{include_folder}", "-o", str(target)]
    kernel = kernel_library.Kernel.from_command(command, target)
    if kernel.can_share_library:
        kernels.append(kernel)
kernel_library.build(kernels)
"""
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


def call_kernel(library):
    """Return what the kernel at this path gives, or None if it was not built."""
    if not library.exists():
        return None
    spec = importlib.util.spec_from_file_location(f"{library.name}.kernel", library)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.kernel()


def build_and_call(folder, bodies):
    """Build kernels with these bodies into one library, and return what each gives."""
    targets = []
    for number, body in enumerate(bodies):
        (folder / f"k{number}.main.cpp").write_text(KERNEL.format(body=body))
        targets.append(folder / f"k{number}.main.so")
    command = [sys.executable, "-c", BUILD_SCRIPT, sysconfig.get_path("include"), *targets]
    subprocess.run(command, cwd=REPOSITORY / "suites", check=True)
    inodes = {target.stat().st_ino for target in targets if target.exists()}
    assert len(inodes) == 1
    return [call_kernel(target) for target in targets]


def test_kernels_that_share_a_library_stay_apart(tmp_path):
    bodies = [f"static int64_t own = {number}; *out = own;" for number in range(12)]
    assert build_and_call(tmp_path, bodies) == list(range(12))


@pytest.mark.parametrize(
    "odd_one",
    ["*out = undeclared;", "*out = PY_MAJOR_VERSION;", "\n#define out other\n"],
    ids=["does-not-compile", "needs-a-header-of-the-bindings", "defines-a-macro"],
)
def test_a_kernel_is_never_helped_or_harmed_by_its_neighbours(tmp_path, odd_one):
    assert build_and_call(tmp_path, ["*out = 1;", odd_one, "*out = 3;"]) == [1, None, 3]
