"""A helper of the tests, whose assertions pytest does not rewrite by itself."""

import torch


def forward_and_backward(function):
    result = function(torch.ones(256, device="cuda", requires_grad=True))
    assert result.min() > 1
    result.sum().backward()
