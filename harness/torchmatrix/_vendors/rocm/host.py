"""Finds AMD GPUs on Linux through the KFD topology, and passes them into containers."""

import re
from collections.abc import Mapping, Sequence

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
OVERRIDE = "HSA_OVERRIDE_GFX_VERSION"
# The gfx numbers that each build has kernels for.
_TARGETS = {
    "rocm7.2": "900 906 908 90a 942 950 1030 1100 1101 1102 1150 1151 1200 1201",
    "rocm10.0": "908 90a 942 950 1010 1011 1012 1030 1031 1032 1033 1034 1035 1036 1100 1101 1102 1103 "
    "1150 1151 1152 1153 1200 1201 1250",
}
# The APUs in LLVM's table of processors. The topology does not tell them from cards.
_INTEGRATED = "902 909 90c 1013 1033 1035 1036 1103 1150 1151 1152 1153"

# With no libnuma under this very name, some wheels hang on import.
HOST_LIBRARIES = {"libatomic.so.1": "libatomic1", "libnuma.so": "libnuma-dev"}

_SURVEY = """
show_files sys/module/amdgpu/version sys/class/kfd/kfd/topology/nodes/*/properties
show_files sys/class/drm/renderD*/device/product_name
show_nodes dev/kfd dev/dri/renderD*
show_libraries libatomic.so.1 libnuma.so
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


def _is_integrated(gpu: Gpu) -> bool:
    return gpu.arch.removeprefix("gfx") in _INTEGRATED.split()


def _visible_gpus(gpus: Sequence[Gpu], masks: Mapping[str, str]) -> list[Gpu]:
    """Apply the caller's masks as the runtime does. One that names UUIDs, or no GPU, is taken to leave them all."""
    hip_mask = masks.get(HIP_MASKS[0]) or masks.get(HIP_MASKS[1], "")
    visible = list(gpus)
    for mask in (masks.get(_RUNTIME_MASK, ""), hip_mask):
        by_number = {str(number): gpu for number, gpu in enumerate(visible)}
        entries = [entry.strip() for entry in mask.split(",")]
        if all(entry in by_number for entry in entries):
            visible = [by_number[entry] for entry in entries]
    return visible


def _with_kernels(gpus: Sequence[Gpu], wheel: Wheel) -> list[Gpu]:
    """Keep the GPUs that the wheel has kernels for. Raise NoDeviceError if there is none."""
    usable = [gpu for gpu in gpus if _has_kernels(wheel, gpu)]
    if not usable:
        raise NoDeviceError(
            f"torch {wheel.release} ({wheel.build}) has no kernels for {gpus[0].arch}. "
            f"Try another release, such as `rocm@2.15.0`, or set {OVERRIDE} to a near target."
        )
    return usable


def usable_hardware(machine: Machine, wheel: Wheel, gpus: Sequence[Gpu], driver: str) -> Hardware:
    """Choose the GPUs that get tests, and hide the others. Raise NoDeviceError if the wheel can use none."""
    masks = caller_masks(machine, [_RUNTIME_MASK, *HIP_MASKS])
    env = dict(masks)
    usable = _visible_gpus(gpus, masks)
    # An empty override breaks device discovery, so it is left out.
    if override := machine.variables.get(OVERRIDE):
        env[OVERRIDE] = override
    else:
        usable = _with_kernels(usable, wheel)
    if masks:
        return Hardware(usable, driver, env)

    cards = [gpu for gpu in usable if not _is_integrated(gpu)]
    chosen = cards or usable
    hidden_archs = [gpu.arch for gpu in gpus if gpu not in chosen]
    notes = []
    if hidden_archs:
        env[_RUNTIME_MASK] = ",".join(str(number) for number, gpu in enumerate(gpus) if gpu in chosen)
        notes.append(
            f"{', '.join(hidden_archs)} gets no tests, since it is integrated or this torch has no kernels for it. "
            f"To choose otherwise than {_RUNTIME_MASK}={env[_RUNTIME_MASK]}, set that variable."
        )
    return Hardware(chosen, driver, env, notes=notes)


def _reason_for_no_gpu(machine: Machine) -> str:
    if not machine.has_pci_gpu(_PCI_VENDOR):
        return "no AMD GPU was found."
    if not machine.nodes("/dev/kfd"):
        return "an AMD GPU is present, but there is no /dev/kfd. Load the amdgpu driver."
    return (
        "an AMD GPU is present, but /dev/kfd offers none to this process. In a container or a batch job, ask for "
        "its node in /dev/dri too. Elsewhere, `dmesg | grep kfd` says why the driver left it out."
    )


def find(machine: Machine, wheel: Wheel) -> Hardware:
    """Return the GPUs that the wheel can use. Raise NoDeviceError if there is none."""
    if machine.is_wsl:
        raise NoDeviceError("WSL2 has no /dev/kfd. Use the `rocm-wsl` stack.")
    gpus = list(_gpus_by_node(machine).values())
    if not gpus or not machine.nodes("/dev/kfd"):
        raise NoDeviceError(_reason_for_no_gpu(machine))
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
    guarded_nodes=["/dev/kfd", "/dev/dri/renderD*"],
    host_libraries=HOST_LIBRARIES,
    mask_variables=HIP_MASKS,
    slurm_mask=_RUNTIME_MASK,
    driver_variables=[OVERRIDE],
    compiler_variables=["ROCM_PATH"],
    # --rocm would put the host's libdrm and libnuma first, and they may need a newer glibc than the image has.
    apptainer_flags=["--bind", "/dev/kfd,/dev/dri"],
    arch_variables=arch_variables,
)
