"""Fetching the small CPU wheel from a user's own index."""

import pytest

from support.index import Index
from torchmatrix._base.errors import BuildError
from torchmatrix._options.load import load
from torchmatrix._stacks import catalog, cpu_wheel
from torchmatrix._stacks.resolve import Target
from torchmatrix._stacks.sources import Sources


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHMATRIX_CACHE_DIR", str(tmp_path / "cache"))
    served = Index(tmp_path / "index", login="me:secret")
    yield served
    served.close()


def fetch(mirror):
    stack = catalog.get("cpu@2.13.0", load(mirror.root))
    return cpu_wheel.from_pip_settings(stack, Target("3.12"), Sources(f"{mirror.url}/simple"))


def test_an_offered_wheel_is_downloaded(mirror):
    wheel = mirror.torch("simple", "2.13.0+cpu")
    downloaded = fetch(mirror)
    assert (downloaded.name, downloaded.read_bytes()) == (wheel.name, wheel.read_bytes())


def test_an_index_without_the_wheel_is_asked_only_once(mirror):
    mirror.torch("simple", "2.13.0")
    assert (fetch(mirror), fetch(mirror), mirror.requests) == (None, None, ["/simple/torch/"])


def test_a_failed_download_is_an_error_without_the_password(mirror):
    mirror.torch("simple", "2.13.0+cpu").unlink()
    with pytest.raises(BuildError, match="status 404") as error:
        fetch(mirror)
    assert "secret" not in str(error.value)
