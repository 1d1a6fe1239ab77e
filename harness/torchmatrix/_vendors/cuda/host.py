"""Finds NVIDIA GPUs, on Linux and on WSL2, and passes them into containers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from packaging.version import Version

from torchmatrix._vendors.cuda.names import NAMES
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

_PCI_VENDOR = "0x10de"
_MASK = "CUDA_VISIBLE_DEVICES"
_ORDER = "CUDA_DEVICE_ORDER"
_RUNTIME = "nvidia"
_CDI_KIND = "nvidia.com/gpu"
_CDI_DEVICE = f"{_CDI_KIND}=all"
_NAME_FOR_LINKER = "libcuda.so"  # the Triton of torch 2.9 and older links with -lcuda
_MOUNTED_DRIVER = "/usr/local/nvidia"
_OLDEST_DRIVER = {"cu12": "525.60.13", "cu13": "580"}
_WHEEL_FOR_OLD_GPUS = Wheel("cu126", "2.11.0")
_WHEEL_FOR_NEW_GPUS = Wheel("cu132", "2.15.0")
_UNNAMED_GPU = "NVIDIA GPU"

_SURVEY = r"""
show_files sys/module/nvidia/version proc/driver/nvidia/version proc/driver/nvidia/gpus/*/information
show_nodes dev/nvidia[0-9]* dev/nvidiactl dev/nvidia-uvm dev/nvidia-uvm-tools dev/dxg
show_paths usr/bin/nvidia-container-runtime-hook usr/local/bin/nvidia-container-runtime-hook \
  usr/local/nvidia/lib64/libcuda.so.1 home/kubernetes/bin/nvidia/lib64/libcuda.so.1 usr/lib/wsl/lib/libcuda.so.1 \
  usr/local/nvidia/lib64/libcuda.so home/kubernetes/bin/nvidia/lib64/libcuda.so
show_libraries libcuda.so.1 libnvidia-ml.so.1 libnvidia-ptxjitcompiler.so.1 libnvidia-nvvm.so.4 'libnvidia-gpucomp.so.*'
show_matches '[a-z0-9.-]*nvidia\.com/gpu' etc/cdi/* var/run/cdi/*
add_to_path /usr/local/nvidia/bin
add_to_path /usr/lib/wsl/lib
show_output nvidia-smi --query-gpu=name,compute_cap,driver_version,uuid --format=csv,noheader
"""


@dataclass(frozen=True)
class _Inventory:
    gpus: dict[str, Gpu]  # by UUID, where that is known
    driver: str


def _ask_nvidia_smi(machine: Machine) -> _Inventory:
    gpus = {}
    driver = ""
    for line in machine.output("nvidia-smi"):
        cells = [cell.strip() for cell in line.rsplit(",", 3)]
        if len(cells) == 4:
            name, capability, driver, uuid = cells
            gpus[uuid] = Gpu(name, _arch(capability))
    return _Inventory(gpus, driver)


def _ask_kernel(machine: Machine) -> _Inventory:
    """List the GPUs from the driver's files, which do not tell their architectures."""
    gpus = {}
    for path, text in machine.read("/proc/driver/nvidia/gpus/*/information").items():
        fields = dict(re.findall(r"^([^:]+):\s*(.*)$", text, re.MULTILINE))
        gpus[fields.get("GPU UUID", path)] = Gpu(fields.get("Model", _UNNAMED_GPU), "")
    if not gpus:
        gpus = dict.fromkeys(machine.nodes("/dev/nvidia[0-9]*"), Gpu(_UNNAMED_GPU, ""))
    for path in ("/sys/module/nvidia/version", "/proc/driver/nvidia/version"):
        if driver := re.search(r"\b\d{3}\.\d+(\.\d+)?", machine.files.get(path, "")):
            return _Inventory(gpus, driver[0])
    return _Inventory(gpus, "")


def _arch(capability: str) -> str:
    if not re.fullmatch(r"\d+\.\d", capability):
        return ""
    return f"sm_{capability.replace('.', '')}"


