"""Stops torch's C++ from asking the GPU's driver, which autograd's engine does before each backward pass."""

from __future__ import annotations

import ctypes
import os
import re
from pathlib import Path
from typing import Any

import torch

_TORCH = Path(torch.__file__).parent
_HOOKS_HEADER = _TORCH / "include/ATen/detail/AcceleratorHooksInterface.h"
_GET_CUDA_HOOKS = "_ZN2at6detail12getCUDAHooksEv"  # at::detail::getCUDAHooks()
_GET_CPU_ALLOCATOR = "_ZN3c1015GetCPUAllocatorEv"  # c10::GetCPUAllocator()
_MASKS = {"CUDA_VISIBLE_DEVICES": "-1", "HIP_VISIBLE_DEVICES": "-1"}
# In the Itanium C++ ABI, two words come before a table of virtual functions, and a destructor takes two slots.
_WORDS_BEFORE = 2
_DESTRUCTOR_SLOTS = 2
_SLOTS_COPIED = 128  # more than the hooks have
_WORD = ctypes.sizeof(ctypes.c_void_p)

_kept_alive: list[object] = []


def install() -> None:
    _hide_real_gpus()
    torch._C._ensureCUDADeviceGuardSet()
    torch_library = ctypes.CDLL(str(_TORCH / "lib/libtorch_cpu.so"))
    get_hooks = getattr(torch_library, _GET_CUDA_HOOKS)
    get_hooks.restype = ctypes.c_void_p
    replacements = {
        "hasPrimaryContext": ctypes.CFUNCTYPE(ctypes.c_bool)(lambda: False),
        "init": ctypes.CFUNCTYPE(None)(lambda: None),
        "getPinnedMemoryAllocator": getattr(torch_library, _GET_CPU_ALLOCATOR),
    }
    _replace_virtual_functions(get_hooks(), replacements)


def _hide_real_gpus() -> None:
    """Let the driver start with no GPU. It reads the variables only once, and the tests should not see them."""
    before = {name: os.environ.get(name) for name in _MASKS}
    os.environ.update(_MASKS)
    torch._C._cuda_getDeviceCount()
    for name, value in before.items():
        if value is None:
            del os.environ[name]
        else:
            os.environ[name] = value


def _replace_virtual_functions(hooks_address: int, replacements: dict[str, Any]) -> None:
    """Give the object a changed copy of its table. The header that the wheel ships has the order of the slots."""
    names = re.findall(r"^\s*virtual [^~(]*?(\w+)\(", _HOOKS_HEADER.read_text(), re.MULTILINE)
    table_pointer = ctypes.c_size_t.from_address(hooks_address)
    table = (ctypes.c_void_p * (_WORDS_BEFORE + _SLOTS_COPIED))()
    ctypes.memmove(table, table_pointer.value - _WORDS_BEFORE * _WORD, ctypes.sizeof(table))
    for name, function in replacements.items():
        slot = _WORDS_BEFORE + _DESTRUCTOR_SLOTS + names.index(name)
        table[slot] = ctypes.cast(function, ctypes.c_void_p).value
    # C++ may call these until the process ends, after Python has cleared its modules.
    _kept_alive.extend([table, replacements])
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(_kept_alive))
    table_pointer.value = ctypes.addressof(table) + _WORDS_BEFORE * _WORD
