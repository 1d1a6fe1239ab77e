from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from torchmatrix._vendors.machine import Machine


class NoDeviceError(Exception):
    """This machine cannot run the stack. The message gives the reason and the fix."""


@dataclass(frozen=True)
class Gpu:
    name: str
    arch: str


@dataclass(frozen=True)
class Wheel:
    """The torch build to check the hardware against. It is unknown for a ready image or a given interpreter."""

    build: str = ""  # as the PyTorch index names it: cu130, rocm7.2, xpu
    release: str = ""


@dataclass(frozen=True)
class Hardware:
    gpus: Sequence[Gpu] = ()
    driver: str = ""
    env: Mapping[str, str] = field(default_factory=dict)
    build_args: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class EngineAbilities:
    nvidia_runtime: bool = False
    cdi: bool = False
    podman: bool = False
    driver_folder: str = ""  # the user's word on where the driver's libraries are


@dataclass(frozen=True)
class Access:
    """What a container needs to reach the devices."""

    nodes: Sequence[str] = ()
    mounts: Mapping[str, str] = field(default_factory=dict)  # host path to container path, read-only
    env: Mapping[str, str] = field(default_factory=dict)
    cdi_devices: Sequence[str] = ()
    gpu_request: bool = False


@dataclass(frozen=True)
class Vendor:
    name: str
    device: str  # torch's device type
    backend: str  # the flavour of torch that can drive it; empty for any
    find: Callable[[Machine, Wheel], Hardware]
    access: Callable[[Machine, Wheel, EngineAbilities], Access]
    # Workers are bound through the first of these that is set, or else the first.
    mask_variables: Sequence[str] = ()
    # The variable through which Slurm names a job's GPUs.
    slurm_mask: str = ""
    apptainer_flags: Sequence[str] = ()
    arch_variables: Callable[[Sequence[str]], Mapping[str, str]] = lambda _archs: {}
    # Whether a process that has imported torch can be forked and still use the device.
    forks: bool = False


def caller_masks(machine: Machine, names: Sequence[str]) -> dict[str, str]:
    masks = {name: machine.variables[name] for name in names if name in machine.variables}
    for name, value in masks.items():
        if value.strip() in ("", "-1"):
            raise NoDeviceError(f"{name}={value!r} hides every GPU. Unset it, or name a GPU in it.")
    return masks
