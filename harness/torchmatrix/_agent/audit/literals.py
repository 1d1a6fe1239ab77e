"""Writes values as Python source, for scripts that need only torch."""

from __future__ import annotations

import base64
import ctypes
import math
import textwrap
import zlib
from typing import Any

import torch

from .causes import precision_settings
from .findings import CannotCheckError
from .tensors import Tensor, is_inexact, span, tensors_in

_LARGEST_DATA = 512 * 1024
# A run with thousands of suspects must not fill the disk. Past this many bytes, only small inputs are kept.
_DATA_OF_A_PROCESS = 8 * 1024 * 1024
_LARGEST_DATA_AFTER_THAT = 4 * 1024
_MOST_SPELLED_OUT = 64

_STORED = '''
def stored(dtype, shape, strides, device, data):
    """Return a tensor from its memory: a list of values, or compressed bytes."""
    if isinstance(data, str):
        memory = torch.frombuffer(bytearray(zlib.decompress(base64.b64decode(data))), dtype=torch.uint8).view(dtype)
    else:
        memory = torch.tensor(data, dtype=dtype)
    return memory.to(device).as_strided(shape, strides)
'''
_RANDOM = '''
def random(dtype, shape, strides, device, low, high, mean=0.0, deviation=1.0):
    """Return a tensor whose values are spread as the real one's were."""
    size = 1 + sum(max(length - 1, 0) * stride for length, stride in zip(shape, strides))
    if dtype.is_floating_point or dtype.is_complex:
        memory = (torch.randn(size, dtype=torch.float64) * deviation + mean).clamp(low, high)
    else:
        memory = torch.randint(low, high + 1, (size,))
    return memory.to(device, dtype).as_strided(shape, strides)
'''


class _Process:
    room = _DATA_OF_A_PROCESS


class LiteralWriter:
    """Writes one script's tensors: with their values if all of them are small enough together, or else without."""

    def __init__(self, values: Any) -> None:
        self._limit = _LARGEST_DATA
        if _Process.room <= 0:
            self._limit = _LARGEST_DATA_AFTER_THAT
        self.keeps_values = self.makes_room_for(values)

    def makes_room_for(self, values: Any) -> bool:
        size = sum(span(tensor) * tensor.element_size() for tensor in tensors_in(values))
        if size > self._limit:
            return False
        _Process.room -= size
        return True

    @property
    def notice(self) -> str:
        if self.keeps_values:
            return ""
        return (
            f"The real inputs are left out of the script, since they take more than {self._limit // 1024} KiB. "
            "It uses random ones of the same shapes, strides and spread, with which it may pass."
        )

    def opening(self, paragraphs: list[str], device_type: str) -> str:
        """Return the script's docstring, imports and settings, and the function that makes its tensors."""
        paragraphs = [*paragraphs, f"It was seen with torch {torch.__version__} on {_device_name(device_type)}."]
        text = "\n\n".join(textwrap.fill(paragraph, 116) for paragraph in paragraphs if paragraph)
        text = text.replace("\\", "/").replace('"""', "'''")
        lines = [f'"""{text}\n"""', ""]
        if self.keeps_values:
            lines += ["import base64", "import zlib"]
        lines += [
            "from math import inf, nan",
            "",
            "import torch",
            "",
            "torch.manual_seed(0)",
            *_settings(device_type),
            "",
        ]
        if self.keeps_values:
            return "\n".join([*lines, _STORED])
        return "\n".join([*lines, _RANDOM])

    def tensor(self, copy: Tensor, device: Any, original: Tensor | None = None) -> str:
        """Write a tensor. Without values, it is laid out as the original, of which `copy` may be a part."""
        if self.keeps_values:
            return f"stored({_layout(copy, device)}, {_memory(copy)})"
        if original is None:
            original = copy
        return f"random({_layout(original, device)}, {_spread(copy)})"

    def value(self, copy: Any, original: Any) -> str:
        """Write an argument, given its copy on the CPU."""
        if isinstance(original, torch.Tensor):
            return self.tensor(copy, original.device, original)
        if isinstance(original, (list, tuple)):
            return f"[{', '.join(map(self.value, copy, original))}]"
        if isinstance(original, torch.device):
            return f"torch.device({original.type!r})"
        if isinstance(original, complex):
            return f"complex({original.real!r}, {original.imag!r})"
        if original is None or isinstance(original, (int, float, str, torch.dtype, torch.layout, torch.memory_format)):
            return repr(original)
        raise CannotCheckError(f"it takes a {type(original).__name__}")


def _layout(tensor: Tensor, device: Any) -> str:
    return f"{tensor.dtype}, {list(tensor.shape)}, {list(tensor.stride())}, {torch.device(device).type!r}"


def _memory(tensor: Tensor) -> str:
    memory = tensor.as_strided((span(tensor),), (1,)).resolve_conj()
    if (len(memory) <= _MOST_SPELLED_OUT and not memory.is_complex()) or not len(memory):
        return repr(memory.tolist())
    data = ctypes.string_at(memory.data_ptr(), len(memory) * memory.element_size())
    return repr(base64.b64encode(zlib.compress(data)).decode())


def _spread(tensor: Tensor) -> str:
    if not tensor.numel():
        return "0, 0"
    if not is_inexact(tensor.dtype):
        return f"{int(tensor.min())}, {min(int(tensor.max()), 2**63 - 2)}"
    values = tensor.flatten()[:: math.ceil(tensor.numel() / 2**16)].real.double().nan_to_num(0.0, 0.0, 0.0)
    figures = (values.min(), values.max(), values.mean(), values.std(correction=0))
    return ", ".join(f"{float(figure):.6g}" for figure in figures)


def _settings(device_type: str) -> list[str]:
    lines = []
    for name, value in precision_settings(device_type).items():
        if value != "none":
            lines.append(f"torch.backends.{name}.fp32_precision = {value!r}")
    if torch.are_deterministic_algorithms_enabled():
        lines.append("torch.use_deterministic_algorithms(True, warn_only=True)")
    if device_type == "cuda" and not torch.backends.cudnn.enabled:
        lines.append("torch.backends.cudnn.enabled = False")
    if device_type == "cuda" and torch.backends.cudnn.benchmark:
        lines.append("torch.backends.cudnn.benchmark = True")
    if device_type == "cuda" and getattr(torch.backends.cuda.matmul, "allow_fp16_accumulation", False):
        lines.append("torch.backends.cuda.matmul.allow_fp16_accumulation = True")
    if torch.get_default_dtype() != torch.float32:
        lines.append(f"torch.set_default_dtype({torch.get_default_dtype()})")
    return lines


def _device_name(device_type: str) -> str:
    if device_type == "cpu":
        return f"a CPU with {torch.backends.cpu.get_cpu_capability()}"
    return str(getattr(torch, device_type).get_device_name())
