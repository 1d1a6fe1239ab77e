"""Kernels that Inductor generates."""

import torch
from torch.nn.attention.flex_attention import flex_attention


def test_training_step():
    model = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.LayerNorm(64), torch.nn.GELU()).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    with torch.autocast("cuda", torch.float16):
        loss = torch.compile(model, mode="reduce-overhead")(torch.randn(8, 64, device="cuda")).sum()
    loss.backward()
    optimizer.step()
    assert all(parameter.grad.abs().sum() > 0 for parameter in model.parameters())


def test_flex_attention_with_large_heads():
    query = torch.randn(1, 2, 512, 256, device="cuda", dtype=torch.bfloat16, requires_grad=True)
    torch.compile(flex_attention, dynamic=False)(query, query.clone(), query.clone()).sum().backward()
    assert query.grad.isfinite().all()
