"""Finds Intel GPUs by the PCI ids of their render nodes, and passes them into containers."""

from collections.abc import Container, Sequence
from dataclasses import dataclass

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
    caller_masks,
)
from torchmatrix._vendors.xpu.names import NAMES

_PCI_VENDOR = "0x8086"
_MASK = "ZE_AFFINITY_MASK"
# Whether the mask counts cards or tiles, and in which order.
_DRIVER_VARIABLES = ("ZE_FLAT_DEVICE_HIERARCHY", "ZE_ENABLE_PCI_ID_DEVICE_ORDER")
_INTEGRATED_ARCHS = ("mtl-h", "arl-h", "lnl-m", "ptl")
_ARCH_WITHOUT_FLOAT64 = "dg2"

_SURVEY = """
show_files sys/class/drm/renderD*/device/vendor sys/class/drm/renderD*/device/device
show_nodes dev/dri/renderD*
show_paths dev/dri/by-path
show_libraries libze_loader.so.1 libze_intel_gpu.so.1
"""


@dataclass(frozen=True)
class _Family:
    arch: str
    name: str
    device_ids: Container[int]


# The targets that torch's wheels are built for, with their ids from intel/compute-runtime.
_FAMILIES = (
    _Family("pvc", "Data Center GPU Max", (0x0B69, 0x0B6E, 0x0BD0, *range(0x0BD4, 0x0BDC))),
    _Family("dg2", "Data Center GPU Flex", range(0x56C0, 0x56C3)),
    _Family("dg2", "Arc A-series", (*range(0x4F80, 0x4F89), *range(0x5690, 0x56C0))),
    _Family("bmg", "Arc B-series", range(0xE202, 0xE224)),
    _Family("mtl-h", "Meteor Lake graphics", (0x7D55, 0x7DD5)),
    _Family("arl-h", "Arrow Lake graphics", (0x7D51, 0x7DD1)),
    _Family("lnl-m", "Lunar Lake graphics", (0x6420, 0x64A0, 0x64B0)),
    _Family("ptl", "Panther Lake graphics", range(0xB080, 0xB0B1)),
)


def _device_ids_by_node(machine: Machine) -> dict[str, int]:
    device_ids = {}
    for node in machine.nodes("/dev/dri/renderD*"):
        folder = f"/sys/class/drm/{node.removeprefix('/dev/dri/')}/device"
        if machine.files.get(f"{folder}/vendor") == _PCI_VENDOR:
            device_ids[node] = int(machine.files.get(f"{folder}/device", "0"), 16)
    return device_ids


def _known_gpu(device_id: int) -> Gpu | None:
    for family in _FAMILIES:
        if device_id in family.device_ids:
            return Gpu(f"Intel {family.name}", family.arch)
    return None


def _gpus_by_node(machine: Machine) -> dict[str, Gpu]:
    """Return the GPUs that torch will list. It leaves integrated ones out where there is a card."""
    gpus = {}
    for node, device_id in _device_ids_by_node(machine).items():
        if gpu := _known_gpu(device_id):
            gpus[node] = gpu
        elif _MASK in machine.variables:  # whoever sets a mask knows of a GPU that is newer than the table
            gpus[node] = Gpu("Intel GPU", "")
    if _MASK in machine.variables:
        return gpus
    cards = {node: gpu for node, gpu in gpus.items() if gpu.arch not in _INTEGRATED_ARCHS}
    return cards or gpus


def _reason_for_no_gpu(machine: Machine) -> str:
    if device_ids := _device_ids_by_node(machine):
        return (
            f"the Intel GPU 8086:{min(device_ids.values()):04x} is not one that torch is built for. "
            f"To try it all the same, set {_MASK}=0."
        )
    if machine.is_wsl:
        return "the xpu stack does not look for Intel GPUs under WSL2. Use native Linux."
    if machine.has_pci_gpu(_PCI_VENDOR):
        return "an Intel GPU is present, but has no render node. Load the i915 or xe driver."
    return "no Intel GPU was found."


def find(machine: Machine, _wheel: Wheel) -> Hardware:
    """Return the GPUs that torch is built for, and pick their driver. Raise NoDeviceError if there is none."""
    gpus = list(_gpus_by_node(machine).values())
    if not gpus:
        raise NoDeviceError(_reason_for_no_gpu(machine))
    env = caller_masks(machine, [_MASK]) | machine.given_variables(*_DRIVER_VARIABLES)
    driver_kind = "client"
    if any("Data Center" in gpu.name for gpu in gpus):
        driver_kind = "datacenter"
    notes = []
    if any(gpu.arch == _ARCH_WITHOUT_FLOAT64 for gpu in gpus):
        notes.append(
            "Arc A and Flex GPUs have no float64. The bundled suites skip those cases. "
            "Skip yours where `torch.xpu.get_device_properties().has_fp64` is false."
        )
    return Hardware(gpus, env=env, build_args={"XPU_DRIVER": driver_kind}, notes=notes)


def access(machine: Machine, _wheel: Wheel, _engine: EngineAbilities) -> Access:
    """Pass the render nodes in, and mount /dev/dri/by-path, which oneCCL opens."""
    mounts = [Mount(path, path) for path in machine.paths("/dev/dri/by-path")]
    return Access(list(_gpus_by_node(machine)), mounts)


def _arch_variables(archs: Sequence[str]) -> dict[str, str]:
    return {"TORCH_XPU_ARCH_LIST": ",".join(archs)}


VENDOR = Vendor(
    name="xpu",
    device="xpu",
    backend="xpu",
    names=NAMES,
    find=find,
    access=access,
    survey=_SURVEY,
    guarded_nodes=["/dev/dri/renderD*"],
    host_libraries={"libze_loader.so.1": "libze1", "libze_intel_gpu.so.1": "libze-intel-gpu1"},
    mask_variables=[_MASK],
    slurm_mask=_MASK,
    driver_variables=_DRIVER_VARIABLES,
    cluster_hardware=Hardware(
        build_args={"XPU_DRIVER": "datacenter"},
        notes=[
            "Unless `build-args` sets XPU_DRIVER, a cluster's image has Intel's data-center driver. Set it there, "
            "so that the machine which pushes the image builds the same one."
        ],
    ),
    apptainer_flags=["--bind", "/dev/dri"],  # Apptainer has no flag for Intel GPUs
    arch_variables=_arch_variables,
)