def _has_kernels(wheel: Wheel, gpu: Gpu) -> bool:
    """Tell whether a wheel can run on a GPU. What is not known is taken to work."""
    if not gpu.arch:
        return True
    capability = int(gpu.arch.removeprefix("sm_"))
    if wheel.build == "cu126":
        return 50 <= capability < 100
    if wheel.build == "cu128" and Version(wheel.release).release < (2, 11):
        return capability >= 70
    if wheel.build == "cu128" or wheel.build.startswith("cu13"):
        return capability >= 75
    return True


def _check_driver(driver: str, wheel: Wheel) -> None:
    oldest = _OLDEST_DRIVER.get(wheel.build[:4])
    if not oldest or not re.fullmatch(r"[\d.]+", driver) or Version(driver) >= Version(oldest):
        return
    remedy = "Update the driver"
    if Version(driver) >= Version(_OLDEST_DRIVER["cu12"]):
        remedy += ", or pick a CUDA 12 build, such as `cuda@2.11.0+cu128`"
    raise NoDeviceError(
        f"driver {driver} is too old for torch {wheel.release} ({wheel.build}), which needs {oldest}. {remedy}."
    )


def _visible_gpus(gpus: dict[str, Gpu], mask: str) -> dict[str, Gpu]:
    # Numbers in a mask follow CUDA's order of the GPUs, which nvidia-smi does not show, so only UUIDs narrow the list.
    entries = tuple(entry.strip() for entry in mask.split(","))
    named_gpus = {uuid: gpu for uuid, gpu in gpus.items() if uuid.startswith(entries)}
    return named_gpus or gpus


def _usable_gpus(gpus: dict[str, Gpu], wheel: Wheel) -> dict[str, Gpu]:
    """Keep the GPUs that the wheel has kernels for. Raise NoDeviceError if there is none."""
    usable = {uuid: gpu for uuid, gpu in gpus.items() if _has_kernels(wheel, gpu)}
    if usable:
        return usable
    gpu = next(iter(gpus.values()))
    hint = "give the stack an `image` whose torch has them"
    if _has_kernels(_WHEEL_FOR_OLD_GPUS, gpu):
        hint = "pick a build that has them, such as `cuda@2.11.0+cu126`"
    elif _has_kernels(_WHEEL_FOR_NEW_GPUS, gpu):
        hint = "pick a newer build, such as the default `cuda`"
    raise NoDeviceError(
        f"torch {wheel.release} ({wheel.build}) has no kernels for the {gpu.name} ({gpu.arch}): {hint}."
    )


def find(machine: Machine, wheel: Wheel) -> Hardware:
    """Return the GPUs that the wheel can use. Raise NoDeviceError if there is none."""
    if "version mismatch" in "".join(machine.output("nvidia-smi")):
        raise NoDeviceError("NVIDIA's libraries were updated, and the old kernel module is still loaded. Reboot.")
    inventory = _ask_nvidia_smi(machine)
    if not inventory.gpus:
        inventory = _ask_kernel(machine)
    if not inventory.gpus:
        if machine.has_pci_gpu(_PCI_VENDOR):
            raise NoDeviceError("an NVIDIA GPU is present, but its driver is not loaded. Get `nvidia-smi` to work.")
        raise NoDeviceError("no NVIDIA GPU was found.")
    env = caller_masks(machine, [_MASK])
    _check_driver(inventory.driver, wheel)
    visible = _visible_gpus(inventory.gpus, env.get(_MASK, ""))
    usable = _usable_gpus(visible, wheel)
    notes = []
    if len(usable) < len(inventory.gpus) and _MASK not in env:
        env[_MASK] = ",".join(usable)
        notes.append(f"A GPU for which this torch has no kernels is hidden, with {_MASK}={env[_MASK]}.")
    env.update(machine.given_variables(_ORDER))
    return Hardware(list(usable.values()), inventory.driver, env, notes=notes)


