"""Reads the libraries from libraries.toml."""

import tomllib
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Library:
    name: str  # as on the package index
    version: str
    sha256: str  # of the source distribution
    config: dict  # torchmatrix's config. The reference takes `pytest-args` and `env` from it too.


def read_libraries():
    """Return the libraries by name."""
    tables = tomllib.loads(Path(__file__).with_name("libraries.toml").read_text(encoding="utf-8"))
    return {name: Library(name, **table) for name, table in tables.items()}
