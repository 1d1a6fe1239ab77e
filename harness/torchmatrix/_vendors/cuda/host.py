"""NVIDIA GPUs, on Linux and on WSL2."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from packaging.version import Version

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

_MASK = "CUDA_VISIBLE_DEVICES"
_MOUNTED_DRIVER = "/usr/local/nvidia"
_OLDEST_DRIVER = {"12": "525.60.13", "13": "580"}
_OLDER_BUILD_HINT = "pick a build that has it, such as `cuda@2.11.0+cu126`"


def _gpus(machine: Machine) -> tuple[dict[str, Gpu], str]:
    """The GPUs by UUID, and the driver's version."""
    rows = [[cell.strip() for cell in line.rsplit(",", 3)] for line in machine.output("nvidia-smi")]
    if rows := [row for row in rows if len(row) == 4]:
        return {uuid: Gpu(name, _arch(capability)) for name, capability, _, uuid in rows}, rows[0][2]
    gpus = {}
    for path, text in machine.read("/proc/driver/nvidia/gpus/*/information").items():
        fields = dict(re.findall(r"^([^:]+):\s*(.*)$", text, re.MULTILINE))
        gpus[fields.get("GPU UUID", path)] = Gpu(fields.get("Model", "NVIDIA GPU"), "")
    gpus = gpus or {node: Gpu("NVIDIA GPU", "") for node in machine.nodes("/dev/nvidia[0-9]*")}
    versions = (machine.files.get(path, "") for path in ("/sys/module/nvidia/version", "/proc/driver/nvidia/version"))
    driver = re.search(r"\b\d{3}\.\d+(\.\d+)?", " ".join(versions))
    return gpus, driver[0] if driver else ""


def _arch(capability: str) -> str:
    return f"sm_{capability.replace('.', '')}" if re.fullmatch(r"\d+\.\d", capability) else ""


def _supports(wheel: Wheel, gpu: Gpu) -> bool:
    if not gpu.arch or not wheel.build:
        return True
    capability = int(gpu.arch.removeprefix("sm_"))
    if wheel.build == "cu126":
        return 50 <= capability < 100
    if wheel.build == "cu128":
        return capability >= (75 if Version(wheel.release).release >= (2, 11) else 70)
    return capability >= 75 if wheel.build.startswith("cu13") else True


def find(machine: Machine, wheel: Wheel) -> Hardware:
    gpus, driver = _gpus(machine)
    if not gpus:
        if machine.has_pci_gpu("0x10de"):
            raise NoDeviceError("an NVIDIA GPU is present, but its driver is not loaded. Get `nvidia-smi` to work.")
        raise NoDeviceError("no NVIDIA GPU was found.")
    masks = caller_masks(machine, [_MASK])
    oldest = _OLDEST_DRIVER.get(wheel.build[2:4])
    if oldest and re.fullmatch(r"[\d.]+", driver) and Version(driver) < Version(oldest):
        raise NoDeviceError(
            f"driver {driver} is too old for torch {wheel.release} ({wheel.build}), which needs {oldest}. "
            "Update the driver, or pick a CUDA 12 build, such as `cuda@2.11.0+cu128`."
        )
    # Numbers in a mask follow CUDA's order of the GPUs, which nvidia-smi does not show, so only UUIDs narrow the list.
    entries = tuple(entry.strip() for entry in masks.get(_MASK, "").split(","))
    visible = {uuid: gpu for uuid, gpu in gpus.items() if uuid.startswith(entries)} or gpus
    usable = {uuid: gpu for uuid, gpu in visible.items() if _supports(wheel, gpu)}
    if not usable:
        gpu = next(iter(visible.values()))
        hint = _OLDER_BUILD_HINT if wheel.build != "cu126" else "pick a newer build, such as the default `cuda`"
        raise NoDeviceError(
            f"torch {wheel.release} ({wheel.build}) has no kernels for the {gpu.name} ({gpu.arch}): {hint}."
        )
    if len(usable) < len(gpus) and not masks:
        masks = {_MASK: ",".join(usable)}
    order = {name: machine.variables[name] for name in ["CUDA_DEVICE_ORDER"] if name in machine.variables}
    return Hardware(list(usable.values()), driver, {**masks, **order})


def access(machine: Machine, _wheel: Wheel, engine: EngineAbilities) -> Access:
    if engine.driver_folder:
        return _plain_nodes(machine, {engine.driver_folder: _MOUNTED_DRIVER})
    # Podman accepts a toolkit request and silently drops it.
    if not engine.podman and (engine.nvidia_runtime or machine.paths("*/nvidia-container-runtime-hook")):
        return Access(gpu_request=True, env={"NVIDIA_DRIVER_CAPABILITIES": "compute,utility"})
    if engine.cdi and machine.output("cdi"):
        return Access(cdi_devices=["nvidia.com/gpu=all"])
    if machine.paths("/usr/lib/wsl/lib/libcuda.so.1"):
        return Access(["/dev/dxg"], {"/usr/lib/wsl": "/usr/lib/wsl"}, {"LD_LIBRARY_PATH": "/usr/lib/wsl/lib"})
    if folders := machine.paths("*/nvidia/lib64/libcuda.so.1"):
        return _plain_nodes(machine, {str(PurePosixPath(folders[0]).parents[1]): _MOUNTED_DRIVER})
    if libraries := machine.paths("/usr/lib*/libcuda.so.1"):
        beside = machine.paths(f"{PurePosixPath(libraries[0]).parent}/lib*")
        return _plain_nodes(machine, {path: f"{_MOUNTED_DRIVER}/lib64/{PurePosixPath(path).name}" for path in beside})
    raise NoDeviceError(
        "the engine cannot pass an NVIDIA GPU into a container. Install the NVIDIA Container Toolkit, "
        "set `nvidia-driver-dir`, or use `--runtime venv`."
    )


def _plain_nodes(machine: Machine, mounts: dict[str, str]) -> Access:
    if not machine.nodes("/dev/nvidia-uvm"):
        raise NoDeviceError(
            "/dev/nvidia-uvm is absent, and a container cannot create it. Run `nvidia-modprobe -u -c 0`."
        )
    return Access(machine.nodes("/dev/nvidia*"), mounts, {"LD_LIBRARY_PATH": f"{_MOUNTED_DRIVER}/lib64"})


def _arch_variables(archs: Sequence[str]) -> dict[str, str]:
    dotted = [re.sub(r"^sm_(\d+)(\d)", r"\1.\2", arch) for arch in archs]
    return {"TORCH_CUDA_ARCH_LIST": ";".join(dotted), "FORCE_CUDA": "1"}


VENDOR = Vendor(
    name="cuda",
    device="cuda",
    backend="cuda",
    find=find,
    access=access,
    mask_variables=[_MASK],
    slurm_mask=_MASK,
    apptainer_flags=["--nv"],
    arch_variables=_arch_variables,
    forks=True,
)
