"""Fetches a library's source distribution, from the index that torchmatrix itself installs from."""

import hashlib
import io
import tarfile
from urllib.parse import urljoin

from packaging.utils import InvalidSdistFilename, parse_sdist_filename
from packaging.version import Version

from downstream.comparison import CannotCompareError
from torchmatrix._stacks import indexes


def download(library, sources):
    """Return the bytes of the archive, once they match the pinned hash."""
    url = _find_url(library, sources)
    archive = indexes.fetch(url, sources).content
    sha256 = hashlib.sha256(archive).hexdigest()
    if sha256 != library.sha256:
        raise CannotCompareError(
            f"{indexes.file_name(url)} has the sha256 {sha256}, not {library.sha256}. Check the index and the pin."
        )
    return archive


def _find_url(library, sources):
    page = urljoin(indexes.torch_page(sources.index_url), f"../{library.name}/")
    for url in indexes.links_on(page, sources):
        try:
            _name, version = parse_sdist_filename(indexes.file_name(url))
        except InvalidSdistFilename:
            continue
        if version == Version(library.version):
            return url
    raise CannotCompareError(
        f"the index has no source distribution of {library.name} {library.version}. Pin a version that has one."
    )


def unpack(archive, folder):
    """Unpack the archive into a new folder, and return the project's folder within it."""
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    (project,) = folder.iterdir()
    return project
