"""Holds every use that the suites make of the private parts of torch and xformers.

A speed-up that lacks one switches itself off, with a `SpeedUpOffWarning`. A check that lacks one never passes.
Names are looked up when they are used, so that a missing one costs only the tests that need it.
"""

from __future__ import annotations

import contextlib
import importlib
import inspect
import pkgutil
import re
import shlex
import types
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest


class SpeedUpOffWarning(UserWarning):
    """A speed-up cannot work here. The harness knows this class by its name, and shows it as a note of the column."""


def warn_speed_up_off(message: str) -> None:
    """Issue the warning in a way that no filter can hide, or turn into a test's failure."""
    with warnings.catch_warnings():
        warnings.simplefilter("always", SpeedUpOffWarning)
        warnings.warn(message, SpeedUpOffWarning, stacklevel=2)


@dataclass(frozen=True)
class Internal:
    """A private name of torch."""

    module: str
    attribute: str
    parameter_count: int | None = None  # given for a function whose signature we rely on

    def __str__(self) -> str:
        return f"{self.module}.{self.attribute}"

    def _load(self) -> Any:
        return pkgutil.resolve_name(f"{self.module}:{self.attribute}")

    def problem(self) -> str | None:
        """Say why the installed torch's version of this cannot be used. Return None if it can."""
        try:
            value = self._load()
        except (ImportError, AttributeError):
            return f"this torch has no {self}"
        if self.parameter_count is not None and _count_parameters(value) != self.parameter_count:
            return f"{self} has another signature in this torch"
        return None

    def require(self) -> Any:
        """Return the object, or fail the running test."""
        if problem := self.problem():
            # This raises no Exception, so a check cannot take it for an error of the code under test.
            pytest.fail(f"This check cannot run, because {problem}. Update suites/support/compat.py.", pytrace=False)
        return self._load()

    def replace(self, value: object) -> None:
        """Put another object in its place, for the rest of this process's life."""
        owner_path, _, name = self.attribute.rpartition(".")
        owner = pkgutil.resolve_name(f"{self.module}:{owner_path}")
        setattr(owner, name, value)


def _count_parameters(function: Any) -> int | None:
    try:
        return len(inspect.signature(function).parameters)
    except (TypeError, ValueError):
        return None


# What batching needs

_COMPILE_THREADS = Internal("torch._inductor.config", "compile_threads")
_PROFILE_GUARDS = Internal("torch._dynamo.guards", "profile_guard_manager")
_BUILD = Internal("torch._inductor.cpp_builder", "CppBuilder.build", parameter_count=1)
_LOAD_KERNEL = Internal(
    "torch._inductor.codecache", "CppPythonBindingsCodeCache._load_library_inner", parameter_count=2
)
BATCHING_INTERNALS = (
    _COMPILE_THREADS,
    _PROFILE_GUARDS,
    _BUILD,
    _LOAD_KERNEL,
    Internal("torch._inductor.cpp_builder", "CppBuilder.get_command_line", parameter_count=1),
    Internal("torch._inductor.cpp_builder", "CppBuilder.get_target_file_path", parameter_count=1),
)

# The form of the C++ file that Inductor writes for a kernel: its body, this comment, and then a Python module.
KERNEL_BINDINGS_COMMENT = "// Python bindings to call kernel():"
KERNEL_MODULE_INIT = "PyInit_kernel("
KERNEL_LINKAGE = re.compile(r'extern "C"(?=\s+(?:\w+\s+)?void\s+kernel\()')


def reason_batching_cannot_work() -> str | None:
    """Name the first internal that batching needs and cannot use. Return None if there is none."""
    for internal in BATCHING_INTERNALS:
        if problem := internal.problem():
            return problem
    return None


def compile_without_pool() -> None:
    """Make Inductor compile in this process."""
    _COMPILE_THREADS.replace(1)


def skip_guard_profiling() -> None:
    """Stop Dynamo from timing its guards: it flushes the CPU's caches for that statistic."""
    _PROFILE_GUARDS.replace(lambda *_: 0.0)


def intercept_builds(take_over: Callable[[list[str], Path], bool]) -> None:
    """Offer the command and target of each C++ build to `take_over`. Inductor builds those that it declines."""
    original_build = _BUILD.require()

    def build(builder: Any) -> None:
        command = shlex.split(builder.get_command_line())
        target = Path(builder.get_target_file_path())
        if not take_over(command, target):
            original_build(builder)

    _BUILD.replace(build)


def load_idle_kernels(on_load: Callable[[Path], None]) -> None:
    """Give Inductor a kernel that does nothing in place of each that it loads, and tell `on_load` the path."""
    idle_module = types.ModuleType("idle")
    vars(idle_module)["kernel"] = lambda *_: None

    def load(path: str, _key: str) -> types.ModuleType:
        on_load(Path(path))
        return idle_module

    _LOAD_KERNEL.replace(staticmethod(load))


