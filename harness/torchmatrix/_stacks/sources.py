"""Where packages come from on this network, and how uv is told."""

import configparser
import os
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import platformdirs
import uv

from torchmatrix._base.errors import BuildError, UsageError
from torchmatrix._base.processes import Log, capture
from torchmatrix._base.text import read_text, without_credentials
from torchmatrix._options.load import LoadedConfig
from torchmatrix._stacks.model import PYPI

# Each of these could swap a wheel behind the lock's back.
_STEERING = re.compile(r"UV_(.*INDEX(_URL|_STRATEGY)?|FIND_LINKS|TORCH_BACKEND|CONSTRAINT|OVERRIDE|EXCLUDE.*|PYTHON)")
_ADVICE = (
    ("no space left on device", "The disk is full. Free some space; `torchmatrix clean` helps."),
    (
        "hash mismatch",
        "A file differs from the lock's hash. Check the mirror; if the file is right, run `torchmatrix lock`.",
    ),
    (
        "registry-1.docker.io|pull access denied|manifest unknown",
        "The base image cannot be pulled. Set `base-image`, or use `--runtime venv`: see docs/networks.md.",
    ),
    (
        "could not select device driver|unresolvable CDI",
        "Install the NVIDIA Container Toolkit, or set `nvidia-driver-dir`.",
    ),
    (
        "certificate verif|unknownissuer|invalid peer certificate|x509",
        "Point `ca-bundle` at your network's certificates.",
    ),
    (
        "dns error|failed to fetch|resolv(e|ing) (host|')|connection refused",
        "Check the network, or set a mirror: see docs/networks.md.",
    ),
    ("no interpreter found", "Install that Python, or set `python` in the stack's table."),
    ("no solution found", "Change the requirement, or pick another release."),
)


def advice(output: str, otherwise: str = "The column's build.log has the whole output.") -> str:
    found = (text for pattern, text in _ADVICE if re.search(pattern, output, re.IGNORECASE))
    return next(found, otherwise)


def _pip_settings() -> dict[str, str]:
    """pip's config files and variables, later ones winning. uv reads neither."""
    parser = configparser.RawConfigParser(strict=False)
    folders = [
        Path("/etc/xdg/pip"),
        Path("/etc"),
        Path.home() / ".pip",
        platformdirs.user_config_path("pip"),
        Path(sys.prefix),
    ]
    chosen = os.environ.get("PIP_CONFIG_FILE", "")
    files = [] if chosen == os.devnull else [*(folder / "pip.conf" for folder in folders), Path(chosen)]
    for file in filter(os.path.isfile, files):
        try:
            parser.read_string(read_text(file))
        except configparser.Error:
            raise UsageError(f"pip's settings in {file} cannot be parsed. Mend the file.") from None
    found = [item for section in ("global", "install") if section in parser for item in parser.items(section)]
    found += [(name.removeprefix("PIP_"), value) for name, value in os.environ.items() if name.startswith("PIP_")]
    return {key.lower().replace("_", "-"): value for key, value in found}


@dataclass(frozen=True)
class Sources:
    index_url: str = ""  # empty: uv's default
    torch_index_url: str = ""
    apt_mirror: str = ""
    ca_bundle: str = ""
    pip_find_links: Sequence[str] = ()
    pip_extra_indexes: Sequence[str] = ()
    uv_cache: str = ""

    @classmethod
    def from_config(cls, config: LoadedConfig) -> "Sources":
        values, pip, env = config.values, _pip_settings(), os.environ
        if values.ca_bundle and not config.path("ca-bundle").is_file():
            raise UsageError(f"`ca-bundle` is {config.path('ca-bundle')}, which is not a file.")
        bundles = (str(config.path("ca-bundle")), env.get("SSL_CERT_FILE", ""), pip.get("cert", ""))
        indexes = (values.index_url, env.get("UV_DEFAULT_INDEX"), env.get("UV_INDEX_URL"), pip.get("index-url"))
        return cls(
            index_url=next(filter(None, indexes), ""),
            torch_index_url=values.torch_index_url.rstrip("/"),
            apt_mirror=values.apt_mirror.rstrip("/"),
            ca_bundle=next(filter(os.path.isfile, bundles), ""),
            pip_find_links=pip.get("find-links", "").split(),
            pip_extra_indexes=pip.get("extra-index-url", "").split(),
        )

    def url_of(self, index: str) -> str:
        if index == PYPI:
            return self.index_url
        return index if "://" in index else f"{self.torch_index_url}/{index}"

    def run_uv(self, arguments: Sequence[str | Path], what: str, log: Log, env: Mapping[str, str] | None = None) -> str:
        """Index URLs travel in `env`, since arguments show in process lists."""
        settings = {"UV_DEFAULT_INDEX": self.index_url, "SSL_CERT_FILE": self.ca_bundle, "UV_CACHE_DIR": self.uv_cache}
        variables = {name: value for name, value in os.environ.items() if not _STEERING.fullmatch(name)}
        variables |= {
            "UV_SYSTEM_CERTS": "1",
            **{name: value for name, value in settings.items() if value},
            **(env or {}),
        }
        command = [uv.find_uv_bin(), "--no-config", "--color=never", *arguments]
        status, output = capture(command, lambda line: log(without_credentials(line)), variables)
        if status:
            complaint = re.search(r"^\s*(error:|×).*", output, re.MULTILINE | re.DOTALL)  # noqa: RUF001
            shown = without_credentials(complaint[0] if complaint else output)[-1500:]
            raise BuildError(f"{what} failed:\n{shown.strip()}\n{advice(output)}")
        return output
