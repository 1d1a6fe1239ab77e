"""Groups failures that have one cause, and gives advice for the causes that are well known."""

import functools
import re
from dataclasses import dataclass, field

from torchmatrix._protocol.attempts import Result

_PARTICULARS = tuple(
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"0x[0-9a-fA-F]+", "ADDRESS"),
        (r"(?<![\w.])/[\w.@+/-]+", "PATH"),
        (r"\b(cuda|xpu|cpu|CUDA|HIP|XPU|CPU)(:\d+)?\b", "DEVICE"),
        (r"\b(torch\.)?(b?float|u?int|complex)\d+\b", "DTYPE"),
        (r"(?<![A-Za-z\d_])-?\d+(\.\d+)?(e[+-]?\d+)?( ?([KMGT]i?B|bytes))?|\b(nan|inf)\b", "N"),
        (r"\b(s|u|buf|arg|tmp)\d+(_\d+)?\b", r"\1N"),
        (r"\{[^{}]*\}", "{}"),  # sets and dictionaries of a graph's nodes
        (r"(?<=[a-z_])_\d+\b", ""),
        (r"[(\[](N,? ?)*[)\]]", "[N]"),
    )
)
_ADVICE = tuple(
    (re.compile(pattern), text)
    for pattern, text in (
        (
            r"Could not run 'xformers::|No operator found for `memory_efficient",
            "xformers has no kernel for this GPU. Build it for this architecture: see `source` in docs/stacks.md.",
        ),
        (
            r"driver on your system is too old|driver version is insufficient|unsupported PTX",
            "The driver is older than this torch build needs. Update it, or pick an older build.",
        ),
        (
            r"no kernel image is available|invalid device function",
            "This build has no kernels for the GPU's architecture. Pick another release or index.",
        ),
        (
            r"out of memory|OUT_OF_DEVICE_MEMORY",
            "Workers share a GPU. Lower --workers, or mark the test `torchmatrix(memory_gib=...)` to run it alone.",
        ),
        (
            r"device-side assert|illegal memory access|Memory access fault",
            "A kernel faulted, often on an index out of range. Try the test with `--device cpu`.",
        ),
        (r"killed by SIGKILL", "Lower --workers, or give the machine or the container more memory."),
        (r"^Timeout: still", "The stack dump shows where it waited. If it is only slow, raise --test-timeout."),
        (r"No module named", "Add the package to `deps`, or its extra to `extras`."),
        (
            r"Failed to find C compiler|InvalidCxxCompiler|Python\.h: No such",
            "Install g++ and Python's headers, or use `--runtime docker`.",
        ),
        (
            r"libcuda\.so cannot found|libcudart\.so\.\d+: cannot open",
            "A CUDA library is not on the linker's path. Run `torchmatrix doctor`.",
        ),
        (r"No space left on device", "The disk or /dev/shm is full. Run `torchmatrix clean`, or raise `shm-size`."),
    )
)


@dataclass
class Cause:
    message: str  # of the first failure
    frame: str
    advice: str
    link: str = ""
    known: bool = False
    cells: list[tuple[int, int]] = field(default_factory=list)  # row and column


def headline(message: str) -> str:
    """The first line, and the next if the first only announces it."""
    message = re.sub(r"^(?:\w+\.)+(?=[A-Z]\w*:)", "", message)  # an exception's module moves between releases
    lines = [line.strip() for line in message[:2000].splitlines() if line.strip()] or ["(no message)"]
    announces = lines[0].endswith(":") and len(lines[0]) < 100
    return " ".join(lines[: 2 if announces else 1])[:300]


@functools.lru_cache(maxsize=8192)
def general(text: str) -> str:
    for pattern, replacement in _PARTICULARS:
        text = pattern.sub(replacement, text)
    return text


def key(result: Result) -> tuple[str, ...]:
    if result.outcome == "xfailed" and result.note:
        return "known", result.note, result.link
    return str(result.outcome == "xfailed"), general(headline(result.message)), result.frame


def new_cause(result: Result) -> Cause:
    if result.outcome == "xfailed":
        return Cause(result.note or headline(result.message), "", "", result.link, known=True)
    advice = next((text for pattern, text in _ADVICE if pattern.search(result.message)), "")
    return Cause(headline(result.message), result.frame, advice)
