"""The Python and the platform that packages are chosen for."""

import platform
import sys
from dataclasses import dataclass, field

SHIPPED_PLATFORM = "linux-x86_64"
# Debian 12's, the oldest of the shipped base images. No newer one is assumed, so that a venv gets an image's wheels.
IMAGE_GLIBC = (2, 36)
# uv has a name for each of these, newest first.
_GLIBC_MINORS = (36, 35, 34, 33, 32, 31, 28, 17)
_LINUX_PROCESSORS = ("x86_64", "aarch64")


@dataclass(frozen=True)
class Target:
    python: str
    platform: str = SHIPPED_PLATFORM
    # Cache keys hold a target's repr, and those of release 0.1.0 must stay as they are.
    glibc: tuple[int, int] = field(default=IMAGE_GLIBC, repr=False)

    @classmethod
    def of_this_machine(cls, python: str) -> "Target":
        """Return the target of a venv, which runs on this machine's own C library."""
        glibc = IMAGE_GLIBC
        library, version = platform.libc_ver()
        if library == "glibc":
            major, minor = version.split(".")[:2]
            glibc = min(glibc, (int(major), int(minor)))
        return cls(python, f"{sys.platform}-{platform.machine()}", glibc)

    @property
    def key_suffix(self) -> list[object]:
        """What a cache key needs beside the Python and the platform."""
        if self.glibc == IMAGE_GLIBC:
            return []
        return [self.glibc]

    @property
    def uv_platform(self) -> str:
        """The value of uv's `--python-platform`."""
        if self.platform == "darwin-arm64":
            return "aarch64-apple-darwin"
        system, _, processor = self.platform.partition("-")
        if system == "linux" and processor in _LINUX_PROCESSORS:
            for minor in _GLIBC_MINORS:
                if (2, minor) <= self.glibc:
                    return f"{processor}-manylinux_2_{minor}"
        return "linux"
