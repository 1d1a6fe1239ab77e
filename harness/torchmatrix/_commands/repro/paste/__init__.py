"""Reads an environment out of whatever someone pasted."""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from packaging.version import Version

from torchmatrix._base.errors import UsageError
from torchmatrix._commands.repro import packages
from torchmatrix._commands.repro.paste import tidy
from torchmatrix._commands.repro.packages import Packages, version_or_none
from torchmatrix._protocol.job import TRITON_PROVIDER
from torchmatrix._stacks.model import backend_of

_NOTHING = re.compile(r"|n/a|none|no cuda|could not collect", re.IGNORECASE)
# The local tags that the PyTorch index uses. Only a few old ROCm ones have three numbers.
INDEX_BUILD = re.compile(r"cpu|xpu|cu\d{2,3}|rocm(\d+\.\d+|4\.0\.1|4\.3\.1|4\.5\.2|5\.1\.1|5\.4\.2|6\.2\.4)")
_ASK = "Ask for the whole output of `python -m torch.utils.collect_env`, or of `torchmatrix snapshot`."


@dataclass
class Environment:
    format: str
    torch: str
    backend: str = ""
    build: str | None = None  # such as cu128, whoever made the wheel
    os: str | None = None
    python: str | None = None
    gpus: list[str] | None = None
    driver: str | None = None
    packages: Packages = field(default_factory=Packages)

    @property
    def version(self) -> Version:
        return Version(self.torch)

    @property
    def vendor(self) -> str:
        if self.os in ("windows", "macos"):
            return "unsupported"
        return "rocm-wsl" if (self.backend, self.os) == ("rocm", "wsl2") else self.backend

    @property
    def channel(self) -> str:
        version, local = self.version, self.version.local or ""
        if local and not INDEX_BUILD.fullmatch(local):
            return "source" if re.fullmatch(r"git\w*|[0-9a-f]{7,40}|unknown", local) else "vendor"
        if version.pre and version.pre[0] == "a":
            return "source"
        return "nightly" if version.is_devrelease else "release"

    @property
    def index(self) -> str | None:
        return self.build if self.channel in ("release", "nightly") and self.os != "macos" else None

    @property
    def triton(self) -> dict[str, str] | None:
        """A stray plain `triton` often stands beside the one that torch brought."""
        names = [name for name in self.packages.versions if TRITON_PROVIDER.fullmatch(name)]
        own = [name for name in names if name.endswith(f"-{self.backend}")]
        own += [name for name in names if name == "pytorch-triton" and self.channel != "release"]
        name = next(iter(own + sorted(names, key=len)), None)
        return {"name": name, "version": self.packages.versions[name]} if name else None

    @property
    def xformers(self) -> dict[str, str] | None:
        if url := self.packages.urls.get("xformers"):
            return {"url": url}
        return {"version": self.packages.versions["xformers"]} if "xformers" in self.packages.versions else None


