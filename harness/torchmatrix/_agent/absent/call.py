"""One call of an operator on the absent GPU. The CPU computes it where that is possible, useful and cheap."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch

from . import activity, memory

# Past these sizes only shapes are computed. Integers get more room, since host code takes sizes and indexes from them.
_MOST_FLOATS = 2**22
_MOST_INTEGERS = 2**26
_MOST_MULTIPLICATIONS = 2**28
_PRODUCTS = frozenset({"mm", "addmm", "addmm_", "bmm", "baddbmm", "baddbmm_", "_int_mm", "_scaled_mm"})

_ALLOCATORS = frozenset({"empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided"})
_LAYOUT_CHANGERS = frozenset({"set_", "resize_", "resize_as_"})
# These take only the layout of their first argument, or write all of it.
_IGNORING_FIRST_VALUES = frozenset(
    {
        *_ALLOCATORS,
        *("zeros_like", "ones_like", "full_like", "rand_like", "randn_like", "randint_like"),
        *("new_zeros", "new_ones", "new_full", "zero_", "fill_", "copy_", "normal_", "uniform_", "random_"),
    }
)
# A kernel may write only a part of a tensor, so a copy keeps the rest.
_COPIES = frozenset({"copy_", "_to_copy", "clone", "_local_scalar_dense"})
# Unknown values are zero or false, but these say what lets a comparison pass.
_TRUE_IF_UNKNOWN = frozenset({"all", "allclose", "equal", "eq", "le", "lt"})


class Call:
    def __init__(self, operator: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> None:
        self._operator = operator
        self._name = operator._schema.name.removeprefix("aten::")
        self._arguments = arguments
        self._options = options
        self._inputs = _tensors_in([arguments, list(options.values())])
        self._written = _tensors_in(self._arguments_that_it_writes())
        self._originals: dict[int, Any] = {}  # the caller's tensors, by the ids of their stand-ins
        self._stand_ins: dict[int, Any] = {}  # the other way round

    def run(self) -> Any:
        if self._name in _LAYOUT_CHANGERS:
            return self._change_layout()
        if self._name in _ALLOCATORS:
            return self._finish(self._shapes_only(), unknown=False)
        unknown = any(memory.is_unknown(tensor) for tensor in self._inputs_that_it_reads())
        if self._name in ("allclose", "equal") and unknown:
            activity.current().note_read(is_integer=False)
            return True
        if self._is_costly() or (unknown and self._name not in _COPIES):
            try:
                return self._finish(self._shapes_only(), unknown=True)
            except Exception:  # its shapes may depend on values, as those of `nonzero` do
                if unknown:
                    activity.current().note_shape_from_values()
        return self._compute(unknown)

    def _compute(self, unknown: bool) -> Any:
        try:
            result = self._call_on("cpu", memory.on_host)
        except Exception as cpu_error:
            activity.current().pretence = f"the CPU stands in for the GPU, and cannot run {self._operator}"
            try:
                return self._finish(self._shapes_only(), unknown=True)
            except Exception:
                raise cpu_error from None
        return self._finish(result, unknown)

    def _shapes_only(self) -> Any:
        result = self._call_on("meta", memory.as_meta)
        for tensor in self._written:
            meta = self._stand_ins[id(tensor)]
            if meta.shape != tensor.shape:  # an `out=` argument has grown
                tensor.data = memory.on_device(memory.zeros_like_meta(meta))
        return _map(result, self._with_memory)

    def _with_memory(self, meta: Any) -> Any:
        if not isinstance(meta, torch.Tensor) or id(meta) in self._originals:
            return meta
        host = memory.zeros_like_meta(meta)
        if self._name in _TRUE_IF_UNKNOWN and host.numel() <= _MOST_FLOATS:
            host.fill_(True)
        return host

    def _call_on(self, device_type: str, convert: Callable[[Any], Any]) -> Any:
        self._originals.clear()
        self._stand_ins.clear()

        def stand_in_for(value: Any) -> Any:
            if isinstance(value, torch.device):
                return torch.device(device_type)
            if isinstance(value, torch.UntypedStorage):
                return memory.host_storage(value)
            if not isinstance(value, torch.Tensor):
                return value
            if id(value) not in self._stand_ins:
                self._stand_ins[id(value)] = convert(value)
                self._originals[id(self._stand_ins[id(value)])] = value
            return self._stand_ins[id(value)]

        options = {name: _map(value, stand_in_for) for name, value in self._options.items()}
        options.pop("pin_memory", None)
        return self._operator(*_map(self._arguments, stand_in_for), **options)

    def _change_layout(self) -> Any:
        tensor = self._arguments[0]
        if self._name != "set_" and not memory.host_storage(tensor.untyped_storage()).resizable():
            tensor.data = memory.on_device(memory.on_host(tensor).clone())
        host = self._call_on("cpu", memory.on_host)
        tensor.data = memory.on_device(host, self._device_storage_of(host))
        return tensor

    def _device_storage_of(self, host: Any) -> Any:
        """Return the storage among the arguments that has this tensor's bytes, or None."""
        storages = [tensor.untyped_storage() for tensor in self._inputs]
        storages += [value for value in self._arguments if isinstance(value, torch.UntypedStorage)]
        own = host.untyped_storage()
        for storage in storages:
            is_whole = storage.data_ptr() == own.data_ptr() and storage.nbytes() == own.nbytes()
            if storage.device.type == "cuda" and is_whole:
                return storage
        return None

    def _finish(self, result: Any, unknown: bool) -> Any:
        """Return the result as the caller expects it, and record what is known of its values."""
        for tensor in self._written:
            self._finish_written(tensor, unknown)
        return _map(result, lambda value: self._finish_value(value, unknown))

    def _finish_written(self, tensor: Any, unknown: bool) -> None:
        if not tensor.is_cuda:
            self._note_read(tensor.dtype, unknown)
            return
        stand_in = self._stand_ins[id(tensor)]
        if stand_in.is_cpu and (stand_in.shape != tensor.shape or stand_in.data_ptr() != tensor.data_ptr()):
            tensor.data = memory.on_device(stand_in)
        if unknown or memory.fills_its_storage(tensor):
            memory.mark(tensor, unknown=unknown)

    def _finish_value(self, value: Any, unknown: bool) -> Any:
        if id(value) in self._originals:
            return self._originals[id(value)]
        if isinstance(value, (bool, int, float, complex)):
            self._note_read(torch.result_type(value, value), unknown)
        if unknown and type(value) is int and not activity.is_comparing():
            return value or 1  # host code often launches nothing for a count of zero
        if not isinstance(value, torch.Tensor):
            return value
        device = self._options.get("device") or memory.DEVICE
        if device.type != "cuda":
            self._note_read(value.dtype, unknown)
            return value
        if value.layout is not torch.strided or value.is_nested or value.is_quantized:
            activity.current().pretence = "only dense tensors are imitated"
            raise NotImplementedError(f"{self._operator} makes a tensor that is not dense")
        memory.mark(value, unknown=unknown)
        return memory.on_device(value)

    def _note_read(self, dtype: Any, unknown: bool) -> None:
        # Even a known value may differ: the CPU rounds in its own way, and a kernel may write through a stored pointer.
        if unknown or activity.current().kernels:
            activity.current().note_read(is_integer=unknown and _is_integer(dtype) and dtype is not torch.bool)

    def _arguments_that_it_writes(self) -> list[Any]:
        written = []
        for position, parameter in enumerate(self._operator._schema.arguments):
            if not parameter.is_write:
                continue
            if position < len(self._arguments):
                written.append(self._arguments[position])
            else:
                written.append(self._options.get(parameter.name))
        return written

    def _inputs_that_it_reads(self) -> list[Any]:
        arguments = self._arguments
        if self._name in _IGNORING_FIRST_VALUES:
            arguments = arguments[1:]
        options = [value for name, value in self._options.items() if name != "out"]
        return _tensors_in([arguments, options])

    def _is_costly(self) -> bool:
        if self._name in _PRODUCTS:
            left, right = [tensor for tensor in self._inputs_that_it_reads() if tensor.dim() > 1][-2:]
            if left.numel() * right.shape[-1] > _MOST_MULTIPLICATIONS:
                return True
        for tensor in self._inputs:
            if tensor.numel() > _most_elements(tensor.dtype):
                return True
        return self._requested_elements() > _most_elements(self._options.get("dtype") or torch.float32)

    def _requested_elements(self) -> int:
        """Return the size of what a factory such as `randn` is asked to make."""
        for parameter, value in zip(self._operator._schema.arguments, self._arguments):
            if parameter.name == "size" and isinstance(value, list):
                return int(math.prod(value))
        return 0


def _is_integer(dtype: Any) -> bool:
    return not (dtype.is_floating_point or dtype.is_complex)


def _most_elements(dtype: Any) -> int:
    if _is_integer(dtype):
        return _MOST_INTEGERS
    return _MOST_FLOATS


def _map(value: Any, convert: Callable[[Any], Any]) -> Any:
    if isinstance(value, tuple):
        return tuple(_map(item, convert) for item in value)
    if isinstance(value, list):
        return [_map(item, convert) for item in value]
    return convert(value)


def _tensors_in(value: Any) -> list[Any]:
    values: list[Any] = []
    _map(value, values.append)
    return [item for item in values if isinstance(item, torch.Tensor)]
