"""The project inside a pack: what goes in, what stays out, and how the receiver gets it back."""

import json
import os
import posixpath
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel, ValidationError

from torchmatrix._base.errors import UsageError
from torchmatrix._project.files import Project
from torchmatrix._project.git import run_git
from torchmatrix._project.local_packages import is_in_copy
from torchmatrix._project.requirement_lines import gather

SOURCE = "source"
LAYOUT = "source.json"


class Layout(BaseModel):
    """What an archive of plain files cannot say. Paths start at the source folder. A pack of 0.1.0 has none."""

    project: str = ""  # a monorepo's config lies above it
    links: dict[str, str] = {}
    folders: list[str] = []


@dataclass
class Enclosure:
    layout: Layout
    files: dict[str, Path] = field(default_factory=dict)  # by their path in the source folder
    from_outside: list[str] = field(default_factory=list)  # enclosed, though they are not in the project's folder
    left_out: list[str] = field(default_factory=list)


def enclose(project: Project, requirement_lines: Sequence[str]) -> Enclosure:
    """Choose what to pack. Nothing behind a link that leaves the repository is sent, since it may be private."""
    top = project.root
    for _ in Path(project.folder_in_copy).parts:
        top = top.parent
    repository = Path(run_git(project.root, "rev-parse", "--show-toplevel").rstrip("\n") or top)

    def place(name: str) -> str:
        return posixpath.normpath(posixpath.join(project.folder_in_copy, name))

    enclosure = Enclosure(Layout(project=project.folder_in_copy, folders=[place(name) for name in project.folders]))
    for name in project.files:
        real_path = (project.root / name).resolve()
        if not real_path.is_relative_to(top) and not real_path.is_relative_to(repository):
            enclosure.left_out.append(name)
        elif name not in project.links:
            enclosure.files[place(name)] = real_path
            if not real_path.is_relative_to(project.root):
                enclosure.from_outside.append(name)
        elif os.path.isabs(project.links[name]) or not real_path.is_relative_to(top):
            enclosure.left_out.append(name)
        else:
            enclosure.layout.links[place(name)] = project.links[name]
    enclosure.left_out += _requirements_elsewhere(project, requirement_lines)
    return enclosure


def _requirements_elsewhere(project: Project, requirement_lines: Sequence[str]) -> list[str]:
    """Name the requirements files and local packages that are not among the project's files."""
    lines = gather(requirement_lines, project.root)
    paths = [*lines.files, *(line.path for line in lines.local)]
    return [os.path.relpath(path, project.root) for path in paths if not is_in_copy(path, project)]


def restore(column_folder: Path, target: Path) -> Path:
    """Copy the source of an unpacked column to `target`, and return the project's folder there."""
    layout = _read_layout(column_folder / LAYOUT)
    shutil.copytree(column_folder / SOURCE, target, symlinks=True)
    for name in (layout.project, *layout.folders):
        _inside(target, name).mkdir(parents=True, exist_ok=True)
    for name, text in layout.links.items():
        link = _inside(target, name)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(text)
    for name in layout.links:  # only now, since one link may lead through another
        _inside(target, name)
    return _inside(target, layout.project)


def _read_layout(path: Path) -> Layout:
    if not path.is_file():
        return Layout()
    try:
        return Layout.model_validate_json(path.read_bytes())
    except ValidationError:
        raise UsageError(f"the pack's {LAYOUT} is damaged. Ask for the pack again.") from None


def _inside(folder: Path, name: str) -> Path:
    if not Path(os.path.realpath(folder / name)).is_relative_to(folder.resolve()):
        raise UsageError(f"the pack is refused: {json.dumps(name[:200])} points outside its folder.")
    return folder / name
