"""Hand-written kernels, each with something that one target or another refuses."""

import os

import pytest
import torch
import triton
import triton.language as tl
from testing import forward_and_backward


@triton.jit
def double(source, destination, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(destination + offsets, 2 * tl.load(source + offsets, offsets < n), offsets < n)


@triton.jit
def copy(source, destination):
    offsets = tl.arange(0, 128)
    tl.store(destination + offsets, tl.load(source + offsets).to(tl.float32))


@triton.jit
def inline_ptx(pointer):
    offsets = tl.arange(0, 128)
    values = tl.load(pointer + offsets)
    values = tl.inline_asm_elementwise("tanh.approx.f32 $0, $1;", "=f,f", [values], tl.float32, True, 1)
    tl.store(pointer + offsets, values)


@triton.jit
def product(left, right, result, steps, M: tl.constexpr, K: tl.constexpr):
    rows, inner = tl.arange(0, M), tl.arange(0, K)
    total = tl.zeros((M, M), tl.float32)
    for step in range(steps):
        a = tl.load(left + step * K + rows[:, None] * 1024 + inner[None, :])
        b = tl.load(right + step * K * M + inner[:, None] * M + rows[None, :])
        total += tl.dot(a, b)
    tl.store(result + rows[:, None] * M + rows[None, :], total)


def doubled(x, **options):
    result = torch.empty_like(x)
    double[(triton.cdiv(x.numel(), 128),)](x, result, x.numel(), BLOCK=128, **options)
    return result


class Double(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return doubled(x)

    @staticmethod
    def backward(ctx, gradient):
        return doubled(gradient.contiguous(), num_warps=32)


def operands():
    left = torch.randn(1024, 1024, device="cuda", dtype=torch.float16)
    return left, left.clone(), torch.empty(1024, 1024, device="cuda"), 4


def test_values(device):
    x = torch.randn(256, device=device)
    y = doubled(x)
    assert y.is_cuda
    torch.testing.assert_close(y.cpu(), x.cpu() * 2)
    assert y.abs().sum().item() > 1


def test_backward_after_a_comparison():
    x = torch.randn(256, device="cuda", requires_grad=True)
    y = Double.apply(x)
    assert y.abs().max() > 0.5
    y.sum().backward()


def test_ptx():
    inline_ptx[(1,)](torch.zeros(128, device="cuda"))


def test_shared_memory():
    product[(1,)](*operands(), M=64, K=256, num_stages=3)


def test_autotuned():
    configs = [triton.Config({"M": 64, "K": 256}, num_stages=3), triton.Config({"M": 16, "K": 16})]
    triton.autotune(configs, key=[])(product)[(1,)](*operands())


def test_no_config_fits():
    configs = [triton.Config({"M": 64, "K": 256}, num_stages=stages) for stages in (3, 4)]
    triton.autotune(configs, key=[])(product)[(1,)](*operands())


def test_grid():
    x = torch.zeros(256, device="cuda")
    double[(1, 70000)](x, x, 256, BLOCK=128)


def test_fp8():
    x = torch.zeros(128, device="cuda")
    copy[(1,)](x.to(torch.float8_e4m3fnuz), x)


def test_amd_option():
    doubled(torch.zeros(256, device="cuda"), waves_per_eu=2)


def test_no_kernel():
    assert torch.ones(3, device="cuda").sum().item() == 3


def test_needs_the_card():
    doubled(torch.ones(256, device="cuda"))
    torch._C._CudaStreamBase()


def test_wrong_shape():
    assert doubled(torch.zeros(256, device="cuda")).shape == (3,)


def test_own_comparison():
    if doubled(torch.ones(256, device="cuda")).sum().item() != 512:
        pytest.fail("wrong")
    test_backward_after_a_comparison()


def test_backward_in_a_helper():
    forward_and_backward(Double.apply)


def test_block_from_a_kernel():
    count = doubled(torch.ones(256, device="cuda", dtype=torch.int32)).sum().item()
    x = torch.zeros(256, device="cuda")
    double[(1,)](x, x, 256, BLOCK=3 * count)


def test_launch_behind_a_count():
    counts = doubled(torch.ones(256, device="cuda", dtype=torch.int32))
    if counts[-1].item() > 0:
        doubled(counts, num_warps=32)


@pytest.mark.xfail(strict=True)
def test_known_wrong():
    assert doubled(torch.ones(256, device="cuda"))[0] == 3


@pytest.mark.skipif(torch.version.hip is None, reason="AMD only")
def test_amd_only():
    assert triton.runtime.driver.active.get_current_target().arch == "gfx942"
    doubled(torch.ones(256, device="cuda"))


def test_inputs_keep_their_values():
    lengths = torch.tensor([3, 128], device="cuda")
    doubled(lengths)
    x = torch.zeros(256, device="cuda")
    double[(1,)](x, x, 256, BLOCK=lengths.max().item())


def test_a_whole_card_of_memory():
    weight = torch.randn(2**17, 2**15, device="cuda", dtype=torch.bfloat16)
    doubled((weight @ weight[:256].T).float()[0])


def test_death():
    os._exit(3)
