"""Holds the audit's compat modules against a real torch. `nox -s contracts` runs it in each CPU stack."""

import importlib
import sys
import types
from pathlib import Path

import pytest

pytest.importorskip("torch._inductor", reason="needs a real torch")
torch = importlib.import_module("torch")

# The stack has no torchmatrix, so the folder is loaded as a package of its own.
sys.modules["agent_compat"] = types.ModuleType("agent_compat")
sys.modules["agent_compat"].__path__ = [str(Path(__file__).resolve().parents[2] / "harness/torchmatrix/_agent/compat")]
dispatch = importlib.import_module("agent_compat.torch_dispatch")
compiler = importlib.import_module("agent_compat.torch_compiler")


def recording_mode(seen):
    def handle(function, args, kwargs):
        seen.append((str(function), dispatch.newest_autograd_node(), dispatch.running_autograd_node()))
        return dispatch.run(function, args, kwargs)

    return dispatch.Mode(handle)


def test_a_mode_sees_both_passes_and_which_node_they_share():
    seen = []
    values = torch.ones((), requires_grad=True)
    with recording_mode(seen).active():
        values.tanh().backward()
        with dispatch.plain_torch():
            values.cos()
    nodes = {name: (newest, running) for name, newest, running in seen}
    assert nodes["aten.tanh.default"][0] == nodes["aten.tanh_backward.default"][1]
    assert "aten.cos.default" not in nodes
    assert not dispatch.has_other_modes()


def test_a_mode_leaves_conjugate_views_inside_a_kernel_working():
    matrix = torch.randn(3, 3, dtype=torch.complex128)
    with recording_mode([]).active():
        inverse = torch.linalg.pinv(matrix)
    torch.testing.assert_close(inverse @ matrix, torch.eye(3, dtype=matrix.dtype))


def test_plain_torch_sets_autocast_inference_mode_and_hooks_aside():
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(saved.append, print), torch.autocast("cpu"), torch.inference_mode():
        with dispatch.plain_torch(), dispatch.without_saved_tensor_hooks(), torch.enable_grad():
            matrix = torch.ones(2, 2, requires_grad=True)
            product = matrix @ matrix
        assert torch.is_autocast_enabled("cpu")
    assert (product.dtype, product.requires_grad, saved) == (torch.float32, True, [])


def test_a_replaced_kernel_is_kept(monkeypatch):
    monkeypatch.setattr(torch.library.Library, "impl", torch.library.Library.impl)
    dispatch.keep_own_kernels()
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("mul.Tensor", lambda left, right: torch.zeros(()), "CPU")
        assert torch.ones(()) * 3 == 0
        with dispatch.plain_torch():
            assert torch.ones(()) * 3 == 3


def test_a_custom_operators_kernel_runs_under_a_mode():
    @torch.library.custom_op("contracts::sine", mutates_args=())
    def sine(values: torch.Tensor) -> torch.Tensor:
        return values.sin()

    seen = []
    dispatch.run_kernel_under(recording_mode(seen), torch.ops.contracts.sine.default, "cpu", (torch.ones(1),), {})
    assert [name for name, *_ in seen] == ["aten.sin.default"]


def test_the_dispatcher_tells_of_kernels_and_decompositions():
    aten = torch.ops.aten
    assert dispatch.runs_on_cpu(aten.mm.default)
    assert not dispatch.runs_on_cpu(aten.cudnn_batch_norm.default)
    assert not dispatch.falls_back_to_cpu(aten.mm.default, "cpu")
    assert dispatch.decomposition(aten.gelu_backward.default)
    with torch._subclasses.FakeTensorMode(), recording_mode([]).active():
        assert dispatch.is_tracing()
        assert not dispatch.has_values(torch.ones(1))


def test_a_compiled_graph_is_wrapped_and_may_compile_another(monkeypatch):
    graph_class = importlib.import_module(compiler.GRAPH_MODULE).OutputGraph
    monkeypatch.setattr(graph_class, "call_user_compiler", graph_class.call_user_compiler)
    backends = []

    def wrap(module, backend, compiled):
        def call(*args):
            backends.append(backend)
            if len(backends) == 1:
                with compiler.compiling_unseen():
                    torch.compile(lambda values: values.cos(), backend="aot_eager", dynamic=False)(torch.ones(2))
            return compiled(*args)

        return call

    compiler.wrap_compiled_graphs(wrap)
    function = torch.compile(lambda values: values.sin(), backend="aot_eager", dynamic=True, fullgraph=True)
    with recording_mode([]).active():
        output = function(torch.ones(3, requires_grad=True))
    assert [(backend.function, backend.is_dynamic) for backend in backends] == [
        ("aot_eager", True),
        ("aot_eager", False),
    ]
    assert compiler.is_backward_of_a_graph(output.grad_fn)


def test_inductors_timing_of_kernels_is_recognised():
    benchmarker = importlib.import_module("torch._inductor.runtime.benchmarking").benchmarker
    seen = set()
    benchmarker.benchmark_cpu(lambda: seen.add(compiler.is_benchmarking()), warmup=1, rep=1)
    assert seen == {True}
    assert not compiler.is_benchmarking()


def test_triton_times_kernels_where_it_is_expected_to():
    assert pytest.importorskip("triton.testing").do_bench.__module__ in compiler.BENCHMARK_MODULES


def test_inductors_changed_settings_are_found():
    with importlib.import_module("torch._inductor.config").patch(emulate_precision_casts=True):
        assert compiler.changed_inductor_settings()["emulate_precision_casts"] is True
