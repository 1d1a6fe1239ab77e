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
from torchmatrix._stacks.model import PYPI, is_url
from torchmatrix._vendors import VENDORS

# Each of these could make uv take another wheel than the lock's.
_UNWANTED_VARIABLES = re.compile(
    r"UV_(.*INDEX(_URL|_STRATEGY)?|FIND_LINKS|TORCH_BACKEND|CONSTRAINT|OVERRIDE|EXCLUDE.*|PYTHON)"
)
_UV_COMPLAINT = re.compile(r"^\s*(error:|\N{MULTIPLICATION SIGN}).*", re.MULTILINE | re.DOTALL)
_SHOWN_CHARACTERS = 1500
# What to do about a failed build, by a pattern for its output. The first match wins.
_ADVICE = {
    "no space left on device": "The disk is full. Free some space; `torchmatrix clean` helps.",
    "hash mismatch": (
        "A file differs from the lock's hash. Check the mirror; if the file is right, run `torchmatrix lock`."
    ),
    "registry-1.docker.io|pull access denied|manifest unknown": (
        "The base image cannot be pulled. Set `base-image`, or use `--runtime venv`: see docs/networks.md."
    ),
    "certificate verif|unknownissuer|invalid peer certificate|x509": (
        "Point `ca-bundle` at your network's certificates."
    ),
    "dns error|failed to fetch|resolv(e|ing) (host|')|connection refused": (
        "Check the network, or set a mirror: see docs/networks.md."
    ),
    "no interpreter found": "Install that Python, or set `python` in the stack's table.",
    "no solution found": "Change the requirement, or pick another release.",
}


def advice(output: str, otherwise: str = "The column's build.log has the whole output.") -> str:
    """Say what to do about the output of a build or an engine that failed."""
    tables = [vendor.names.setup_advice for vendor in VENDORS.values()]
    for table in (*tables, _ADVICE):
        for pattern, text in table.items():
            if re.search(pattern, output, re.IGNORECASE):
                return text
    return otherwise


@dataclass(frozen=True)
class Sources:
    index_url: str = ""  # empty for uv's default
    torch_index_url: str = ""
    apt_mirror: str = ""
    ca_bundle: str = ""
    pip_find_links: Sequence[str] = ()
    pip_extra_indexes: Sequence[str] = ()
    uv_cache: str = ""

    @classmethod
    def from_config(cls, config: LoadedConfig) -> "Sources":
        """Take each source from the config, or else from uv's variables or pip's settings."""
        pip = _pip_settings()
        uv_index_url = os.environ.get("UV_DEFAULT_INDEX") or os.environ.get("UV_INDEX_URL")
        return cls(
            index_url=config.values.index_url or uv_index_url or pip.get("index-url", ""),
            torch_index_url=config.values.torch_index_url.rstrip("/"),
            apt_mirror=config.values.apt_mirror.rstrip("/"),
            ca_bundle=_ca_bundle(config, pip),
            pip_find_links=pip.get("find-links", "").split(),
            pip_extra_indexes=pip.get("extra-index-url", "").split(),
        )

    def url_of(self, index: str) -> str:
        """Return the URL of a stack's `index`."""
        if index == PYPI:
            return self.index_url
        if is_url(index):
            return index
        return f"{self.torch_index_url}/{index}"

    def run_uv(self, arguments: Sequence[str | Path], what: str, log: Log, env: Mapping[str, str] | None = None) -> str:
        """Run uv and return its output. Pass index URLs in `env`, because arguments show in process lists."""
        command = [uv.find_uv_bin(), "--no-config", "--color=never", *arguments]
        variables = self._uv_variables()
        variables.update(env or {})
        status, output = capture(command, lambda line: log(without_credentials(line)), variables)
        if status:
            raise BuildError(f"{what} failed:\n{_complaint(output)}\n{advice(output)}")
        return output

    def _uv_variables(self) -> dict[str, str]:
        variables = {name: value for name, value in os.environ.items() if not _UNWANTED_VARIABLES.fullmatch(name)}
        variables["UV_SYSTEM_CERTS"] = "1"
        if self.index_url:
            variables["UV_DEFAULT_INDEX"] = self.index_url
        if self.ca_bundle:
            variables["SSL_CERT_FILE"] = self.ca_bundle
        if self.uv_cache:
            variables["UV_CACHE_DIR"] = self.uv_cache
        return variables


def _complaint(output: str) -> str:
    """Cut uv's output down to its error."""
    if error := _UV_COMPLAINT.search(output):
        output = error[0]
    return without_credentials(output)[-_SHOWN_CHARACTERS:].strip()


def _ca_bundle(config: LoadedConfig, pip: Mapping[str, str]) -> str:
    if config.values.ca_bundle:
        configured = config.path("ca-bundle")
        if not configured.is_file():
            raise UsageError(f"`ca-bundle` is {configured}, which is not a file.")
        return str(configured)
    for path in (os.environ.get("SSL_CERT_FILE", ""), pip.get("cert", "")):
        if os.path.isfile(path):
            return path
    return ""


def _pip_config_files() -> list[Path]:
    """List pip's config files that exist, with the one that wins last."""
    chosen = os.environ.get("PIP_CONFIG_FILE", "")
    if chosen == os.devnull:
        return []
    folders = ["/etc/xdg/pip", "/etc", str(Path.home() / ".pip"), platformdirs.user_config_dir("pip"), sys.prefix]
    paths = [Path(folder, "pip.conf") for folder in folders]
    return [path for path in (*paths, Path(chosen)) if os.path.isfile(path)]


def _pip_settings() -> dict[str, str]:
    """Read pip's config files and variables, which uv does not read."""
    parser = configparser.RawConfigParser(strict=False)
    for path in _pip_config_files():
        try:
            parser.read_string(read_text(path))
        except configparser.Error:
            raise UsageError(f"pip's settings in {path} cannot be parsed. Mend the file.") from None
    settings = []
    for section in ("global", "install"):
        if section in parser:
            settings += parser.items(section)
    for name, value in os.environ.items():
        if name.startswith("PIP_"):
            settings.append((name.removeprefix("PIP_"), value))
    return {key.lower().replace("_", "-"): value for key, value in settings}
