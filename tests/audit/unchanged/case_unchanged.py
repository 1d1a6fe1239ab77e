"""Tests that would notice an audit. Each leaves a digest of its values and of the state of its random numbers."""

import hashlib
import sys
import time
from pathlib import Path

import pytest


def test_torch_is_not_imported_early():
    assert "torch" not in sys.modules
    import torch

    assert torch.ones(3).sum() == 3
    assert "torch._dynamo" not in sys.modules


@pytest.fixture
def record(request):
    import torch

    def write(*tensors):
        values = [tensor.tolist() for tensor in (*tensors, torch.rand(2, device=tensors[0].device))]
        Path("digests").mkdir(exist_ok=True)
        Path("digests", request.node.name).write_text(hashlib.sha256(repr(values).encode()).hexdigest())

    torch.manual_seed(0)
    return write


@pytest.mark.parametrize("autocast", [False, True])
@pytest.mark.parametrize("checkpoint", [False, True])
def test_training(autocast, checkpoint, device, record):
    import torch
    from torch.utils.checkpoint import checkpoint as checkpointed

    layer = torch.nn.TransformerEncoderLayer(16, 2, 32, batch_first=True, device=device)
    model = torch.nn.Sequential(layer, torch.nn.BatchNorm1d(5), torch.nn.Dropout()).to(device)
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(2):
        values = torch.randn(3, 5, 16, device=device)
        with torch.autocast(device, torch.bfloat16, enabled=autocast):
            if checkpoint:
                values = checkpointed(model, values, use_reentrant=False)
            else:
                values = model(values)
        values.square().mean().backward()
        optimizer.step()
    with torch.inference_mode():
        record(*model.state_dict().values(), model.eval()(values.float()))


def test_transforms_and_complex_numbers(device, record):
    import torch

    values = torch.randn(4, 3, device=device)
    matrix = torch.randn(4, 4, dtype=torch.complex64, device=device)
    per_sample = torch.func.vmap(torch.func.grad(lambda row: row.sin().sum()))(values)
    record(per_sample, torch.func.hessian(torch.logsumexp)(values[0], 0), matrix.pinverse(), matrix.conj() @ matrix.mH)


def test_custom_operator_under_autocast(device, record):
    import torch

    @torch.library.custom_op("unchanged::noisy_square", mutates_args=())
    def noisy_square(values: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.dropout(values @ values)

    with torch.autocast(device, torch.bfloat16):
        record(noisy_square(torch.randn(8, 8, device=device)))


def test_counting_operators(device):
    import torch
    from torch.utils.flop_counter import FlopCounterMode

    values = torch.randn(4, 4, device=device)
    with FlopCounterMode(display=False) as counter:
        values @ values
    assert counter.get_total_flops() == 128
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        values.sin()
    assert not any("copy" in event.name for event in profile.events())


def test_compiling(device, record):
    import torch
    from torch._dynamo.testing import CompileCounterWithBackend

    class Doubled(torch.autograd.Function):
        @staticmethod
        def forward(context, values):
            return values * 2

        @staticmethod
        def backward(context, gradient):
            return gradient * 2

    apply = Doubled.apply

    def function(values):
        with torch.autocast(device, torch.bfloat16):
            return torch.nn.functional.dropout(apply(Doubled.apply(values)) @ values)

    counter = CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(function, backend=counter, fullgraph=True)
    values = torch.randn(4, 4, device=device, requires_grad=True)
    for _ in range(3):
        compiled(values).sum().backward()
    assert counter.frame_count == 1
    record(values.grad)


def test_an_error_of_an_operator(device):
    import torch

    torch.ones(2, 3, device=device) @ torch.ones(2, 3, device=device)


def test_a_fork(device):
    import torch

    loader = torch.utils.data.DataLoader(torch.arange(6.0), batch_size=2, num_workers=1)
    assert sum(batch.sum() for batch in loader) == 15


@pytest.mark.parametrize(
    "method", [pytest.param(name, marks=pytest.mark.timeout(3, name)) for name in ("signal", "thread")]
)
def test_a_slow_reference(method, device):
    import torch

    @torch.library.custom_op(f"unchanged::slow_{method}", mutates_args=())
    def slow(values: torch.Tensor) -> torch.Tensor:
        if values.dtype == torch.float64:
            time.sleep(4)
        return values + 1

    slow(torch.ones(2**19, device=device))


@pytest.mark.timeout(2)
def test_a_hang(device):
    import torch

    torch.ones(2**19, device=device).sum()
    time.sleep(60)
