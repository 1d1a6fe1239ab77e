"""Every machine has a CPU, and a container needs nothing to reach it."""

from torchmatrix._vendors.cpu.names import NAMES
from torchmatrix._vendors.model import Access, Hardware, Vendor

VENDOR = Vendor(
    name="cpu",
    device="cpu",
    backend="",
    names=NAMES,
    find=lambda _machine, _wheel: Hardware(),
    access=lambda _machine, _wheel, _engine: Access(),
    forks=True,
)
