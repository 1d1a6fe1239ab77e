"""xformers imported fine, and its first call raised `Could not run 'xformers::efficient_attention_forward_ck'`.

It had been built with no GPU in sight, and so had the operator's schema and no kernel.
https://github.com/Comfy-Org/ComfyUI/issues/3818
"""

from __future__ import annotations

import torch

from support import xformers_ops


def test_first_call_of_a_diffusion_model(gpu: str) -> None:
    ops = xformers_ops.import_or_skip()
    # Cross-attention from a 32 by 32 latent to 77 text tokens, with the heads folded into the batch.
    query = torch.randn(16, 1024, 40, device=gpu, dtype=torch.float16)
    key, value = torch.randn(2, 16, 77, 40, device=gpu, dtype=torch.float16)
    expected = (query.float() @ key.float().mT / 40**0.5).softmax(-1) @ value.float()
    output = ops.memory_efficient_attention(query, key, value)
    torch.testing.assert_close(output.float(), expected, atol=5e-3, rtol=5e-3)
