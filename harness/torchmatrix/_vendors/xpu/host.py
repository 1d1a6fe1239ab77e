"""Intel GPUs, found by the PCI ids behind their render nodes."""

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

_INTEL = "0x8086"
_MASK = "ZE_AFFINITY_MASK"
_FLEX = range(0x56C0, 0x56C3)
# The targets that torch's wheels are built for, with their ids from intel/compute-runtime.
_FAMILIES = (
    ("pvc", "Data Center GPU Max", (0x0B69, 0x0B6E, 0x0BD0, *range(0x0BD4, 0x0BDC))),
    ("dg2", "Data Center GPU Flex", _FLEX),
    ("dg2", "Arc A-series", (*range(0x4F80, 0x4F89), *range(0x5690, 0x56C0))),
    ("bmg", "Arc B-series", range(0xE202, 0xE224)),
    ("mtl-h", "Meteor Lake graphics", (0x7D55, 0x7DD5)),
    ("arl-h", "Arrow Lake graphics", (0x7D51, 0x7DD1)),
    ("lnl-m", "Lunar Lake graphics", (0x6420, 0x64A0, 0x64B0)),
    ("ptl", "Panther Lake graphics", range(0xB080, 0xB0B1)),
)


def _device_ids(machine: Machine) -> dict[str, int]:
    found = {}
    for node in machine.nodes("/dev/dri/renderD*"):
        folder = f"/sys/class/drm/{node.removeprefix('/dev/dri/')}/device"
        if machine.files.get(f"{folder}/vendor") == _INTEL:
            found[node] = int(machine.files.get(f"{folder}/device", "0"), 16)
    return found


def _gpus(machine: Machine) -> dict[str, Gpu]:
    ids = _device_ids(machine)
    known = {
        node: Gpu(f"Intel {name}", arch) for node in ids for arch, name, family in _FAMILIES if ids[node] in family
    }
    # Whoever sets a mask knows of a GPU that is newer than this table.
    return {node: known.get(node, Gpu("Intel GPU", "")) for node in ids} if _MASK in machine.variables else known


def find(machine: Machine, _wheel: Wheel) -> Hardware:
    gpus = list(_gpus(machine).values())
    if not gpus:
        if ids := _device_ids(machine):
            raise NoDeviceError(
                f"the Intel GPU 8086:{min(ids.values()):04x} is not one that torch is built for. "
                f"To try it all the same, set {_MASK}=0."
            )
        if machine.has_pci_gpu(_INTEL):
            raise NoDeviceError("an Intel GPU is present, but has no render node. Load the i915 or xe driver.")
        raise NoDeviceError("no Intel GPU was found.")
    env = caller_masks(machine, [_MASK, "ZE_FLAT_DEVICE_HIERARCHY"])
    driver = "datacenter" if any("Data Center" in gpu.name for gpu in gpus) else "client"
    return Hardware(gpus, "", env, {"XPU_DRIVER": driver})


def access(machine: Machine, _wheel: Wheel, _engine: EngineAbilities) -> Access:
    # Passing nodes leaves out by-path, which oneCCL opens.
    return Access(list(_gpus(machine)), {path: path for path in machine.paths("/dev/dri/by-path")})


VENDOR = Vendor(
    name="xpu",
    device="xpu",
    backend="xpu",
    find=find,
    access=access,
    mask_variables=[_MASK],
    slurm_mask=_MASK,
    apptainer_flags=["--bind", "/dev/dri"],  # Apptainer has no flag for Intel GPUs
    arch_variables=lambda archs: {"TORCH_XPU_ARCH_LIST": ",".join(archs)},
)
