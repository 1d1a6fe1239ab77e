"""Finds AMD GPUs on Linux through the KFD topology, and passes them into containers."""

import re
from collections.abc import Mapping, Sequence

from packaging.version import Version

from torchmatrix._vendors.model import (
    GIB_FOR_A_STACK,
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
from torchmatrix._vendors.rocm.kernels import OVERRIDE, has_kernels, remedy
from torchmatrix._vendors.rocm.names import NAMES

_PCI_VENDOR = "0x1002"
_RUNTIME_MASK = "ROCR_VISIBLE_DEVICES"
# These index into what the runtime's mask leaves, so binding a worker through them stays inside it.
HIP_MASKS = ("HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")
_FIRST_ROCM_WITH_SDK_WHEELS = Version("7.14")
_GIB_WITH_SDK_WHEELS = 25  # about 7 to download, and 18 installed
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


def _with_kernels(stack: str, gpus: Sequence[Gpu], wheel: Wheel) -> list[Gpu]:
    """Keep the GPUs that the wheel has kernels for. Raise NoDeviceError if there is none."""
    usable = [gpu for gpu in gpus if has_kernels(wheel, gpu)]
    if not usable:
        gpu = min(gpus, key=_is_integrated)  # a card, if there is one
        raise NoDeviceError(
            f"torch {wheel.release} ({wheel.build}) has no kernels for {gpu.arch}. {remedy(stack, wheel, gpu)}"
        )
    return usable


def _note_hidden(stack: str, gpu: Gpu, wheel: Wheel, mask: str) -> str:
    if _is_integrated(gpu):
        return (
            f"{gpu.arch} gets no tests, since it is integrated. "
            f"The run sets {_RUNTIME_MASK}={mask}; set that variable yourself to choose other GPUs."
        )
    return f"{gpu.arch} gets no tests, since this torch has no kernels for it. {remedy(stack, wheel, gpu)}"


def usable_hardware(stack: str, machine: Machine, wheel: Wheel, gpus: Sequence[Gpu], driver: str) -> Hardware:
    """Choose the GPUs that get tests, and hide the others. Raise NoDeviceError if the wheel can use none."""
    masks = caller_masks(machine, [_RUNTIME_MASK, *HIP_MASKS])
    env = dict(masks)
    usable = _visible_gpus(gpus, masks)
    # An empty override breaks device discovery, so it is left out.
    if override := machine.variables.get(OVERRIDE):
        env[OVERRIDE] = override
    else:
        usable = _with_kernels(stack, usable, wheel)
    if masks:
        return Hardware(usable, driver, env)

    cards = [gpu for gpu in usable if not _is_integrated(gpu)]
    chosen = cards or usable
    hidden = [gpu for gpu in dict.fromkeys(gpus) if gpu not in chosen]
    if hidden:
        env[_RUNTIME_MASK] = ",".join(str(number) for number, gpu in enumerate(gpus) if gpu in chosen)
    notes = [_note_hidden(stack, gpu, wheel, env[_RUNTIME_MASK]) for gpu in hidden]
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
    return usable_hardware("rocm", machine, wheel, gpus, driver)


def access(machine: Machine, _wheel: Wheel, _engine: EngineAbilities) -> Access:
    """Pass every render node in, so that a mask means inside the container what it means outside."""
    return Access(["/dev/kfd", *_gpus_by_node(machine)])


def has_sdk_wheels(wheel: Wheel) -> bool:
    """Tell whether a build takes ROCm from AMD's own wheels, as newer ones do, instead of bundling a part of it."""
    version = re.match(r"rocm(\d+\.\d+)", wheel.build)
    return version is not None and Version(version[1]) >= _FIRST_ROCM_WITH_SDK_WHEELS


def disk_gib(wheel: Wheel) -> int:
    if has_sdk_wheels(wheel):
        return _GIB_WITH_SDK_WHEELS
    return GIB_FOR_A_STACK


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
    disk_gib=disk_gib,
    mask_variables=HIP_MASKS,
    slurm_mask=_RUNTIME_MASK,
    driver_variables=[OVERRIDE],
    compiler_variables=["ROCM_PATH"],
    # --rocm would put the host's libdrm and libnuma first, and they may need a newer glibc than the image has.
    apptainer_flags=["--bind", "/dev/kfd,/dev/dri"],
    arch_variables=arch_variables,
)
