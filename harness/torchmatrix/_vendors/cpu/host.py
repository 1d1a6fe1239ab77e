from torchmatrix._vendors.model import Access, Hardware, Vendor

VENDOR = Vendor(
    name="cpu",
    device="cpu",
    backend="",
    find=lambda _machine, _wheel: Hardware(),
    access=lambda _machine, _wheel, _engine: Access(),
    forks=True,
)
