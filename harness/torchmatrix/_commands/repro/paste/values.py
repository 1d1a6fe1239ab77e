"""Reads single values, such as a version or a GPU's name, as people and tools write them."""

import re
from collections.abc import Iterable, Mapping

from torchmatrix._commands.repro.packages import version_or_none
from torchmatrix._vendors import VENDORS

_LONGEST_GPU_NAME = 200
_EMPTY_VALUES = ("", "n/a", "na", "none", "could not collect", "<fill in>", "unknown")
_ABSENT = re.compile(r"\bnot (available|installed|found)\b", re.IGNORECASE)
# In each of these tables, the first match wins.
_SYSTEM_NAMES = {
    "wsl2": r"microsoft-standard|\bwsl",
    "windows": r"windows|\bnt\b|\bwin ?(32|1[01])\b",
    "macos": r"mac ?os|darwin|\bos ?x\b",
    # `posix` is macOS too, and `Architecture` gives only a processor. Any other name is a Linux distribution's.
    "linux": r"\b(?!posix|x86|amd64|aarch64|arm64)[a-z]{2}",
}
_COMPILERS = {"windows": r"\[MSC ", "linux": r"\[GCC "}
_SYSTEM_TRACES = {
    "windows": r"\b[a-z]:\\[^\\\n]{1,80}\\|\\lib\\site-packages|--windows-standalone-build|-win_(amd|arm)64\.whl",
    "macos": (
        r"^(device|name|type): mps\b|^mac version \(|/applications/\w+\.app/|/opt/homebrew/|-macosx_\w+\.whl"
        r"|(?<![\w:/])(?-i:/Users/)|-darwin\.so"
    ),
    "linux": r"linux\w{0,10}_(x86_64|aarch64)\.whl|_64-linux-gnu|aarch64-linux-gnu",
}
_PACKAGES_OF_ONE_SYSTEM = {
    "windows": {"pyreadline3", "pywin32", "pywinpty", "triton-windows", "vc14-runtime", "win32-setctime"},
    "macos": {"appnope", "mlx-metal", "pyobjc-core"},
}
_ARM_TRACES = re.compile(r"aarch64-linux-gnu|linux\w{0,10}_aarch64\.whl")
_PROCESSORS = {"aarch64": r"aarch64|arm64", "ppc64le": "ppc64le", "s390x": "s390x", "x86_64": r"x86[_-]64|amd64"}
# These GPUs come only in one package with an Arm processor.
_GPU_ON_ARM = re.compile(r"\b(GH200|GB10|GB[23]00|Jetson|Orin|Thor)\b")


def torch_version(text: str) -> str:
    """Return the version that a text starts with if it has all three numbers, and otherwise ""."""
    word = re.split(r"[\s(,;]", text, maxsplit=1)[0].strip("'\".").lower().removeprefix("v")
    version = version_or_none(word)
    if version and len(version.release) >= 3:
        return word
    return ""


def python_version(text: str) -> str | None:
    """Return the first two numbers of the Python version that a text starts with."""
    if match := re.match(r"(?:python ?)?(3\.\d{1,2})(?=[.\s]|$)", text, re.IGNORECASE):
        return match[1]
    return None


def python_of_wheel(file_name: str) -> str | None:
    if match := re.search(r"-cp3(?P<minor>\d{1,2})-cp3", file_name):
        return f"3.{match['minor']}"
    return None


def python_in_paths(text: str) -> str | None:
    """Return the version of the Python whose packages a traceback or a warning names, if there is only one."""
    versions = set(re.findall(r"/lib/python(3\.\d{1,2})/(?:site|dist)-packages", text))
    if len(versions) == 1:
        return str(versions.pop())
    return None


def operating_system(text: str) -> str | None:
    """Read the value of a line that names the operating system."""
    return _first_match(_SYSTEM_NAMES, text)


def system_of_compiler(python: str) -> str | None:
    """Tell the operating system from Python's own description of its version."""
    return _first_match(_COMPILERS, python)


def system_in_traces(text: str) -> str | None:
    """Recognize the operating system by the paths and the devices in a text that does not name it."""
    return _first_match(_SYSTEM_TRACES, text)


def system_of_packages(names: Iterable[str]) -> str | None:
    """Recognize Windows or macOS by a package that is installed only there."""
    for system, own_packages in _PACKAGES_OF_ONE_SYSTEM.items():
        if own_packages.intersection(names):
            return system
    return None


def shows_wsl(text: str) -> bool:
    return re.search(r"microsoft-standard|/usr/lib/wsl/", text) is not None


def processor(text: str) -> str | None:
    return _first_match(_PROCESSORS, text)


def implied_processor(text: str, gpus: Iterable[str]) -> str | None:
    """Return the processor that the paths in a text or these GPUs imply, if they imply one."""
    if _ARM_TRACES.search(text) or any(_GPU_ON_ARM.search(name) for name in gpus):
        return "aarch64"
    return None


def _first_match(patterns: Mapping[str, str], text: str) -> str | None:
    for name, pattern in patterns.items():
        if re.search(pattern, text, re.IGNORECASE | re.MULTILINE):
            return name
    return None


def gpu_names(texts: Iterable[str]) -> list[str]:
    """Drop what follows each GPU's name, such as its architecture or the next heading, and each that has no name."""
    ends = ["=====", "##", r"\(\d+ ?Gi?B"]
    for vendor in VENDORS.values():
        ends += vendor.names.paste.gpu_name_ends
    names = []
    for text in texts:
        name = re.sub(f"(?:{'|'.join(ends)}).*", "", text).strip(" -")
        if not is_empty(name):
            names.append(name[:_LONGEST_GPU_NAME])
    return names


def is_empty(value: str) -> bool:
    """Tell whether a report's value says that there is nothing to report."""
    empty_values = list(_EMPTY_VALUES)
    for vendor in VENDORS.values():
        empty_values += vendor.names.paste.empty_values
    return value.lower() in empty_values or _ABSENT.search(value) is not None
