"""Shows uv the packages that are behind a job's venv. uv looks only at the venv's own folder.

While uv runs, each of those packages has a placeholder there: its metadata, with no files.
"""

from __future__ import annotations

import contextlib
import re
import shutil
import sys
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from ..._protocol import stack_builds
from ..._protocol.job import Job
from . import overlay, system

# uv stops at a version that it cannot read, such as that of a Debian package.
_VERSION = re.compile(r"(\d+!)?\d+(\.\d+)*((a|b|rc)\d+)?(\.post\d+)?(\.dev\d+)?(\+[a-z0-9.]+)?")


class Placeholders:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._site_packages = overlay.site_packages(Path(sys.prefix))
        self._behind = {}
        for name, distribution in system.distributions_behind_this_venv().items():
            if _VERSION.fullmatch(distribution.version):
                self._behind[name] = distribution
        versions = {name: distribution.version for name, distribution in self._behind.items()}
        self.fixed_versions = stack_builds.fixed_versions(versions, job.fixed_pattern, job.triton_pattern)
        # What uv did that must not stand. Both are known once `in_place` has ended.
        self.fixed_but_installed: list[str] = []
        self.refusals: list[str] = []

    @contextlib.contextmanager
    def in_place(self) -> Iterator[None]:
        """Keep the placeholders in the venv until the block ends, and then judge what has happened to them."""
        own_before = system.distributions_in_this_venv()
        folders = {}
        try:
            for name in {*self._behind, *self.fixed_versions} - set(own_before):
                folders[name] = self._write(name)
            yield
        finally:
            removed_by_uv = []
            for name, folder in folders.items():
                if (folder / "PLACEHOLDER").exists():
                    shutil.rmtree(folder)
                else:
                    removed_by_uv.append(name)
            self._judge(removed_by_uv)

    def _write(self, name: str) -> Path:
        version = self.fixed_versions.get(name) or self._behind[name].version
        lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
        texts = {"PLACEHOLDER": ""}
        if name not in self.fixed_versions:
            distribution = self._behind[name]
            lines += [f"Requires-Dist: {text}" for text in distribution.requires or ()]
            lines += [f"Provides-Extra: {extra}" for extra in distribution.metadata.get_all("Provides-Extra", [])]
        if name in self._behind:  # a build without isolation finds setuptools' commands there
            texts["entry_points.txt"] = self._behind[name].read_text("entry_points.txt") or ""
        texts["METADATA"] = "".join(f"{line}\n" for line in lines)

        folder = self._site_packages / f"{name.replace('-', '_')}-{version}.dist-info"
        texts["RECORD"] = "".join(f"{folder.name}/{file},,\n" for file in [*texts, "RECORD"])
        folder.mkdir()
        for file, text in texts.items():
            (folder / file).write_text(text, encoding="utf-8")
        return folder

    def _judge(self, removed_by_uv: list[str]) -> None:
        own = system.distributions_in_this_venv()
        for name in sorted(removed_by_uv):
            if name not in own:
                self.refusals.append(f"{name} is in the environment that jobs share, so a job cannot remove it.")
        for name in system.replaced_parts_of_torch(self._job):
            self.fixed_but_installed.append(name)
            if _has_files(own[name]):  # else it is the empty wheel, which an upgrade of everything has fetched
                self.refusals.append(
                    f"{name} {own[name].version} was taken out again, since a job never changes the stack's torch, "
                    "triton or vendor libraries. Pick another release with --torch, or define a stack that has it."
                )


def _has_files(distribution: metadata.Distribution) -> bool:
    return any(not file.parts[0].endswith(".dist-info") for file in distribution.files or ())
