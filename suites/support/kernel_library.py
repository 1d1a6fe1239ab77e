"""Builds many of Inductor's C++ kernels with one call of the compiler, which spends most of its time on headers.

Each kernel keeps its source and its flags. The library is then linked to the path where Inductor looks for that kernel,
and tells from the name under which it is imported which kernel is meant.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from support import compat

_INCLUDE = re.compile(r"^[ \t]*#(?:include|define PY_SSIZE_T_CLEAN).*", re.MULTILINE)
_DISPATCHER = """
static int take_kernel(PyObject* module) {
    static const struct { const char* file; PyObject* (*init)(); } kernels[] = {%s};
    PyObject* path = PyModule_GetFilenameObject(module);
    if (!path) return -1;
    for (const auto& entry : kernels) {
        if (!strstr(PyUnicode_AsUTF8(path), entry.file)) continue;
        PyObject* own = entry.init();
        return own ? PyModule_AddObject(module, "kernel", PyObject_GetAttrString(own, "kernel")) : -1;
    }
    PyErr_SetString(PyExc_ImportError, "the library has no kernel of this name");
    return -1;
}
static PyModuleDef_Slot slots[] = {{Py_mod_exec, reinterpret_cast<void*>(take_kernel)}, {0, nullptr}};
static PyModuleDef library = {PyModuleDef_HEAD_INIT, "kernel", nullptr, 0, nullptr, slots};
PyMODINIT_FUNC PyInit_kernel() { return PyModuleDef_Init(&library); }
"""


@dataclass(frozen=True)
class Kernel:
    source: Path
    target: Path
    command: tuple[str, ...]  # with `{source}` and `{target}` for the two paths
    body: str
    bindings: str

    @classmethod
    def from_command(cls, command: Sequence[str], target: Path) -> Kernel | None:
        """Read the kernel that a command builds. Return None for any other build, and for a source of unknown form."""
        source = target.with_suffix(".cpp")
        if str(source) not in command or str(target) not in command:
            return None
        body, _, bindings = source.read_text(encoding="utf-8").partition(compat.KERNEL_BINDINGS_COMMENT)
        if compat.KERNEL_MODULE_INIT not in bindings or not compat.KERNEL_LINKAGE.search(body):
            return None
        template = _replace_words(command, {str(source): "{source}", str(target): "{target}"})
        return cls(source, target, tuple(template), body, bindings)

    @property
    def can_share_library(self) -> bool:
        return "#define" not in self.body  # a macro would reach the kernels that follow it


def _replace_words(command: Sequence[str], replacements: dict[str, str]) -> list[str]:
    return [replacements.get(word, word) for word in command]


def build(kernels: Iterable[Kernel]) -> None:
    """Build the kernels in as few libraries as possible. Leave one that does not compile for Inductor to report."""
    groups: dict[object, list[Kernel]] = {}
    for kernel in dict.fromkeys(kernels):
        # By headers too, so that no kernel gets one that it forgot to include.
        headers = tuple(_INCLUDE.findall(kernel.body))
        groups.setdefault((kernel.command, headers), []).append(kernel)
    for group in groups.values():
        _build_those_that_compile(group)


def _build_those_that_compile(kernels: Sequence[Kernel]) -> None:
    """Build one library, and try again without the kernels that the compiler's errors name."""
    while kernels:
        errors = _build_library(kernels)
        if not errors:
            return
        blameless_kernels = [kernel for kernel in kernels if str(kernel.source) not in errors]
        if len(blameless_kernels) == len(kernels):
            return
        kernels = blameless_kernels


def _build_library(kernels: Sequence[Kernel]) -> str:
    """Build one library and link it to each kernel's target. Return the compiler's errors, if it fails."""
    with tempfile.TemporaryDirectory(dir=kernels[0].target.parent) as folder:
        source = Path(folder, "kernels.cpp")
        library = Path(folder, "kernels.so")
        source.write_text(_library_source(kernels), encoding="utf-8")
        command = _replace_words(kernels[0].command, {"{source}": str(source), "{target}": str(library)})
        command.append("-w")  # so that only errors name a source
        compiler = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
        if compiler.returncode:
            return compiler.stderr or "the compiler failed"
        for kernel in kernels:
            with contextlib.suppress(FileExistsError):  # another worker was first
                os.link(library, kernel.target)
    return ""


def _library_source(kernels: Sequence[Kernel]) -> str:
    """Write one C++ file with all the bodies, then all the bindings, and then the dispatcher."""
    bodies = []
    bindings = []
    table_rows = []
    for number, kernel in enumerate(kernels):
        namespace = f"kernel_{number}"
        init_function = f"init_{number}"
        own_body = compat.KERNEL_LINKAGE.sub("", kernel.body)
        own_bindings = kernel.bindings.replace(compat.KERNEL_MODULE_INIT, f"{init_function}(")
        file_name = json.dumps(f"/{kernel.target.name}")
        bodies.append(_in_namespace(namespace, own_body, kernel.source))
        bindings.append(_in_namespace(namespace, own_bindings, kernel.source))
        table_rows.append(f"{{{file_name}, {namespace}::{init_function}}}")
    parts = [
        *_INCLUDE.findall(kernels[0].body),
        *bodies,
        '#line 1 "bindings"',
        *_INCLUDE.findall(kernels[0].bindings),
        '#pragma GCC optimize ("O0")',  # the bindings only unpack arguments
        *bindings,
        '#line 1 "dispatcher"',
        _DISPATCHER % ", ".join(table_rows),
    ]
    return "\n".join(parts)


def _in_namespace(namespace: str, code: str, source: Path) -> str:
    """Wrap code in a namespace, without its includes, so that an error in it names `source`."""
    quoted_path = json.dumps(str(source))
    code = _INCLUDE.sub("", code)
    return f"namespace {namespace} {{\n#line 1 {quoted_path}\n{code}\n}}"
