"""AMD GPUs on Linux, found through the KFD topology."""

import re
from collections.abc import Sequence

from torchmatrix._vendors.machine import Machine
from torchmatrix._vendors.model import (
    Access,
    EngineAbilities,
    Gpu,
    Hardware,
    NoDeviceError,
    Vendor,
    Wheel,
    caller_masks,
)

_RUNTIME_MASK = "ROCR_VISIBLE_DEVICES"
# These index into what the runtime's mask leaves, so binding a worker through them stays inside it.
HIP_MASKS = ("HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")
_OVERRIDE = "HSA_OVERRIDE_GFX_VERSION"
# A build that is not listed is not checked.
_TARGETS = {
    "rocm7.2": "900 906 908 90a 942 950 1030 1100 1101 1102 1150 1151 1200 1201",
    "rocm10.0": "908 90a 942 950 1010 1011 1012 1030 1031 1032 1033 1034 1035 1036 1100 1101 1102 1103 "
    "1150 1151 1152 1153 1200 1201 1250",
}


def gfx_name(version: int) -> str:
    return f"gfx{version // 10000}{version // 100 % 100:x}{version % 100:x}"


def _gpus(machine: Machine) -> dict[str, Gpu]:
    """By render node, in the runtime's order."""
    found = {}
    for text in machine.read("/sys/class/kfd/kfd/topology/nodes/*/properties").values():
        fields = {key: int(value) for key, value in re.findall(r"^(\w+) (\d+)$", text, re.MULTILINE)}
        node = f"renderD{fields.get('drm_render_minor')}"
        if fields.get("gfx_target_version") and machine.nodes(f"/dev/dri/{node}"):
            name = machine.files.get(f"/sys/class/drm/{node}/device/product_name") or "AMD GPU"
            found[f"/dev/dri/{node}"] = Gpu(name, gfx_name(fields["gfx_target_version"]))
    return found


def usable_hardware(machine: Machine, wheel: Wheel, gpus: Sequence[Gpu], driver: str) -> Hardware:
    env = caller_masks(machine, [_RUNTIME_MASK, *HIP_MASKS])
    # An empty override breaks device discovery, so it is left out.
    if override := machine.variables.get(_OVERRIDE):
        return Hardware(gpus, driver, {**env, _OVERRIDE: override})
    targets = _TARGETS.get(wheel.build, "").split()
    usable = [index for index, gpu in enumerate(gpus) if not (targets and gpu.arch) or gpu.arch[3:] in targets]
    if not usable:
        raise NoDeviceError(
            f"torch {wheel.release} ({wheel.build}) has no kernels for {gpus[0].arch}. "
            f"Try another release, such as `rocm@2.15.0`, or set {_OVERRIDE} to a near target."
        )
    if len(usable) < len(gpus) and not env:  # often an integrated GPU, listed before the card
        env = {_RUNTIME_MASK: ",".join(map(str, usable))}
    return Hardware([gpus[index] for index in usable], driver, env)


def find(machine: Machine, wheel: Wheel) -> Hardware:
    if machine.is_wsl:
        raise NoDeviceError("WSL2 has no /dev/kfd. Use the `rocm-wsl` stack.")
    gpus = _gpus(machine)
    if not gpus or not machine.nodes("/dev/kfd"):
        if machine.has_pci_gpu("0x1002"):
            raise NoDeviceError("an AMD GPU is present, but /dev/kfd does not offer it. Load the amdgpu driver.")
        raise NoDeviceError("no AMD GPU was found.")
    return usable_hardware(machine, wheel, list(gpus.values()), machine.files.get("/sys/module/amdgpu/version", ""))


def access(machine: Machine, _wheel: Wheel, _engine: EngineAbilities) -> Access:
    # Every render node, so that a mask means inside the container what it means outside.
    return Access(["/dev/kfd", *_gpus(machine)])


def arch_variables(archs: Sequence[str]) -> dict[str, str]:
    # xformers compiles no kernel without HIP_ARCHITECTURES, and takes the CUDA branch if the CUDA list is not empty.
    return {"HIP_ARCHITECTURES": " ".join(archs), "PYTORCH_ROCM_ARCH": ";".join(archs), "TORCH_CUDA_ARCH_LIST": ""}


VENDOR = Vendor(
    name="rocm",
    device="cuda",
    backend="rocm",
    find=find,
    access=access,
    mask_variables=HIP_MASKS,
    slurm_mask=_RUNTIME_MASK,
    apptainer_flags=["--rocm"],
    arch_variables=arch_variables,
)
