"""The records that a vendor's `host.py` takes and returns."""

import fnmatch
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from torchmatrix._vendors.vocabulary import Names

_GPU_CLASSES = ("0x03", "0x12")  # PCI's display controllers and processing accelerators


class NoDeviceError(Exception):
    """This machine cannot run the stack. The message gives the reason and the fix."""


@dataclass(frozen=True)
class Machine:
    """What the survey saw on the machine that has the devices. Every path is absolute."""

    files: Mapping[str, str] = field(default_factory=dict)
    groups: Mapping[str, int] = field(default_factory=dict)  # the owning group of each device node
    sections: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # The caller's variables. They describe this machine alone, so a remote one has none.
    variables: Mapping[str, str] = field(default_factory=dict)
    root: str = ""

    def read(self, pattern: str) -> dict[str, str]:
        """Return the text of each file that matches a glob, by its path."""
        paths = _in_order(fnmatch.filter(self.files, pattern))
        return {path: self.files[path] for path in paths}

    def nodes(self, pattern: str) -> list[str]:
        """List the device nodes that match a glob."""
        return _in_order(fnmatch.filter(self.groups, pattern))

    def paths(self, pattern: str) -> list[str]:
        """List the paths that were looked for, exist and match a glob."""
        paths = [f"/{path}" for path in dict.fromkeys(self.output("paths"))]
        return fnmatch.filter(paths, pattern)

    def output(self, section: str) -> Sequence[str]:
        """Return the lines that the survey printed in a section."""
        return self.sections.get(section, ())

    def given_variables(self, *names: str) -> dict[str, str]:
        """Return those of the named variables that the caller has set."""
        return {name: self.variables[name] for name in names if name in self.variables}

    def has_pci_gpu(self, vendor_id: str) -> bool:
        """Tell whether the PCI bus has a GPU of this vendor, whether or not a driver is loaded."""
        for path, device_vendor in self.read("/sys/bus/pci/devices/*/vendor").items():
            device_class = self.files.get(path.removesuffix("vendor") + "class", "")
            if device_vendor == vendor_id and device_class.startswith(_GPU_CLASSES):
                return True
        return False

    @property
    def is_wsl(self) -> bool:
        return "microsoft" in self.files.get("/proc/sys/kernel/osrelease", "").lower()


def _in_order(paths: Iterable[str]) -> list[str]:
    return sorted(paths, key=lambda path: (len(path), path))  # node 10 comes after node 9


@dataclass(frozen=True)
class Gpu:
    name: str
    arch: str  # empty if it is unknown


@dataclass(frozen=True)
class Wheel:
    """The torch build to check the hardware against. It is unknown for a ready image or a given interpreter."""

    build: str = ""  # as the PyTorch index names it
    release: str = ""


@dataclass(frozen=True)
class Hardware:
    """The GPUs that a stack can use, and the variables and build arguments that they call for."""

    gpus: Sequence[Gpu] = ()
    driver: str = ""
    env: Mapping[str, str] = field(default_factory=dict)
    build_args: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class EngineAbilities:
    """The ways in which a container engine can pass a GPU in."""

    runtimes: Sequence[str] = ()  # the names of its OCI runtimes
    cdi: bool = False
    podman: bool = False
    driver_folder: str = ""  # where the user says that the driver's libraries are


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
    """How one kind of device is found, passed into a container and selected."""

    name: str
    device: str  # torch's device type
    backend: str  # the flavour of torch that can drive it; empty for any
    names: Names
    find: Callable[[Machine, Wheel], Hardware]
    access: Callable[[Machine, Wheel, EngineAbilities], Access]
    # Shell commands that print what `find` and `access` read. They may call the functions of survey.sh.
    survey: str = ""
    # The operating system that it is for, as `repro` names it. This tells two vendors of one backend apart.
    system: str = "linux"
    # Globs for the device nodes that the user must be able to open, outside a container.
    guarded_nodes: Sequence[str] = ()
    # Workers are bound through the first of these that is set, or else the first.
    mask_variables: Sequence[str] = ()
    # The variable through which Slurm names a job's GPUs.
    slurm_mask: str = ""
    # The kind of its devices in the Container Device Interface, if it has one.
    cdi_kind: str = ""
    # The host variables through which its compilers are found, outside a container.
    compiler_variables: Sequence[str] = ()
    apptainer_flags: Sequence[str] = ()
    # Gives the variables that make an extension compile for these architectures.
    arch_variables: Callable[[Sequence[str]], Mapping[str, str]] = lambda _archs: {}
    # Whether a process that has imported torch can be forked and still use the device.
    forks: bool = False

    @property
    def flavour(self) -> str:
        """The flavour of torch that is built for this vendor. Unlike `backend`, it is never empty."""
        return self.backend or self.name

    def check_local_access(self, machine: Machine) -> None:
        """Raise NoDeviceError if this user may not open the devices of this machine."""
        for pattern in self.guarded_nodes:
            for node in machine.nodes(pattern):
                if not os.access(f"{machine.root}{node}", os.R_OK | os.W_OK):
                    raise NoDeviceError(
                        f"you may not open {node}. Join its group (gid {machine.groups[node]}), and log in again."
                    )


def caller_masks(machine: Machine, names: Sequence[str]) -> dict[str, str]:
    """Return the GPU masks that the caller has set. Raise NoDeviceError if one of them hides every GPU."""
    masks = machine.given_variables(*names)
    for name, value in masks.items():
        if value.strip() in ("", "-1"):
            raise NoDeviceError(f"{name}={value!r} hides every GPU. Unset it, or name a GPU in it.")
    return masks
