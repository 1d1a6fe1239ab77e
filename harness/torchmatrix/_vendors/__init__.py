"""How each kind of device is found, passed into a container and selected. A vendor returns plain data."""

from torchmatrix._vendors import cpu, cuda, rocm, rocm_wsl, xpu
from torchmatrix._vendors.model import Vendor

VENDORS: dict[str, Vendor] = {module.VENDOR.name: module.VENDOR for module in (cpu, cuda, rocm, rocm_wsl, xpu)}
