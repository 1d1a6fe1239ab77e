"""Kernels that Inductor generates."""

import torch
import triton
import triton.language as tl
from torch.nn.attention import SDPBackend
from torch.nn.attention.flex_attention import flex_attention
from torch.nn.functional import scaled_dot_product_attention


@triton.autotune([triton.Config({"BLOCK": 64}), triton.Config({"BLOCK": 128})], key=[])
@triton.jit
def double(source, result, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(result + offsets, 2 * tl.load(source + offsets))


def test_own_kernel_in_a_graph():
    @torch.compile(fullgraph=True)
    def function(source):
        result = torch.empty_like(source)
        double[lambda meta: (256 // meta["BLOCK"],)](source.sin(), result)
        return result

    assert function(torch.ones(256, device="cuda")).sum() > 0


def test_training_step():
    model = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.LayerNorm(64), torch.nn.GELU()).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    with torch.autocast("cuda", torch.float16):
        loss = torch.compile(model, mode="reduce-overhead")(torch.randn(8, 64, device="cuda")).sum()
    loss.backward()
    optimizer.step()
    assert all(parameter.grad.abs().sum() > 0 for parameter in model.parameters())


def test_fused_attention():
    query = torch.randn(1, 2, 16, 16, device="cuda", dtype=torch.float16, requires_grad=True)
    assert torch._fused_sdp_choice(query, query, query) == SDPBackend.FLASH_ATTENTION.value
    torch.compile(lambda x: scaled_dot_product_attention(x.sin(), x, x))(query).sum().backward()


def test_flex_attention_with_large_heads():
    query = torch.randn(1, 2, 512, 256, device="cuda", dtype=torch.bfloat16, requires_grad=True)
    torch.compile(flex_attention, dynamic=False)(query, query.clone(), query.clone()).sum().backward()
    assert query.grad.isfinite().all()
