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

_BINDINGS = "// Python bindings to call kernel():"
_INCLUDE = re.compile(r"^[ \t]*#(?:include|define PY_SSIZE_T_CLEAN).*", re.MULTILINE)
_ENTRY = re.compile(r'extern "C"(?=\s+(?:\w+\s+)?void\s+kernel\()')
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
    def from_command(cls, words: Sequence[str], target: Path) -> Kernel | None:
        """None for any other build, and for a kernel in a form that this module does not know."""
        source = target.with_suffix(".cpp")
        if str(source) not in words or str(target) not in words:
            return None
        body, _, bindings = source.read_text(encoding="utf-8").partition(_BINDINGS)
        if "PyInit_kernel(" not in bindings or not _ENTRY.search(body) or "#define" in body:
            return None
        blanks = {str(source): "{source}", str(target): "{target}"}
        return cls(source, target, tuple(blanks.get(word, word) for word in words), body, bindings)


def build(kernels: Iterable[Kernel]) -> None:
    """A kernel that does not compile is left out, for Inductor to build and to report."""
    alike: dict[object, list[Kernel]] = {}
    for kernel in dict.fromkeys(kernels):
        # By headers too, so that no kernel gets one that it forgot to include.
        alike.setdefault((kernel.command, *_INCLUDE.findall(kernel.body)), []).append(kernel)
    for group in alike.values():
        remaining = group
        while remaining and (errors := _build_together(remaining)):
            blameless = [kernel for kernel in remaining if str(kernel.source) not in errors]
            remaining = blameless if len(blameless) < len(remaining) else []


def _build_together(kernels: Sequence[Kernel]) -> str:
    """Returns the compiler's errors."""
    with tempfile.TemporaryDirectory(dir=kernels[0].target.parent) as folder:
        source, library = Path(folder, "kernels.cpp"), Path(folder, "kernels.so")
        source.write_text(_combined(kernels), encoding="utf-8")
        paths = {"{source}": str(source), "{target}": str(library)}
        command = [*(paths.get(word, word) for word in kernels[0].command), "-w"]  # so that only errors name a source
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
        if done.returncode:
            return done.stderr or "the compiler failed"
        for kernel in kernels:
            with contextlib.suppress(FileExistsError):  # another worker was first
                os.link(library, kernel.target)
    return ""


def _combined(kernels: Sequence[Kernel]) -> str:
    def section(number: int, text: str) -> str:
        place = json.dumps(str(kernels[number].source))
        return f"namespace kernel_{number} {{\n#line 1 {place}\n{_INCLUDE.sub('', text)}\n}}"

    parts = _INCLUDE.findall(kernels[0].body)
    parts += [section(number, _ENTRY.sub("", kernel.body)) for number, kernel in enumerate(kernels)]
    parts += ['#line 1 "bindings"', *_INCLUDE.findall(kernels[0].bindings)]
    parts.append('#pragma GCC optimize ("O0")')  # the bindings only unpack arguments
    parts += [
        section(number, kernel.bindings.replace("PyInit_kernel(", f"init_{number}("))
        for number, kernel in enumerate(kernels)
    ]
    table = ", ".join(
        f"{{{json.dumps(f'/{kernel.target.name}')}, kernel_{number}::init_{number}}}"
        for number, kernel in enumerate(kernels)
    )
    return "\n".join([*parts, '#line 1 "dispatcher"', _DISPATCHER % table])