def _fields(lines: Sequence[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for line, following in itertools.pairwise([*lines, ""]):
        label, colon, value = line.partition(":")
        if colon and len(label) < 80:
            # A wrapped line, or code marks, can push a value onto the next line.
            value = value.strip() or (following if following[:1].isdigit() else "")
            found.setdefault(label.strip().lower(), "" if _NOTHING.fullmatch(value) else value)
    return found


def _torch_version(text: str) -> str:
    word = text.partition(" ")[0].lower()
    version = version_or_none(word)
    return word if version and len(version.release) >= 3 else ""


def _python(text: str) -> str | None:
    match = re.match(r"3\.\d{1,2}(?=[.\s]|$)", text)
    return match[0] if match else None


def _first_report(lines: Sequence[str]) -> Sequence[str] | None:
    """Of several reports, the first. A summary of it that stands before it gives way to the whole."""
    starts = [number for number, line in enumerate(lines) if re.match(r"pytorch version *:", line, re.IGNORECASE)]
    reports = [lines[start:end] for start, end in itertools.pairwise([*starts, len(lines)])]
    known = {"is debug build", "cuda used to build pytorch", "python platform", "python version", "is cuda available"}
    sizes = [len(known & _fields(report).keys()) for report in reports]
    first = next((number for number, size in enumerate(sizes) if size), 0 if len(lines) <= 3 and reports else None)
    if first is None:
        return None
    versions = [_torch_version(_fields(report)["pytorch version"]) for report in reports]
    best = max((number for number, found in enumerate(versions) if found == versions[first]), key=sizes.__getitem__)
    # vLLM names the OS before torch.
    return [
        *reports[best],
        *(line for line in lines[max(0, starts[best] - 12) : starts[best]] if re.match("OS *:", line)),
    ]


def _tagged(lines: Sequence[str], tag: str) -> list[str]:
    return [match[1] for line in lines if (match := re.match(rf"\[{tag}\] *(.*)", line, re.IGNORECASE))]


def _os(text: str) -> str | None:
    signs = (("wsl2", "microsoft-standard|wsl2"), ("windows", "windows"), ("macos", "mac ?os|darwin"), ("linux", r"\w"))
    return next((name for name, sign in signs if re.search(sign, text, re.IGNORECASE)), None)


def _gpus(lines: Sequence[str], fields: Mapping[str, str]) -> list[str] | None:
    numbered = {key: value for key, value in fields.items() if re.fullmatch(r"gpu \d+", key)}
    intel = re.findall(r"_XpuDeviceProperties\(name=['\u2018]([^'\u2019]+)", "\n".join(lines))
    names = intel or list(numbered.values()) or [fields.get("gpu models and configuration", "")]
    return [re.sub(r" *(\((gfx|UUID).*|NoGCNArch.*|=====.*)", "", name)[:200] for name in names if name] or None


def _kind_of_report(fields: Mapping[str, str], lines: Sequence[str]) -> str:
    if "torchmatrix snapshot" in fields.get("versions of relevant libraries", "").lower():
        return "snapshot"
    is_vllms = any(re.search("vllm version|pytorch info", line, re.IGNORECASE) for line in lines)
    return "vllm_collect_env" if is_vllms else "collect_env"


def _from_collect_env(lines: Sequence[str], everything: Sequence[str]) -> Environment:
    fields = _fields(lines)
    pip, conda = packages.read(_tagged(lines, "pip3?")), packages.read(_tagged(lines, "conda"), conda=True)
    candidates = (fields["pytorch version"], pip.versions.get("torch", ""), conda.versions.get("torch", ""))
    torch = next(filter(None, map(_torch_version, candidates)), "")
    # conda's lines may describe another environment than the one that ran.
    is_condas = not pip.versions and conda.versions.get("torch", "").partition("+")[0] == torch.partition("+")[0]
    found = Environment(
        _kind_of_report(fields, everything),
        torch,
        os=_os(f"{fields.get('os', '')} {fields.get('python platform', '')}"),
        python=_python(fields.get("python version") or fields.get("python", "")),
        gpus=_gpus(lines, fields),
        driver=fields.get("nvidia driver version", "")[:40] or None,
        packages=conda if is_condas else pip,
    )
    for backend, labels in (("rocm", ("rocm", "rocm sdk", "hip")), ("xpu", ("xpu",)), ("cuda", ("cuda",))):
        if value := next(filter(None, (fields.get(f"{label} used to build pytorch") for label in labels)), ""):
            found.backend, found.build = backend, _build_name(backend, value)
            break
    else:
        if _torch_version(fields["pytorch version"]) and "cuda used to build pytorch" in fields:
            found.backend = found.build = "xpu" if fields.get("is xpu available", "").lower() == "true" else "cpu"
    return found


def _build_name(backend: str, version: str) -> str | None:
    match = re.match(r"(\d{1,2})\.(\d{1,2})", version)
    if backend == "xpu":
        return "xpu"
    return match and (f"cu{match[1]}{match[2]}" if backend == "cuda" else f"rocm{match[1]}.{match[2]}")


def _from_xformers_info(lines: Sequence[str], fields: Mapping[str, str]) -> Environment:
    own = re.search(r"\bxFormers (\d\S*)", "\n".join(lines), re.IGNORECASE)
    return Environment(
        "xformers_info",
        _torch_version(fields["pytorch.version"]),
        python=_python(fields.get("build.python_version", "")),
        gpus=[fields["gpu.name"][:200]] if fields.get("gpu.name") else None,
        packages=packages.read([f"xformers=={own[1]}"] if own else []),
    )


def _from_list(lines: Sequence[str]) -> Environment:
    text = "\n".join(lines)
    has_heading = re.search(r"^(# *)?(Package|Name) +Version", text, re.IGNORECASE | re.MULTILINE)
    is_conda = re.search(
        r"Name +Version +Build|^\S+ +\d\S* +(pypi_0|py\S+_\d+|h[0-9a-f]{7}_\d+)", text, re.IGNORECASE | re.MULTILINE
    )
    found = packages.read(lines, conda=bool(is_conda))
    is_freeze = re.search(r"^torch ?==", text, re.IGNORECASE | re.MULTILINE)
    by_uv = re.search(r"Using Python (3\.\d+)", text, re.IGNORECASE)
    kind = "conda_list" if is_conda else "pip_freeze" if is_freeze else "uv_pip_list" if by_uv else "pip_list"
    in_url = re.search(r"/torch-([^-/]+)-[^/]*\.whl", found.urls.get("torch", "").replace("%2B", "+"))
    torch = _torch_version(found.versions.get("torch") or (in_url[1] if in_url else ""))
    if kind == "pip_list" and not has_heading and len(found.versions) + len(found.urls) < 2:
        torch = ""  # one line of prose
    environment = Environment(
        kind, torch, python=_python(by_uv[1] if by_uv else found.versions.get("python", "")), packages=found
    )
    if match := re.search(r"cuda(\d+)\.?(\d)(?!\d)|cpu", found.conda_builds.get("torch", "")):
        environment.build = f"cu{match[1]}{match[2]}" if match[1] else "cpu"
    elif runtime := found.versions.get("nvidia-cuda-runtime") or found.versions.get("nvidia-cuda-runtime-cu12"):
        environment.build = _build_name("cuda", runtime)
    if found.versions.keys() & {"pywin32", "triton-windows"}:
        environment.os = "windows"
    return environment


def _settle_backend(found: Environment) -> None:
    local = found.version.local or ""
    if INDEX_BUILD.fullmatch(local):
        found.build = local
    hints = " ".join([*(found.gpus or ()), *found.packages.versions]).lower()
    signs = (("rocm", r"amd |radeon|triton-rocm|rocm-sdk"), ("xpu", r"intel\(r\)|triton-xpu"))
    # With no sign at all it is PyPI's wheel, which on Linux is the CUDA build.
    hinted = next((backend for backend, sign in signs if re.search(sign, hints)), "cuda")
    found.backend = backend_of(local) or found.backend or backend_of(found.build or "") or hinted
    if backend_of(found.build or "") != found.backend:
        found.build = None


def _add_what_stands_beside(found: Environment, lines: Sequence[str], fields: Mapping[str, str]) -> None:
    """collect_env lists few packages, and not xformers. A list of the same torch in the same text fills it in."""
    for other in (_from_list(lines), *([_from_xformers_info(lines, fields)] if "pytorch.version" in fields else [])):
        if other.torch and Version(other.torch).public == found.version.public:
            found.packages.versions = {**other.packages.versions, **found.packages.versions}
            found.packages.urls = {**other.packages.urls, **found.packages.urls}


def read(text: str) -> Environment:
    lines = tidy.lines(text)
    fields = _fields(lines)
    report = _first_report(lines)
    found = _from_collect_env(report, lines) if report else None
    if found and found.torch:
        _add_what_stands_beside(found, lines, fields)
    else:
        found = _from_xformers_info(lines, fields) if "pytorch.version" in fields else _from_list(lines)
    if not found.torch:
        raise UsageError(f"this text names no installed torch with its whole version. {_ASK}")
    _settle_backend(found)
    return found
