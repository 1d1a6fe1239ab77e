"""Turns a name such as `cuda@2.11.0` into a Stack, from docker/stacks.toml and the user's config."""

import functools
from typing import Any

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from torchmatrix._base.errors import UsageError
from torchmatrix._base.files import bundled
from torchmatrix._base.text import read_text, suggestion
from torchmatrix._options.load import LoadedConfig, read_toml
from torchmatrix._options.model import StackTable, merged
from torchmatrix._stacks import lockfile
from torchmatrix._stacks.model import PYPI, Stack, backend_of
from torchmatrix._vendors import VENDORS


@functools.cache
def shipped() -> dict[str, Any]:
    return read_toml(bundled("docker") / "stacks.toml")


def names(config: LoadedConfig) -> list[str]:
    return list({**shipped(), **config.values.stack})


def parse_release(text: str) -> Version:
    try:
        version = Version(text)
    except InvalidVersion:
        raise UsageError(f"`{text}` is not a torch release. Write one such as 2.15.0 or 2.11.0+cu128.") from None
    if len(version.release) == 2:  # people say "2.11"
        return Version(str(version).replace(version.base_version, f"{version.base_version}.0", 1))
    return version


def _lineage(name: str, config: LoadedConfig, seen: tuple[str, ...] = ()) -> tuple[str, list[StackTable]]:
    """The shipped stack that `name` starts from, and the tables that change it, in order."""
    if name in seen:
        raise UsageError(f"the stacks {' -> '.join((*seen, name))} extend each other. Break the circle.")
    if name not in names(config):
        raise UsageError(f"there is no stack `{name}`. {suggestion(name, names(config))}")
    table = config.values.stack.get(name)
    if table is None:
        return name, []
    if table.extends and table.extends != name:
        root, tables = _lineage(table.extends, config, (*seen, name))
        return root, [*tables, table]
    root = table.vendor or name
    if root not in shipped():
        raise UsageError(f"stack `{name}` needs `extends`, or one of these as its `vendor`: {', '.join(VENDORS)}.")
    return root, [table]


def get(reference: str, config: LoadedConfig) -> Stack:
    name, at, typed_release = reference.partition("@")
    root, tables = _lineage(name, config)
    own = StackTable.model_validate(merged(*(table.given() for table in tables)))
    if at and (own.image or own.lock):
        raise UsageError(f"stack `{name}` is fixed by its `{'image' if own.image else 'lock'}`. Leave the release out.")
    lock_file = config.folder / own.lock if own.lock else None
    locked = lockfile.parse(read_text(lock_file), lock_file).versions.get("torch") if lock_file else None
    version = parse_release(typed_release if at else locked or own.torch or shipped()[root]["torch"])
    rules = [rule for rule in shipped()[root].get("release", []) if version.base_version in SpecifierSet(rule["when"])]
    data = merged(shipped()[root], *rules)
    vendor = VENDORS[data["vendor"]]
    build, index = _origin(version, own.index, data)
    if vendor.backend and backend_of(build) != vendor.backend:
        raise UsageError(
            f"`{reference}` asks for a {build} build, which cannot drive a {vendor.name} device."
            if build
            else f"no index is known for torch {version} on {vendor.name}. Name one, as in `{name}@{version}+BUILD`."
        )
    settings = config.settings(tables)
    python = own.python or data["python"]
    packages = data.get("packages", []) if own.packages is None else own.packages
    from_git = {source.name for source in own.source}
    has_xformers = "xformers" in from_git | {Requirement(text).name for text in packages}
    if vendor.backend and (bare := [source.name for source in own.source if not source.archs]):
        raise UsageError(f"stack `{name}` builds {bare[0]} from git, and a build sees no GPU. Name its `archs`.")
    return Stack(
        name=name,
        vendor=vendor,
        torch=version.public,
        build=build,
        index=index,
        python=python,
        other_pythons=[] if own.python else data.get("other-pythons", []),
        base_image=settings.base_image or data["base-image"].format(python=python),
        packages=[text for text in packages if Requirement(text).name not in from_git],
        no_xformers="" if has_xformers else data.get("no-xformers") or "this stack's packages leave xformers out",
        library_path=data.get("library-path", []),
        lock_file=lock_file,
        image=own.image,
        sources=own.source,
        release_was_chosen=bool(at or own.torch),
        settings=settings,
        build_args=data.get("build-args", {}),
    )


def _origin(version: Version, own_index: str, data: dict[str, Any]) -> tuple[str, str]:
    """The build's name, and the index that serves it."""
    folder = own_index.rpartition("/")[2] if own_index != PYPI and "://" not in own_index else ""
    build = version.local or folder or data.get("build", "")
    if own_index:
        return build, own_index
    if version.is_devrelease:
        return build, f"nightly/{build}"
    return build, build if version.local else data.get("index", build)
