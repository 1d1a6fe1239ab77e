"""Everything that is particular to one kind of device. Each subfolder is a vendor, and no list names them.

A vendor's folder has these modules:

- `host.py` defines `VENDOR`. It surveys a machine, finds the devices and grants access to them.
- `names.py` holds its build tags, package names, device words and paste labels.
- `device.py` is copied into the job, and the host never imports it.
- `targets.toml` lists the GPUs that `--as` can stand in for.
"""

import importlib
import re
from pathlib import Path

from torchmatrix._vendors.model import Vendor

_COMMON_TRITON = "(?:pytorch-)?triton(?:-windows|-nightly)?"
COMMON_PARTS_OF_TORCH = ("torch", "(pytorch-)?triton(-.*)?", "xformers", "mslk")


def _discover() -> dict[str, Vendor]:
    vendors = {}
    for path in sorted(Path(__file__).parent.glob("*/host.py")):
        vendor = importlib.import_module(f"{__name__}.{path.parent.name}.host").VENDOR
        vendors[vendor.name] = vendor
    return vendors


VENDORS = _discover()
CPU = VENDORS["cpu"]


def gpu_words() -> list[str]:
    """List the words that name a GPU in a test's id or in a message, in lower case."""
    words: list[str] = []
    for vendor in VENDORS.values():
        if vendor is not CPU:
            words.extend(vendor.names.device_words)
    return list(dict.fromkeys(words))


def device_words() -> list[str]:
    """List the words that name any device in a test's id or in a message, in lower case."""
    return [*gpu_words(), *CPU.names.device_words]


def compiler_variables() -> list[str]:
    """List the host variables through which the vendors' compilers are found."""
    names: list[str] = []
    for vendor in VENDORS.values():
        names.extend(vendor.compiler_variables)
    return list(dict.fromkeys(names))


def caller_variables() -> list[str]:
    """List the variables through which a user chooses among GPUs, or changes how a driver sees them."""
    names: list[str] = []
    for vendor in VENDORS.values():
        names.extend([*vendor.mask_variables, vendor.slurm_mask, *vendor.driver_variables])
    return [name for name in dict.fromkeys(names) if name]


def triton_pattern() -> str:
    """Return a regular expression that fully matches each package that installs the `triton` module."""
    packages = [_COMMON_TRITON]
    for vendor in VENDORS.values():
        packages.extend(vendor.names.triton_packages)
    return f"(?:{'|'.join(packages)})"


def is_triton(package_name: str) -> bool:
    """Tell whether a package installs the `triton` module. The name must be canonical."""
    return re.fullmatch(triton_pattern(), package_name) is not None


def is_part_of_torch(package_name: str) -> bool:
    """Tell whether a package is built together with torch, so that a project must take it as the stack has it."""
    patterns = list(COMMON_PARTS_OF_TORCH)
    for vendor in VENDORS.values():
        patterns.extend(vendor.names.torch_libraries)
    return is_triton(package_name) or re.fullmatch("|".join(patterns), package_name) is not None


def failure_advice() -> list[tuple[str, str]]:
    """List the vendors' well-known test failures, each as a regular expression and what to do about it."""
    advice: list[tuple[str, str]] = []
    for vendor in VENDORS.values():
        advice.extend(vendor.names.failure_advice.items())
    return advice


def vendor_of_build(build: str) -> Vendor | None:
    """Return the vendor that an index folder or a local version tag stands for, if it names one."""
    for vendor in VENDORS.values():
        if vendor.names.build_prefix and re.match(vendor.names.build_prefix, build):
            return vendor
    return None


def vendor_on_pypi() -> Vendor:
    """Return the vendor for which PyPI's torch is built on Linux."""
    return next(vendor for vendor in VENDORS.values() if vendor.names.is_on_pypi)


def vendor_for(flavour: str, system: str | None = None) -> Vendor:
    """Return the vendor that runs a flavour of torch, preferring one that is made for this operating system."""
    by_system = {vendor.system: vendor for vendor in VENDORS.values() if vendor.flavour == flavour}
    return by_system.get(system or "linux") or by_system["linux"]
