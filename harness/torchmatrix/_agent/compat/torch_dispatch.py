"""The private parts of torch's dispatcher and autograd that the audit uses. This module imports torch."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch._C._dynamo import eval_frame
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

__all__ = ["tree_leaves", "tree_map"]

DEVICE_TYPES = ("cpu", "cuda", "xpu")
_C = torch._C
_KEY = _C.DispatchKey
# torch switches these off inside a mode. A kernel that makes a conjugate view of its own would then be wrong.
_LAZY_VALUE_KEYS = (_KEY.Conjugate, _KEY.Negative, _KEY.ZeroTensor)
_AUTOCAST_KEYS = (_KEY.AutocastCPU, _KEY.AutocastCUDA, _KEY.AutocastXPU)
_PLAIN_INCLUDED_KEYS = _C.DispatchKeySet(_KEY.BackendSelect).add(_KEY.ADInplaceOrView)
_PLAIN_EXCLUDED_KEYS = functools.reduce(_C.DispatchKeySet.add, _AUTOCAST_KEYS, _C.DispatchKeySet(_KEY.AutocastCPU))
_TRACING_MODES = tuple(_C._TorchDispatchModeKey.__members__.values())
_KEYS_THAT_SERVE_THE_CPU = ("CPU", "CompositeExplicitAutograd", "CompositeImplicitAutograd", "")

Handler = Callable[[Any, tuple[Any, ...], dict[str, Any]], Any]


class _Thread(threading.local):
    wants_own_kernels = False
    autocast_devices: tuple[str, ...] = ()


_thread = _Thread()


class Mode(TorchDispatchMode):  # type: ignore[misc]
    """Hands each operator to a function, which is to run it. torch.compile works as it does without this mode."""

    supports_higher_order_operators = True

    def __init__(self, handler: Handler) -> None:
        super().__init__()
        self._handler = handler

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Decline torch's own wrapper, which would import the compiler. `hide_from_compiler` does its work."""
        return False

    def _enter_audit(self, function: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None) -> Any:
        __tracebackhide__ = True
        with _C._PreserveDispatchKeyGuard():
            for key in _LAZY_VALUE_KEYS:
                _C._dispatch_tls_set_dispatch_key_excluded(key, False)
            return self._handler(function, args, kwargs or {})

    __torch_dispatch__ = _enter_audit

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        """Put the mode on torch's stack, without the flags that tell other code of a mode."""
        _C._push_on_torch_dispatch_stack(self)
        try:
            yield
        finally:
            for mode in reversed(_pop_modes()):
                if mode is not self:
                    _C._push_on_torch_dispatch_stack(mode)

    def is_on_top(self) -> bool:
        depth = _C._len_torch_dispatch_stack()
        return bool(depth) and _C._get_dispatch_stack_at(depth - 1) is self

    def stay_on_top(self) -> None:
        """Put the project's own modes below this one, so that it sees the results that the test sees."""
        for name in ("__enter__", "__exit__"):
            setattr(TorchDispatchMode, name, self._from_below(getattr(TorchDispatchMode, name)))

    def _from_below(self, method: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(method)
        def call_from_below(mode: Any, *args: Any) -> Any:
            if mode.is_infra_mode() or not self.is_on_top():
                return method(mode, *args)
            _C._pop_torch_dispatch_stack(None)
            try:
                return method(mode, *args)
            finally:
                _C._push_on_torch_dispatch_stack(self)

        hide_from_compiler(call_from_below)
        return call_from_below


def hide_from_compiler(function: Callable[..., Any]) -> None:
    """Keep torch.compile from compiling the function, and whatever it calls."""
    skip = eval_frame._FrameAction.SKIP
    eval_frame.set_code_exec_strategy(function.__code__, eval_frame._FrameExecStrategy(skip, skip))


hide_from_compiler(Mode._enter_audit)


def _pop_modes() -> list[Any]:
    return [_C._pop_torch_dispatch_stack(None) for _ in range(_C._len_torch_dispatch_stack())]


@contextlib.contextmanager
def plain_torch() -> Iterator[None]:
    """Set aside the test's modes, autocast, transforms and replaced kernels. Autograd is there, and is switched off."""
    modes = _pop_modes()
    function_modes = [_C._pop_torch_function_stack() for _ in range(_C._len_torch_function_stack())]
    try:
        with torch.inference_mode(False), torch.no_grad():  # noqa: SIM117
            with _C._ForceDispatchKeyGuard(_PLAIN_INCLUDED_KEYS, _PLAIN_EXCLUDED_KEYS), own_kernels(True):
                yield
    finally:
        for mode in reversed(function_modes):
            _C._push_on_torch_function_stack(mode)
        for mode in reversed(modes):
            _C._push_on_torch_dispatch_stack(mode)


@contextlib.contextmanager
def without_saved_tensor_hooks() -> Iterator[None]:
    """Set aside the hooks through which checkpointing or offloading sees what autograd saves."""
    hooks = []
    while (pair := _C._autograd._top_saved_tensors_default_hooks(True)) is not None:
        hooks.append(pair)
        _C._autograd._pop_saved_tensors_default_hooks()
    try:
        yield
    finally:
        for pair in reversed(hooks):
            _C._autograd._push_saved_tensors_default_hooks(*pair)


def without_torch_function() -> Any:
    """Return a context in which the test's torch function modes and subclasses see nothing."""
    return _C.DisableTorchFunction()


def run(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Run an operator for a mode. Torch function modes have seen the call already."""
    __tracebackhide__ = True
    if is_higher_order(function):
        return function(*args, **kwargs)
    with _C.DisableTorchFunction():
        return function(*args, **kwargs)


def run_kernel_under(mode: Mode, function: Any, device_type: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Run a custom operator's kernel, with the mode watching the operators that it calls."""
    __tracebackhide__ = True
    for autocast_device in _thread.autocast_devices:  # torch hides autocast from a mode, and the kernel must see it
        torch.set_autocast_enabled(autocast_device, True)
    with mode.active(), _C.DisableTorchFunction():
        return function.redispatch(_C.DispatchKeySet(getattr(_KEY, device_type.upper())), *args, **kwargs)


def run_parts_under(mode: Mode, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Run a composite operator, with the mode watching the operators that it is made of."""
    __tracebackhide__ = True
    with mode.active(), _C.DisableTorchFunction():
        return function._op_dk(_KEY.CompositeImplicitAutograd, *args, **kwargs)


def follow_autocast() -> None:
    """Keep track of where autocast is on, for `run_kernel_under`."""

    def following(method: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(method)
        def call_and_follow(*args: Any) -> Any:
            returned = method(*args)
            _thread.autocast_devices = tuple(filter(torch.is_autocast_enabled, DEVICE_TYPES))
            return returned

        hide_from_compiler(call_and_follow)
        return call_and_follow

    for name in ("__enter__", "__exit__"):
        setattr(torch.autocast, name, following(getattr(torch.autocast, name)))


def wrap_custom_functions(wrapper: Callable[[type, Callable[..., Any], tuple[Any, ...]], Any]) -> None:
    """Pass each `Function.apply(*args)` through `wrapper(its class, the real apply, args)`."""
    own_apply = vars(torch.autograd.Function)["apply"]

    def apply(cls: type, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        bound_apply = own_apply.__get__(None, cls)
        if kwargs or eval_frame.get_eval_frame_callback():  # torch.compile may yet compile the function's parts
            return bound_apply(*args, **kwargs)
        return wrapper(cls, bound_apply, args)

    skip_only_this = eval_frame._FrameExecStrategy(eval_frame._FrameAction.SKIP, eval_frame._FrameAction.DEFAULT)
    eval_frame.set_code_exec_strategy(apply.__code__, skip_only_this)
    torch.autograd.Function.apply = classmethod(apply)


def is_torchs_own_function(function_class: type) -> bool:
    """Say whether torch defines the autograd function, and not for a project's custom operator."""
    is_for_a_custom_operator = function_class.__name__.startswith("GeneratedBackwardFor")
    return function_class.__module__.startswith("torch.") and not is_for_a_custom_operator


def has_other_modes() -> bool:
    return bool(_C._len_torch_dispatch_stack())


def is_tracing() -> bool:
    """Say whether operators are being recorded into a graph, or run on tensors that have no values."""
    if not _C._len_torch_dispatch_stack():
        return False
    return any(_C._get_dispatch_mode(key) is not None for key in _TRACING_MODES)


def is_transformed() -> bool:
    return bool(_C._are_functorch_transforms_active())


def is_profiling() -> bool:
    return bool(torch.autograd._profiler_enabled())


def is_higher_order(function: Any) -> bool:
    return isinstance(function, torch._ops.HigherOrderOperator)


def has_values(tensor: Any) -> bool:
    return not tensor.is_meta and not tensor._is_zerotensor() and type(tensor).__name__ != "FakeTensor"


def is_subclass_with_own_operators(tensor: Any) -> bool:
    return bool(_C._dispatch_keys(tensor).has(_KEY.Python))


def schema(function: Any) -> Any:
    return function._schema


def version(tensor: Any) -> int:
    """Return a number that grows whenever the tensor is written to."""
    return int(tensor._version)


def has_kernel(function: Any, key: str) -> bool:
    """Say whether the operator has a kernel of its own for a dispatch key, such as `CPU`."""
    return bool(_C._dispatch_has_kernel_for_dispatch_key(function.name(), key))


def is_composite(function: Any) -> bool:
    return bool(_C._dispatch_has_kernel(function.name())) and has_kernel(function, "CompositeImplicitAutograd")


def has_kernel_for_device(function: Any, device_type: str) -> bool:
    """Say whether a device runs the operator as one piece. For an unknown kind of device, assume so."""
    if device_type not in DEVICE_TYPES:
        return True
    keys = (device_type.upper(), "CompositeExplicitAutograd", "CompositeExplicitAutogradNonFunctional")
    return any(has_kernel(function, key) for key in keys)


def runs_on_cpu(function: Any) -> bool:
    return has_kernel_for_device(function, "cpu") or is_composite(function)


@functools.cache
def falls_back_to_cpu(function: Any, device_type: str) -> bool:
    """Say whether the device's entry for the operator is its back end's fallback, which copies to the CPU."""
    for line in _C._dispatch_dump_table(function.name()).splitlines():
        if line.startswith(f"{device_type.upper()}: "):
            return "[backend fallback]" in line or "Fallback." in line
    return False


def decomposition(function: Any) -> Callable[..., Any] | None:
    """Return torch's own definition of the operator in simpler ones, if it has one."""
    definition: Callable[..., Any] | None = torch._decomp.decomposition_table.get(function)
    return definition


def newest_autograd_node() -> int:
    """Return the number of the last node that this thread has made. It is made just before its operator runs."""
    return int(torch.autograd._get_sequence_nr()) - 1


def running_autograd_node() -> int | None:
    """Return the number of the node whose backward pass is running."""
    node = _C._current_autograd_node()
    if node is None:
        return None
    return int(node._sequence_nr())


@contextlib.contextmanager
def own_kernels(are_wanted: bool) -> Iterator[None]:
    """Choose between torch's own CPU kernels and those that the project has put in their place."""
    before = _thread.wants_own_kernels
    _thread.wants_own_kernels = are_wanted
    try:
        yield
    finally:
        _thread.wants_own_kernels = before


_replaced_too_early: set[str] = set()


def has_lost_its_own_kernel(function: Any) -> bool:
    return f"{function.name().replace('::', '/')}/CPU" in _replaced_too_early


def keep_own_kernels() -> None:
    """Keep each CPU kernel that torch.library replaces from now on. A replacement must not be its own reference."""
    _replaced_too_early.update(torch.library._impls)
    register = torch.library.Library.impl

    @functools.wraps(register)
    def register_and_keep(library: Any, op_name: Any, fn: Any, dispatch_key: str = "", **options: Any) -> Any:
        if (dispatch_key or library.dispatch_key) in _KEYS_THAT_SERVE_THE_CPU:
            with contextlib.suppress(Exception):  # there is no kernel to keep, or torch is about to refuse the call
                fn = _with_own_kernel(library, op_name, fn)
        return register(library, op_name, fn, dispatch_key, **options)

    torch.library.Library.impl = register_and_keep


def _with_own_kernel(library: Any, operator: Any, replacement: Callable[..., Any]) -> Callable[..., Any]:
    name = operator
    if not isinstance(operator, str):
        name = operator.name()
    if "::" not in name:
        name = f"{library.ns}::{name}"
    if not name.startswith("aten::") or not callable(replacement) or replacement is torch.library.fallthrough_kernel:
        return replacement
    own_kernel = torch.library.get_kernel(name, "CPU")

    def choose_kernel(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        if not _thread.wants_own_kernels:
            return replacement(*args, **kwargs)
        if args and isinstance(args[0], _C.DispatchKeySet):
            args = args[1:]
        return own_kernel.call_boxed(_C.DispatchKeySet(_KEY.CPU), *_numbers_as_tensors(name, args), **kwargs)

    return choose_kernel


def _numbers_as_tensors(name: str, args: tuple[Any, ...]) -> list[Any]:
    """Undo torch's unwrapping of the 2 in `x * 2`, which a kept kernel does not accept."""
    packet, _, overload = name.partition(".")
    converted = list(args)
    for position, parameter in enumerate(_C._get_schema(packet, overload).arguments[: len(args)]):
        if str(parameter.type) == "Tensor" and isinstance(args[position], float):
            converted[position] = torch.tensor(args[position], dtype=torch.float64)
        elif str(parameter.type) == "Tensor" and isinstance(args[position], (int, complex)):
            converted[position] = torch.tensor(args[position])
    return converted
