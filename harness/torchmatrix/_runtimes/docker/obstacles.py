"""Finds what would keep a GPU from a container, before an image is built for it."""

from torchmatrix._vendors.model import Access, EngineAbilities, Machine, NoDeviceError

_SELINUX_ENFORCES = "/sys/fs/selinux/enforce"
_SELINUX_ALLOWS_DEVICES = "/sys/fs/selinux/booleans/container_use_devices"


def check(machine: Machine, access: Access, engine: EngineAbilities) -> None:
    """Raise NoDeviceError if the engine cannot give a container this access."""
    if engine.desktop and not machine.is_wsl:
        raise NoDeviceError(
            "Docker Desktop runs containers in a virtual machine that has no GPU. "
            "Use Docker Engine, or `--runtime venv`."
        )
    _check_snap(access, engine)
    _check_groups(machine, access, engine)
    _check_selinux(machine, engine)


def _check_snap(access: Access, engine: EngineAbilities) -> None:
    if not engine.snap:
        return
    for mount in access.mounts:
        if mount.source.startswith(("/usr/", "/opt/")):
            raise NoDeviceError(
                f"Docker from snap does not see this machine's {mount.source}, which the container needs. "
                "Install Docker from apt, or use `--runtime venv`."
            )


def _check_groups(machine: Machine, access: Access, engine: EngineAbilities) -> None:
    if not engine.maps_groups or engine.keeps_groups:
        return
    closed_nodes = [node for node in access.nodes if not machine.device_nodes[node].is_open_to_all]
    if not closed_nodes:
        return
    remedies = 'Give it MODE="0666" in a udev rule'
    if engine.podman:
        remedies += ", run Podman 5.1 or newer with crun"
    raise NoDeviceError(
        f"{closed_nodes[0]} is open only to its group, and this engine cannot pass a group in, since it is rootless "
        f"or remaps users. {remedies}, or use `--runtime venv`."
    )


def _check_selinux(machine: Machine, engine: EngineAbilities) -> None:
    if not (engine.rootless and engine.selinux and machine.files.get(_SELINUX_ENFORCES) == "1"):
        return
    # The file has the present value, and then the pending one.
    if machine.files.get(_SELINUX_ALLOWS_DEVICES, "").startswith("0"):
        raise NoDeviceError(
            "SELinux keeps devices from rootless containers. Run `sudo setsebool -P container_use_devices=true`, "
            "or use `--runtime venv`."
        )