# What the checks need

_COUNTERS = Internal("torch._dynamo.utils", "counters")
_SUPPRESS_ERRORS = Internal("torch._dynamo.config", "suppress_errors")
_FALLBACK_RANDOM = Internal("torch._inductor.config", "fallback_random")
_FAKE_TENSOR_MODE = Internal("torch._subclasses", "FakeTensorMode")
_DATA_DEPENDENT_OUTPUT = Internal("torch._subclasses.fake_tensor", "DataDependentOutputException")
_DYNAMIC_OUTPUT_SHAPE = Internal("torch._subclasses.fake_tensor", "DynamicOutputShapeException")
_ATTENTION_CHOICE = Internal("torch", "_fused_sdp_choice")
_HAS_KERNEL = Internal("torch._C", "_dispatch_has_kernel_for_dispatch_key")
# `indexing.observe` spells these out, because a standalone script quotes its source.
_OBSERVE_INTERNALS = (Internal("torch.utils._pytree", "tree_leaves"), Internal("torch", "Tensor._base"))
CHECK_INTERNALS = (
    _COUNTERS,
    _SUPPRESS_ERRORS,
    _FALLBACK_RANDOM,
    _FAKE_TENSOR_MODE,
    _DATA_DEPENDENT_OUTPUT,
    _DYNAMIC_OUTPUT_SHAPE,
    _ATTENTION_CHOICE,
    _HAS_KERNEL,
    *_OBSERVE_INTERNALS,
)
FAKE_TENSOR_MODE_SOURCE = f"{_FAKE_TENSOR_MODE}()"


def require_observe_internals() -> None:
    """Fail the test if `observe` cannot work. Its error would otherwise read as eager rejecting the case."""
    for internal in _OBSERVE_INTERNALS:
        internal.require()


def captured_graph_count() -> int:
    """Count the graphs that Dynamo has captured in this process."""
    return int(_COUNTERS.require()["stats"]["unique_graphs"])


def _patch_setting(setting: Internal, value: object) -> Any:
    setting.require()
    patch = Internal(setting.module, "patch").require()
    return patch(**{setting.attribute: value})


def raising_compiler_errors() -> contextlib.AbstractContextManager[None]:
    """Return a context in which Dynamo raises an error, and does not fall back to eager."""
    return _patch_setting(_SUPPRESS_ERRORS, False)  # type: ignore[no-any-return]


def eager_random_numbers() -> contextlib.AbstractContextManager[None]:
    """Return a context in which compiled code draws the same random numbers as eager."""
    return _patch_setting(_FALLBACK_RANDOM, True)  # type: ignore[no-any-return]


def fake_tensor_mode() -> Any:
    """Return a new `FakeTensorMode`."""
    return _FAKE_TENSOR_MODE.require()()


def data_dependent_errors() -> tuple[type[Exception], ...]:
    """Return the errors that a fake tensor raises when an operator needs its values."""
    return (_DATA_DEPENDENT_OUTPUT.require(), _DYNAMIC_OUTPUT_SHAPE.require())


def choose_attention_backend(query: Any, key: Any, value: Any, mask: Any = None, *, causal: bool = False) -> int:
    """Return the value of the `SDPBackend` that `scaled_dot_product_attention` would use."""
    return int(_ATTENTION_CHOICE.require()(query, key, value, mask, is_causal=causal))


def has_kernel(operator_name: str, dispatch_key: str) -> bool:
    """Say whether an operator has a kernel registered under a dispatch key."""
    return bool(_HAS_KERNEL.require()(operator_name, dispatch_key))


def qualified_name(operator: object) -> str:
    """Return a name such as `aten::add`, or an empty one for a function that is not registered with torch."""
    return str(getattr(operator, "_qualified_op_name", ""))


def xformers_load_error() -> BaseException | None:
    """Return the error that xformers hid when it loaded its extension. Skip the test if xformers keeps no record."""
    try:
        loader = importlib.import_module("xformers._cpp_lib")
        error: BaseException | None = loader._cpp_library_load_exception
    except (ModuleNotFoundError, AttributeError):
        pytest.skip(
            "this xformers has no _cpp_lib._cpp_library_load_exception, which tells whether its extension loads"
        )
    return error


# What only the wording of a failure needs


def unwrap_compiler_error(error: BaseException) -> BaseException:
    """Return the backend's own error from inside Dynamo's, and any other error as it is."""
    return getattr(error, "inner_exception", error)


def is_from_compile_pool(error: BaseException) -> bool:
    """Say whether the error stands for one in Inductor's pool, whose traceback it holds as text."""
    return type(error).__name__ == "SubprocException"
