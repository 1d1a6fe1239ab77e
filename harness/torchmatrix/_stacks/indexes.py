"""Lists the torch wheels that an index or a folder offers."""

from dataclasses import dataclass
from html.parser import HTMLParser
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote, urljoin, urlsplit

from packaging.tags import Tag
from packaging.utils import parse_wheel_filename
from packaging.version import Version

from torchmatrix._base.errors import BuildError
from torchmatrix._base.processes import discard
from torchmatrix._base.text import without_credentials
from torchmatrix._stacks.resolve import Target
from torchmatrix._stacks.sources import Sources

if TYPE_CHECKING:
    import requests

_CONNECT_SECONDS = 3
_READ_SECONDS = 30


@dataclass(frozen=True)
class Offer:
    version: Version
    location: str  # a URL, which for a local wheel starts with file:


class _LinkParser(HTMLParser):
    """Collects the links of an index page, but for those to yanked files."""

    def __init__(self) -> None:
        super().__init__()
        self.links: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        link = attributes.get("href")
        if tag == "a" and link and "data-yanked" not in attributes:
            self.links.append(link)


def torch_page(index_url: str) -> str:
    """Return the URL of torch's page on an index. An empty URL stands for uv's default index."""
    index_url = index_url or _default_index()
    return f"{index_url.rstrip('/')}/torch/"


def _default_index() -> str:
    """Ask uv, so that versions are listed where they will be fetched."""
    output = Sources().run_uv(["pip", "compile", "--emit-index-url", "--no-header", "-"], "asking uv", discard)
    return output.partition("--index-url ")[2].split()[0]


def offers(page: str, target: Target, sources: Sources) -> list[Offer]:
    """List the torch wheels that fit a target. `page` is an index's page, or anything that pip's find-links takes."""
    fitting = []
    for location in links_on(page, sources):
        try:
            name, version, _build, tags = parse_wheel_filename(file_name(location))
        except ValueError:
            continue
        if name == "torch" and any(_fits_platform(tag, target) and _fits_python(tag, target) for tag in tags):
            fitting.append(Offer(version, location))
    return fitting


def file_name(url: str) -> str:
    return unquote(urlsplit(url).path).rpartition("/")[2]


def _fits_platform(tag: Tag, target: Target) -> bool:
    if tag.platform == "any":
        return True
    system, _, processor = target.platform.replace("darwin", "macosx").partition("-")
    return system in tag.platform and tag.platform.endswith(processor)


def _fits_python(tag: Tag, target: Target) -> bool:
    if tag.abi == "abi3":
        return True
    cpython = f"cp{target.python.replace('.', '')}"
    return tag.abi in ("none", cpython) and tag.interpreter in ("py3", cpython)


def links_on(page: str, sources: Sources) -> list[str]:
    """List the URLs on an index's page, or those of the wheels in a folder."""
    if page.startswith(("http://", "https://")):
        response = fetch(page, sources)
        return _links_in_html(response.text, response.url)
    folder = Path(unquote(page.removeprefix("file://")))
    listing = folder / "index.html"
    if listing.is_file():
        return _links_in_html(listing.read_text(encoding="utf-8"), f"{folder.resolve().as_uri()}/")
    return [path.resolve().as_uri() for path in sorted(folder.glob("*.whl"))]


def fetch(url: str, sources: Sources) -> "requests.Response":
    """Get a URL. Raise BuildError if it gives no good answer."""
    import requests  # late, since it is slow to import and most runs fetch nothing

    try:
        response = requests.get(url, timeout=(_CONNECT_SECONDS, _READ_SECONDS), verify=sources.ca_bundle or True)
        response.raise_for_status()
    except requests.RequestException as error:
        raise no_answer(url, error) from None
    return response


def no_answer(url: str, error: "requests.RequestException") -> BuildError:
    """Word a failed request, without the credentials that its URL may hold."""
    reason = type(error).__name__
    if error.response is not None:
        reason = f"status {error.response.status_code}"
    return BuildError(f"{without_credentials(url)} does not answer ({reason}). Check the network.")


def _links_in_html(text: str, base_url: str) -> list[str]:
    parser = _LinkParser()
    parser.feed(text)
    parser.close()
    return [urljoin(base_url, link) for link in parser.links]
