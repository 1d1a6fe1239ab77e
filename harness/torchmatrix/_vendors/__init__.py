"""How each kind of device is found, passed into a container and selected. A vendor returns plain data."""

from torchmatrix._vendors.cpu import host as cpu
from torchmatrix._vendors.cuda import host as cuda
from torchmatrix._vendors.model import Vendor
from torchmatrix._vendors.rocm import host as rocm
from torchmatrix._vendors.rocm_wsl import host as rocm_wsl
from torchmatrix._vendors.xpu import host as xpu

VENDORS: dict[str, Vendor] = {module.VENDOR.name: module.VENDOR for module in (cpu, cuda, rocm, rocm_wsl, xpu)}
