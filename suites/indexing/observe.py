"""Runs a function and names all that it produced.

The standalone script quotes `observe`, so it uses nothing but torch, and any edit to it shows in every script.
"""

from __future__ import annotations

from typing import Any

import torch


def observe(function: Any, inputs: list[Any], backward: bool) -> dict[str, Any]:
    if backward:
        inputs = [t.detach().requires_grad_() if t.is_floating_point() else t for t in inputs]
    outputs = torch.utils._pytree.tree_leaves(function(*inputs))
    seen = {f"output {n}": t for n, t in enumerate(outputs)}
    seen.update({f"input {n}": t if t._base is None else t._base for n, t in enumerate(inputs)})
    if backward:
        weights = (torch.arange(outputs[0].numel()) % 7 - 3).view(outputs[0].shape).to(outputs[0])
        leaves = [t for t in inputs if t.requires_grad]
        gradients = torch.autograd.grad(outputs[0], leaves, weights, allow_unused=True, materialize_grads=True)
        seen.update({f"gradient {n}": t for n, t in enumerate(gradients)})
    return seen
