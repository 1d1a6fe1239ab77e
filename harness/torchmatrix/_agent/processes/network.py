"""Leaves a job nothing but loopback, where no container does that."""

from __future__ import annotations

import ctypes
import fcntl
import os
import socket
import struct
import sys
from pathlib import Path

from ..._protocol.job import JobError

_CLONE_NEWUSER, _CLONE_NEWNET = 0x10000000, 0x40000000
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1


def cut_off() -> None:
    uid, gid = os.getuid(), os.getgid()
    try:
        if sys.platform != "linux" or ctypes.CDLL(None).unshare(_CLONE_NEWNET | (_CLONE_NEWUSER if uid else 0)):
            raise PermissionError
        if uid:
            for name, content in (("setgroups", "deny"), ("uid_map", f"{uid} {uid} 1"), ("gid_map", f"{gid} {gid} 1")):
                Path("/proc/self", name).write_text(content)
        with socket.socket() as control:
            fcntl.ioctl(control, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    except OSError:
        raise JobError("`network = false` needs user namespaces, which are off here. Use `--runtime docker`.") from None
