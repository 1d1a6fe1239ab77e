"""Taking sources from the config, from uv's variables and from pip's settings."""

import os

import pytest

from torchmatrix._base.errors import UsageError
from torchmatrix._options.load import load
from torchmatrix._stacks.sources import Sources, advice


@pytest.fixture
def pip_conf(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith(("PIP_", "UV_", "TORCHMATRIX_", "SSL_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    return tmp_path / "pip.conf"


def test_the_config_wins_over_uv_and_uv_over_pip(pip_conf, tmp_path, monkeypatch):
    def index_url():
        return Sources.from_config(load(tmp_path)).index_url

    pip_conf.write_text("[global]\nindex_url = https://file.example")
    assert index_url() == "https://file.example"
    monkeypatch.setenv("PIP_INDEX_URL", "https://pip.example")
    assert index_url() == "https://pip.example"
    monkeypatch.setenv("UV_DEFAULT_INDEX", "https://uv.example")
    assert index_url() == "https://uv.example"
    (tmp_path / "torchmatrix.toml").write_text("index-url = 'https://config.example'")
    assert index_url() == "https://config.example"


def test_pips_lists_and_certificates_are_taken(pip_conf, tmp_path):
    pip_conf.write_text(f"[install]\ncert = {pip_conf}\nfind-links =\n  /one\n  /two")
    sources = Sources.from_config(load(tmp_path))
    assert (sources.ca_bundle, sources.pip_find_links) == (str(pip_conf), ["/one", "/two"])


def test_a_broken_pip_conf_is_named(pip_conf, tmp_path):
    pip_conf.write_text("index-url = no section")
    with pytest.raises(UsageError, match=r"pip\.conf cannot be parsed"):
        Sources.from_config(load(tmp_path))


@pytest.mark.parametrize(
    ("output", "remedy"),
    [
        ("Failed to fetch: invalid peer certificate: UnknownIssuer", "ca-bundle"),
        ("Failed to fetch: dns error", "Check the network"),
        ('could not select device driver "" with capabilities: [[gpu]]', "Container Toolkit"),
        ("something new", "build.log"),
    ],
)
def test_a_failed_build_gets_the_advice_for_its_cause(output, remedy):
    assert remedy in advice(output)
