"""Ways to make an operator wrong."""

import contextlib

import torch
from torch.utils._python_dispatch import TorchDispatchMode


def overload(name):
    packet, _, variant = name.partition(".")
    return getattr(getattr(torch.ops.aten, packet), variant or "default")


def spoil_first(outputs, args, spoil):
    """Change a call's first result in place. An operator that returns nothing has written to its first argument."""
    first = outputs
    if outputs is None:
        first = args[0]
    if isinstance(first, (list, tuple)):
        first = next(tensor for tensor in first if tensor is not None)
    first.copy_(spoil(first))
    return outputs


@contextlib.contextmanager
def in_kernel(name, device, spoil):
    """Replace the device's kernel for every dtype, so that on the CPU it is wrong in float64 too."""
    function = overload(name)
    kernel = torch.library.get_kernel(function, device.upper())

    def faulty(keys, *args, **kwargs):
        return spoil_first(kernel.call_boxed(keys, *args, **kwargs), args, spoil)

    library = torch.library.Library("aten", "IMPL")
    library.impl(function, faulty, device.upper(), with_keyset=True)
    try:
        yield
    finally:
        library._destroy()


class InMode(TorchDispatchMode):
    def __init__(self, name, device, spoil):
        super().__init__()
        self.function, self.spoil = overload(name), spoil

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        outputs = function(*args, **(kwargs or {}))
        if function is self.function:
            return spoil_first(outputs, args, self.spoil)
        return outputs
