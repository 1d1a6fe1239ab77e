"""AMD GPUs under WSL2, reached through /dev/dxg and librocdxg."""

import re
from dataclasses import replace

from packaging.version import Version

from torchmatrix._vendors.machine import Machine
from torchmatrix._vendors.model import Access, EngineAbilities, Gpu, Hardware, NoDeviceError, Vendor, Wheel
from torchmatrix._vendors.rocm import host as rocm

_DXCORE = "/usr/lib/wsl/lib/libdxcore.so"
_ROCDXG = "/opt/rocm/lib/librocdxg.so"
_DEVICE_IDS = "/opt/rocm/share/rocdxg/dids.conf"


def _wheel_has_rocdxg(wheel: Wheel) -> bool:
    version = re.fullmatch(r"rocm(\d+\.\d+).*", wheel.build)
    return version is not None and Version(version[1]) >= Version("10")


def find(machine: Machine, wheel: Wheel) -> Hardware:
    if not machine.is_wsl:
        raise NoDeviceError("this machine is not WSL2.")
    if not machine.nodes("/dev/dxg") or not machine.paths(_DXCORE):
        raise NoDeviceError("WSL2 offers no GPU here. Update the Windows graphics driver, and run `wsl --update`.")
    agents = re.findall(r"Name:\s+(gfx\w+)\s+Marketing Name:[ \t]*(.*)", "\n".join(machine.output("rocminfo")))
    gpus = [Gpu(name.strip(), arch) for arch, name in agents]
    # /dev/dxg does not name its vendor.
    if not gpus and (machine.output("rocminfo") or machine.output("nvidia-smi")):
        raise NoDeviceError("no AMD GPU was found. If there is one, install `rocminfo` and check that it lists it.")
    if not _wheel_has_rocdxg(wheel) and not machine.paths(_ROCDXG):
        raise NoDeviceError(f"{_ROCDXG} is absent. Install rocdxg-roct from https://github.com/ROCm/librocdxg.")
    hardware = rocm.usable_hardware(machine, wheel, gpus or [Gpu("GPU behind /dev/dxg", "")], "")
    return replace(hardware, env={**hardware.env, "HSA_ENABLE_DXG_DETECTION": "1"})


def access(machine: Machine, wheel: Wheel, _engine: EngineAbilities) -> Access:
    mounts = {_DXCORE: "/usr/lib/libdxcore.so"}
    # The distribution's librocdxg crashes the runtime in wheels that bring their own.
    if not _wheel_has_rocdxg(wheel):
        mounts[_ROCDXG] = "/usr/lib/librocdxg.so"
        mounts.update(dict.fromkeys(machine.paths(_DEVICE_IDS), "/usr/share/rocdxg/dids.conf"))
    return Access(["/dev/dxg"], mounts)


VENDOR = Vendor(
    name="rocm-wsl",
    device="cuda",
    backend="rocm",
    find=find,
    access=access,
    mask_variables=rocm.HIP_MASKS,
    arch_variables=rocm.arch_variables,
)
