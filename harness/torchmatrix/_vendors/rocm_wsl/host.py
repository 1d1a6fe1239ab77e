"""Finds AMD GPUs under WSL2, and passes them into containers through /dev/dxg and librocdxg."""

import re
from dataclasses import replace

from packaging.version import Version

from torchmatrix._vendors.model import (
    Access,
    EngineAbilities,
    Gpu,
    Hardware,
    Machine,
    Mount,
    NoDeviceError,
    Vendor,
    Wheel,
)
from torchmatrix._vendors.rocm import host as rocm
from torchmatrix._vendors.rocm.kernels import OVERRIDE
from torchmatrix._vendors.rocm_wsl.names import NAMES

_DXCORE = "/usr/lib/wsl/lib/libdxcore.so"
_ROCDXG = "/opt/rocm/lib/librocdxg.so"
_DEVICE_IDS = "/opt/rocm/share/rocdxg/dids.conf"
_GLIBC_FOR_ROCDXG_IN_WHEELS = Version("2.38")

_SURVEY = r"""
show_nodes dev/dxg
show_paths usr/lib/wsl/lib/libdxcore.so opt/rocm/lib/librocdxg.so opt/rocm/share/rocdxg/dids.conf
show_matches 'GLIBC_2\.[0-9]+' opt/rocm/lib/librocdxg.so
add_to_path /opt/rocm/bin
section rocminfo
[ -e dev/dxg ] && HSA_ENABLE_DXG_DETECTION=1 rocminfo 2>/dev/null | grep -E '^ *(Marketing )?Name:'
"""


def _oldest_glibc(machine: Machine, wheel: Wheel) -> Version | None:
    """Return the newest glibc that librocdxg has a symbol of. AMD builds it on a newer system than the rest."""
    if rocm.has_sdk_wheels(wheel):  # they bring their own librocdxg
        return _GLIBC_FOR_ROCDXG_IN_WHEELS
    versions = re.findall(r"GLIBC_(\d+\.\d+)", machine.files.get(_ROCDXG, ""))
    return max(map(Version, versions), default=None)


def _gpus(machine: Machine) -> list[Gpu]:
    """List the GPUs that rocminfo names. Where no tool answers, take /dev/dxg to be one."""
    rocminfo = "\n".join(machine.output("rocminfo"))
    agents = re.findall(r"Name:\s+(gfx\w+)\s+Marketing Name:[ \t]*(.*)", rocminfo)
    if agents:
        return [Gpu(name.strip(), arch) for arch, name in agents]
    # /dev/dxg does not name its vendor.
    if rocminfo or machine.output("nvidia-smi"):
        raise NoDeviceError("no AMD GPU was found. If there is one, install `rocminfo` and check that it lists it.")
    return [Gpu("GPU behind /dev/dxg", "")]


def find(machine: Machine, wheel: Wheel) -> Hardware:
    """Return the GPUs that the wheel can use. Raise NoDeviceError if there is none."""
    if not machine.is_wsl:
        raise NoDeviceError("this machine is not WSL2.")
    if not machine.nodes("/dev/dxg") or not machine.paths(_DXCORE):
        raise NoDeviceError("WSL2 offers no GPU here. Update the Windows graphics driver, and run `wsl --update`.")
    gpus = _gpus(machine)
    if not rocm.has_sdk_wheels(wheel) and not machine.paths(_ROCDXG):
        raise NoDeviceError(f"{_ROCDXG} is absent. Install rocdxg-roct from https://github.com/ROCm/librocdxg.")
    hardware = rocm.usable_hardware("rocm-wsl", machine, wheel, gpus, driver="")
    return replace(hardware, env={**hardware.env, "HSA_ENABLE_DXG_DETECTION": "1"})


def access(machine: Machine, wheel: Wheel, _engine: EngineAbilities) -> Access:
    """Pass /dev/dxg in, with the libraries that reach it."""
    mounts = [Mount(_DXCORE, "/usr/lib/libdxcore.so")]
    # The distribution's librocdxg crashes the runtime in wheels that bring their own.
    if not rocm.has_sdk_wheels(wheel):
        mounts.append(Mount(_ROCDXG, "/usr/lib/librocdxg.so"))
        if machine.paths(_DEVICE_IDS):
            mounts.append(Mount(_DEVICE_IDS, "/usr/share/rocdxg/dids.conf"))
    return Access(["/dev/dxg"], mounts)


VENDOR = Vendor(
    name="rocm-wsl",
    device="cuda",
    backend="rocm",
    compiler_variables=["ROCM_PATH"],
    names=NAMES,
    find=find,
    access=access,
    survey=_SURVEY,
    system="wsl2",
    host_libraries=rocm.HOST_LIBRARIES,
    oldest_glibc=_oldest_glibc,
    disk_gib=rocm.disk_gib,
    mask_variables=rocm.HIP_MASKS,
    driver_variables=[OVERRIDE],
    arch_variables=rocm.arch_variables,
)
