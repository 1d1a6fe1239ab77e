"""The private parts of torch.compile that the audit uses. This module imports torch, and not its compiler."""

from __future__ import annotations

import contextlib
import copy
import functools
import importlib
import inspect
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch._C._dynamo import eval_frame

from .torch_dispatch import hide_from_compiler

GRAPH_MODULE = "torch._dynamo.output_graph"
# torch's own back ends, each of which adds a step of compiling to the one before it.
STAGES = {
    "aot_eager": "AOTAutograd",
    "aot_eager_decomp_partition": "Inductor's decompositions",
    "inductor": "Inductor's lowering or code generation",
}
# They time kernels to choose among them, and clear a large buffer on the GPU before each of hundreds of launches.
BENCHMARK_MODULES = ("torch._inductor.runtime.benchmarking", "triton.testing")
_BACKWARD_NODE = "CompiledFunctionBackward"
_STATE_FUNCTIONS = ("_set_grad_enabled", "_enter_autocast", "_exit_autocast")
_SETTINGS_OF_NO_INTEREST = ("compile_threads", "cache", "trace.", "aot_inductor", "cudagraph", "custom_", "_save_")


@dataclass(frozen=True)
class Backend:
    """How a graph was compiled."""

    name: str
    function: Any  # what torch.compile takes as its `backend`
    is_dynamic: bool
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def is_torchs_own(self) -> bool:
        return isinstance(self.function, str)


def wrap_compiled_graphs(wrap: Callable[[Any, Backend, Callable[..., Any]], Callable[..., Any]]) -> None:
    """Pass each graph that is compiled from now on through `wrap(graph module, back end, compiled function)`."""
    graph_class = sys.modules[GRAPH_MODULE].OutputGraph
    compile_graph = graph_class.call_user_compiler

    @functools.wraps(compile_graph)
    def compile_and_wrap(output_graph: Any, module: Any, example_inputs: Any) -> Any:
        __tracebackhide__ = True
        backend = _backend_of(output_graph.compiler_fn, module)
        if output_graph.export or backend.name == "eager":
            return compile_graph(output_graph, module, example_inputs)
        untouched = torch.fx.GraphModule(module, copy.deepcopy(module.graph))  # a back end may change its graph
        wrapped = wrap(untouched, backend, compile_graph(output_graph, module, example_inputs))
        hide_from_compiler(wrapped)
        return wrapped

    graph_class.call_user_compiler = compile_and_wrap


def _backend_of(compiler: Any, module: Any) -> Backend:
    inputs = [node.meta.get("example_value") for node in module.graph.nodes if node.op == "placeholder"]
    is_dynamic = any(isinstance(value, torch.SymInt) for value in inputs)
    while hasattr(compiler, "_torchdynamo_orig_backend"):
        compiler = compiler._torchdynamo_orig_backend
    name = str(getattr(compiler, "compiler_name", ""))
    if isinstance(compiler, torch._TorchCompileInductorWrapper):
        options = {key: value for key, value in compiler.config.items() if "cudagraph" not in key}
        return Backend("inductor", "inductor", is_dynamic, options)
    function = getattr(compiler, "compiler_fn", compiler)
    for own_name in ("eager", *STAGES):
        if function is torch._dynamo.lookup_backend(own_name):
            return Backend(own_name, own_name, is_dynamic)
    return Backend(name or getattr(function, "__name__", type(function).__name__), function, is_dynamic)


def is_compiling() -> bool:
    return torch._guards.TracingContext.try_get() is not None


def is_benchmarking() -> bool:
    """Say whether Inductor or Triton is timing kernels in this thread."""
    frame = inspect.currentframe()
    while frame is not None:
        if frame.f_globals.get("__name__") in BENCHMARK_MODULES:
            return True
        frame = frame.f_back
    return False


def changes_global_state(node: Any) -> bool:
    """Say whether a graph's node switches autograd or autocast on or off."""
    return node.op == "call_function" and getattr(node.target, "__name__", "") in _STATE_FUNCTIONS


def is_backward_of_a_graph(autograd_node: Any) -> bool:
    return autograd_node is not None and autograd_node.name() == _BACKWARD_NODE


def changed_inductor_settings() -> dict[str, Any]:
    """Return Inductor's settings that are not at their defaults, and that may change what it computes."""
    config: Any = sys.modules.get("torch._inductor.config")
    settings = {}
    for name, entry in getattr(config, "_config", {}).items():
        if any(word in name for word in _SETTINGS_OF_NO_INTEREST) or entry.alias:
            continue
        value = getattr(config, name)
        if isinstance(value, (bool, int, str)) and value != entry.default:
            settings[name] = value
    return settings


@contextlib.contextmanager
def compiling_unseen() -> Iterator[None]:
    """Allow a compile inside a compiled function, and leave the compiler's counters as they were."""
    counters = importlib.import_module("torch._dynamo.utils").counters
    metrics = importlib.import_module("torch._inductor.metrics")
    saved_counters = copy.deepcopy(counters)
    saved_metrics = {name: value for name, value in vars(metrics).items() if type(value) is int}
    with contextlib.ExitStack() as restoring:
        if hasattr(eval_frame, "set_eval_frame_override"):
            before = eval_frame.set_eval_frame_override(eval_frame._EvalFrameOverride.NONE)
            restoring.callback(eval_frame.set_eval_frame_override, before)
        if hasattr(eval_frame, "set_fullgraph_error_on_nested_compile"):
            before = eval_frame.set_fullgraph_error_on_nested_compile(False)
            restoring.callback(eval_frame.set_fullgraph_error_on_nested_compile, before)
        restoring.callback(vars(metrics).update, saved_metrics)
        restoring.callback(counters.update, saved_counters)
        restoring.callback(counters.clear)
        yield
