"""The records that a vendor's `host.py` takes and returns."""

import fnmatch
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from packaging.version import Version

from torchmatrix._vendors.vocabulary import Names

GIB_FOR_A_STACK = 12
_GPU_CLASSES = ("0x03", "0x12")  # PCI's display controllers and processing accelerators
_READ_AND_WRITE_FOR_OTHERS = 0o006


class NoDeviceError(Exception):
    """This machine cannot run the stack. The message gives the reason and the fix."""


@dataclass(frozen=True)
class Node:
    """Who may open a device node."""

    group: int
    mode: int

    @property
    def is_open_to_all(self) -> bool:
        return self.mode & _READ_AND_WRITE_FOR_OTHERS == _READ_AND_WRITE_FOR_OTHERS


@dataclass(frozen=True)
class Machine:
    """What the survey saw on the machine that has the devices. Every path is absolute."""

    files: Mapping[str, str] = field(default_factory=dict)
    device_nodes: Mapping[str, Node] = field(default_factory=dict)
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
        return _in_order(fnmatch.filter(self.device_nodes, pattern))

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

    def check_may_open(self, nodes: Sequence[str]) -> None:
        """Raise NoDeviceError if this user may open none of these nodes. It must be the machine that we run on."""
        for node in nodes:
            if os.access(f"{self.root}{node}", os.R_OK | os.W_OK):
                return
        if nodes:
            group = self.device_nodes[nodes[0]].group
            raise NoDeviceError(f"you may not open {nodes[0]}. Join its group (gid {group}), and log in again.")

    @property
    def glibc(self) -> Version | None:
        """The version of the C library, unless that is another one than glibc."""
        for line in self.output("getconf"):
            if match := re.match(r"glibc (\d+\.\d+)", line):
                return Version(match[1])
        return None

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
    notes: Sequence[str] = ()  # what their owner should know before a run, as whole sentences


@dataclass(frozen=True)
class EngineAbilities:
    """The ways in which a container engine can pass a GPU in, and what stands in the way."""

    runtimes: Sequence[str] = ()  # the names of its OCI runtimes
    cdi: bool = False
    cdi_devices: Sequence[str] = ()  # those that it lists itself, which only newer engines do
    podman: bool = False
    snap: bool = False
    desktop: bool = False  # Docker Desktop, whose containers run in a virtual machine
    rootless: bool = False
    maps_groups: bool = False  # a group's number means another group inside a container
    keeps_groups: bool = False  # a container can keep the groups of the user who runs the engine
    selinux: bool = False
    driver_folder: str = ""  # where the user says that the driver's libraries are


@dataclass(frozen=True)
class Mount:
    """A path of the host that a container may read."""

    source: str
    target: str


@dataclass(frozen=True)
class Access:
    """What a container needs to reach the devices."""

    nodes: Sequence[str] = ()
    mounts: Sequence[Mount] = ()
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
    # Globs for device nodes. Outside a container, the user must be able to open one node of each.
    guarded_nodes: Sequence[str] = ()
    # The libraries that an image has and a venv takes from the machine, each with its package on Debian and Ubuntu.
    host_libraries: Mapping[str, str] = field(default_factory=dict)
    # Gives the oldest glibc that can load the libraries through which it reaches the device, if that is known.
    oldest_glibc: Callable[[Machine, Wheel], Version | None] = lambda _machine, _wheel: None
    # Gives the room on a disk that building a stack can take, in GiB.
    disk_gib: Callable[[Wheel], int] = lambda _wheel: GIB_FOR_A_STACK
    # Workers are bound through the first of these that is set, or else the first.
    mask_variables: Sequence[str] = ()
    # The variable through which Slurm names a job's GPUs.
    slurm_mask: str = ""
    # The variables that change what a mask means, or how the driver sees a GPU. They go wherever the mask goes.
    driver_variables: Sequence[str] = ()
    # What stands for the result of `find` on a cluster, whose nodes cannot be surveyed.
    cluster_hardware: Hardware = field(default_factory=Hardware)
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
            machine.check_may_open(machine.nodes(pattern))


def caller_masks(machine: Machine, names: Sequence[str]) -> dict[str, str]:
    """Return the GPU masks that the caller has set. Raise NoDeviceError if one of them hides every GPU."""
    masks = machine.given_variables(*names)
    for name, value in masks.items():
        if value.strip() in ("", "-1"):
            raise NoDeviceError(f"{name}={value!r} hides every GPU. Unset it, or name a GPU in it.")
    return masks