def access(machine: Machine, _wheel: Wheel, engine: EngineAbilities) -> Access:
    """Pass the GPUs in by the first way that the engine and the machine allow."""
    if engine.driver_folder:
        return _plain_nodes(machine, [Mount(engine.driver_folder, _MOUNTED_DRIVER)])
    if _CDI_DEVICE in engine.cdi_devices:
        return Access(cdi_devices=[_CDI_DEVICE])
    has_toolkit = _RUNTIME in engine.runtimes or machine.paths("*/nvidia-container-runtime-hook")
    if has_toolkit and not engine.podman:  # Podman accepts a toolkit request and silently drops it
        # systemd does not know of the nodes that the hook adds, and takes them away when it reloads.
        nodes = machine.nodes("/dev/nvidia*")
        return Access(nodes, env={"NVIDIA_DRIVER_CAPABILITIES": "compute,utility"}, gpu_request=True)
    if engine.cdi and _has_cdi_spec(machine):
        return Access(cdi_devices=[_CDI_DEVICE])
    if machine.paths("/usr/lib/wsl/lib/libcuda.so.1"):
        return Access(["/dev/dxg"], [Mount("/usr/lib/wsl", "/usr/lib/wsl")], {"LD_LIBRARY_PATH": "/usr/lib/wsl/lib"})
    if mounts := _driver_folder_mounts(machine) or _library_mounts(machine):
        return _plain_nodes(machine, mounts)
    raise NoDeviceError(
        "the engine cannot pass an NVIDIA GPU into a container. Install the NVIDIA Container Toolkit, "
        "set `nvidia-driver-dir`, or use `--runtime venv`."
    )


def _has_cdi_spec(machine: Machine) -> bool:
    """Tell whether a file describes our kind of device. Kubernetes writes some for kinds that only end like it."""
    return any(_CDI_KIND in kinds.splitlines() for kinds in machine.read("*/cdi/*").values())


def _driver_folder_mounts(machine: Machine) -> list[Mount]:
    """Mount the driver's own folder, if it has one."""
    libraries = machine.paths("*/nvidia/lib64/libcuda.so.1")
    if not libraries:
        return []
    folder = libraries[0].removesuffix("/lib64/libcuda.so.1")
    mounts = [Mount(folder, _MOUNTED_DRIVER)]
    if not machine.paths(f"{folder}/lib64/{_NAME_FOR_LINKER}"):
        mounts.append(Mount(libraries[0], f"/usr/lib/{_NAME_FOR_LINKER}"))  # the folder takes no new file
    return mounts


def _library_mounts(machine: Machine) -> list[Mount]:
    """Mount the driver's libraries one by one, out of the system's folder."""
    libraries = machine.paths("/usr/lib*/libcuda.so.1")
    if not libraries:
        return []
    folder = PurePosixPath(libraries[0]).parent
    mounts = [Mount(libraries[0], f"{_MOUNTED_DRIVER}/lib64/{_NAME_FOR_LINKER}")]
    for path in [libraries[0], *machine.paths(f"{folder}/libnvidia-*")]:
        mounts.append(Mount(path, f"{_MOUNTED_DRIVER}/lib64/{PurePosixPath(path).name}"))
    return mounts


def _plain_nodes(machine: Machine, mounts: Sequence[Mount]) -> Access:
    if not machine.nodes("/dev/nvidia-uvm"):
        raise NoDeviceError(
            "/dev/nvidia-uvm is absent, and a container cannot create it. Run `nvidia-modprobe -u -c 0`."
        )
    return Access(machine.nodes("/dev/nvidia*"), mounts, {"LD_LIBRARY_PATH": f"{_MOUNTED_DRIVER}/lib64"})


def _arch_variables(archs: Sequence[str]) -> dict[str, str]:
    capabilities = [re.sub(r"^sm_(\d+)(\d)", r"\1.\2", arch) for arch in archs]
    return {"TORCH_CUDA_ARCH_LIST": ";".join(capabilities), "FORCE_CUDA": "1"}


VENDOR = Vendor(
    name="cuda",
    device="cuda",
    backend="cuda",
    names=NAMES,
    find=find,
    access=access,
    survey=_SURVEY,
    guarded_nodes=["/dev/nvidiactl"],
    mask_variables=[_MASK],
    slurm_mask=_MASK,
    driver_variables=[_ORDER],
    cluster_hardware=Hardware(env={_ORDER: "PCI_BUS_ID"}),  # Slurm numbers GPUs so, and CUDA puts the fastest first
    compiler_variables=["CUDA_HOME"],
    apptainer_flags=["--nv"],
    arch_variables=_arch_variables,
    forks=True,
)
