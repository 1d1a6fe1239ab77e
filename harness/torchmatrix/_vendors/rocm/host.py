"""Finds AMD GPUs on Linux through the KFD topology, and passes them into containers."""

import re
from collections.abc import Sequence

from torchmatrix._vendors.model import (
    Access,
    EngineAbilities,
    Gpu,
    Hardware,
    Machine,
    NoDeviceError,
    Vendor,
    Wheel,
    caller_masks,
)
from torchmatrix._vendors.rocm.names import NAMES

_PCI_VENDOR = "0x1002"
_RUNTIME_MASK = "ROCR_VISIBLE_DEVICES"
# These index into what the runtime's mask leaves, so binding a worker through them stays inside it.
HIP_MASKS = ("HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")
_OVERRIDE = "HSA_OVERRIDE_GFX_VERSION"
# The gfx numbers that each build has kernels for.
_TARGETS = {
    "rocm7.2": "900 906 908 90a 942 950 1030 1100 1101 1102 1150 1151 1200 1201",
    "rocm10.0": "908 90a 942 950 1010 1011 1012 1030 1031 1032 1033 1034 1035 1036 1100 1101 1102 1103 "
    "1150 1151 1152 1153 1200 1201 1250",
}

_SURVEY = """
show_files sys/module/amdgpu/version sys/class/kfd/kfd/topology/nodes/*/properties
show_files sys/class/drm/renderD*/device/product_name
show_nodes dev/kfd dev/dri/renderD*
"""


def _gfx_name(target_version: int) -> str:
    """Turn the topology's number, such as 90010, into a name such as gfx90a."""
    major = target_version // 10000
    minor = target_version // 100 % 100
    stepping = target_version % 100
    return f"gfx{major}{minor:x}{stepping:x}"


def _gpus_by_node(machine: Machine) -> dict[str, Gpu]:
    """Return the GPUs by their render nodes, in the runtime's order."""
    gpus = {}
    for text in machine.read("/sys/class/kfd/kfd/topology/nodes/*/properties").values():
        properties = dict(re.findall(r"^(\w+) (\d+)$", text, re.MULTILINE))
        target_version = int(properties.get("gfx_target_version", 0))  # a CPU has 0
        node = f"renderD{properties.get('drm_render_minor')}"
        if target_version and machine.nodes(f"/dev/dri/{node}"):
            name = machine.files.get(f"/sys/class/drm/{node}/device/product_name") or "AMD GPU"
            gpus[f"/dev/dri/{node}"] = Gpu(name, _gfx_name(target_version))
    return gpus


def _has_kernels(wheel: Wheel, gpu: Gpu) -> bool:
    """Tell whether a wheel can run on a GPU. What is not known is taken to work."""
    if wheel.build not in _TARGETS or not gpu.arch:
        return True
    return gpu.arch.removeprefix("gfx") in _TARGETS[wheel.build].split()


def usable_hardware(machine: Machine, wheel: Wheel, gpus: Sequence[Gpu], driver: str) -> Hardware:
    """Keep the GPUs that the wheel has kernels for. Raise NoDeviceError if there is none."""
    env = caller_masks(machine, [_RUNTIME_MASK, *HIP_MASKS])
    # An empty override breaks device discovery, so it is left out.
    if override := machine.variables.get(_OVERRIDE):
        return Hardware(gpus, driver, {**env, _OVERRIDE: override})
    usable = {str(number): gpu for number, gpu in enumerate(gpus) if _has_kernels(wheel, gpu)}
    if not usable:
        raise NoDeviceError(
            f"torch {wheel.release} ({wheel.build}) has no kernels for {gpus[0].arch}. "
            f"Try another release, such as `rocm@2.15.0`, or set {_OVERRIDE} to a near target."
        )
    if len(usable) < len(gpus) and not env:  # often an integrated GPU, listed before the card
        env[_RUNTIME_MASK] = ",".join(usable)
    return Hardware(list(usable.values()), driver, env)


def find(machine: Machine, wheel: Wheel) -> Hardware:
    """Return the GPUs that the wheel can use. Raise NoDeviceError if there is none."""
    if machine.is_wsl:
        raise NoDeviceError("WSL2 has no /dev/kfd. Use the `rocm-wsl` stack.")
    gpus = list(_gpus_by_node(machine).values())
    if not gpus or not machine.nodes("/dev/kfd"):
        if machine.has_pci_gpu(_PCI_VENDOR):
            raise NoDeviceError("an AMD GPU is present, but /dev/kfd does not offer it. Load the amdgpu driver.")
        raise NoDeviceError("no AMD GPU was found.")
    driver = machine.files.get("/sys/module/amdgpu/version", "")
    return usable_hardware(machine, wheel, gpus, driver)


def access(machine: Machine, _wheel: Wheel, _engine: EngineAbilities) -> Access:
    """Pass every render node in, so that a mask means inside the container what it means outside."""
    return Access(["/dev/kfd", *_gpus_by_node(machine)])


def arch_variables(archs: Sequence[str]) -> dict[str, str]:
    # xformers compiles no kernel without HIP_ARCHITECTURES, and takes the CUDA branch if the CUDA list is not empty.
    return {"HIP_ARCHITECTURES": " ".join(archs), "PYTORCH_ROCM_ARCH": ";".join(archs), "TORCH_CUDA_ARCH_LIST": ""}


VENDOR = Vendor(
    name="rocm",
    device="cuda",
    backend="rocm",
    names=NAMES,
    find=find,
    access=access,
    survey=_SURVEY,
    guarded_nodes=["/dev/kfd"],
    mask_variables=HIP_MASKS,
    slurm_mask=_RUNTIME_MASK,
    compiler_variables=["ROCM_PATH"],
    apptainer_flags=["--rocm"],
    arch_variables=arch_variables,
)
