"""Ports for workers, and cutting a job off from the network where no container does that."""

from __future__ import annotations

import ctypes
import fcntl
import itertools
import os
import socket
import struct
import sys
from pathlib import Path

from ..job_folder import JobError

_CLONE_NEWUSER = 0x10000000
_CLONE_NEWNET = 0x40000000
_SIOCSIFFLAGS = 0x8914
_IFF_UP = 1
# Below the ports that Linux hands out by itself, and below torch's usual 29500.
_PORTS = range(20000, 29000)
_PORTS_FOR_EACH_PROCESS = 7


def unused_port() -> int:
    """Return a free port. Each process starts its search at another one, since nothing is listening yet."""
    start = os.getpid() * _PORTS_FOR_EACH_PROCESS % len(_PORTS)
    for port in itertools.chain(_PORTS[start:], _PORTS[:start]):
        try:
            with socket.socket() as probe:
                probe.bind(("", port))
        except OSError:
            continue
        return port
    return _PORTS[start]


def cut_off() -> None:
    """Leave this process and its descendants nothing but loopback. The kernel demands that no thread has started."""
    try:
        _enter_new_namespace()
        with socket.socket() as control:
            fcntl.ioctl(control, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    except OSError:
        raise JobError(
            "`network = false` needs user namespaces, which are off here. Use `--runtime docker`. On Ubuntu, "
            "`sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0` switches them on."
        ) from None


def _enter_new_namespace() -> None:
    uid, gid = os.getuid(), os.getgid()
    flags = _CLONE_NEWNET
    if uid != 0:
        flags |= _CLONE_NEWUSER
    if sys.platform != "linux" or ctypes.CDLL(None).unshare(flags):
        raise PermissionError
    if uid != 0:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{uid} {uid} 1")
        Path("/proc/self/gid_map").write_text(f"{gid} {gid} 1")
