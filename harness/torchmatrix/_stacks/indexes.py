"""Lists the torch wheels that an index or a folder offers."""

import html
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

import requests
from packaging.tags import Tag
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version

from torchmatrix._base.errors import BuildError
from torchmatrix._base.processes import discard
from torchmatrix._base.text import without_credentials
from torchmatrix._stacks.resolve import Target
from torchmatrix._stacks.sources import Sources

_TIMEOUT_SECONDS = (3, 30)


@dataclass(frozen=True)
class Offer:
    version: Version
    location: str  # a URL or a path


def _default_index() -> str:
    """uv is asked, so that versions are listed where they will be fetched."""
    output = Sources().run_uv(["pip", "compile", "--emit-index-url", "--no-header", "-"], "asking uv", discard)
    return output.partition("--index-url ")[2].split()[0]


def torch_page(index_url: str) -> str:
    return f"{(index_url or _default_index()).rstrip('/')}/torch/"


def offers(page: str, target: Target, sources: Sources) -> list[Offer]:
    """`page` is an index's page for torch, or anything that pip's find-links takes."""
    found = []
    for location in _links(page, sources):
        try:
            name, version, _, tags = parse_wheel_filename(unquote(urlsplit(location).path).rpartition("/")[2])
        except (InvalidWheelFilename, ValueError):
            continue
        if name == "torch" and any(_fits(tag, target) for tag in tags):
            found.append(Offer(version, location))
    return found


def _fits(tag: Tag, target: Target) -> bool:
    system, _, processor = target.platform.replace("darwin", "macosx").partition("-")
    runs_here = tag.platform == "any" or (system in tag.platform and tag.platform.endswith(processor))
    return (
        runs_here
        and tag.abi in ("none", "abi3", f"cp{target.python.replace('.', '')}")
        and (tag.abi == "abi3" or tag.interpreter in ("py3", f"cp{target.python.replace('.', '')}"))
    )


def _links(page: str, sources: Sources) -> list[str]:
    if page.startswith(("http://", "https://")):
        try:
            response = requests.get(page, timeout=_TIMEOUT_SECONDS, verify=sources.ca_bundle or True)
            response.raise_for_status()
        except requests.RequestException as error:
            reason = f"status {error.response.status_code}" if error.response is not None else type(error).__name__
            raise BuildError(f"{without_credentials(page)} does not answer ({reason}). Check the network.") from None
        text, base = response.text, response.url
    else:
        folder = Path(unquote(page.removeprefix("file://")))
        if not (folder / "index.html").is_file():
            return [path.resolve().as_uri() for path in sorted(folder.glob("*.whl"))]
        text, base = (folder / "index.html").read_text(encoding="utf-8"), f"{folder.resolve().as_uri()}/"
    anchors = [anchor for anchor in re.findall(r"<a\s[^>]*>", text) if "data-yanked" not in anchor]
    targets = [re.search(r"""href=["']([^"']+)""", anchor) for anchor in anchors]
    return [urljoin(base, html.unescape(target[1])) for target in targets if target]
