"""Finds ignored files that plain pytest would collect, and that a job therefore lacks."""

import fnmatch
import glob
import os
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from torchmatrix._project.listing import Listing, is_never_copied
from torchmatrix._project.pytest_config import PytestConfig

# An ignored folder may hold a whole data set.
_MOST_FILES_SEARCHED = 5_000
_MOST_NAMES_SHOWN = 5


def notes_on_ignored_tests(listing: Listing, config: PytestConfig) -> list[str]:
    """Return a note that names the ignored tests and conftest.py files, or no note if there are none."""
    patterns = ["conftest.py", *config.python_files]
    skipped_folders = config.norecursedirs
    test_paths = _test_paths(listing.root, config)

    names = []
    for ignored in listing.ignored:
        if not _is_searched(ignored, test_paths, skipped_folders):
            continue
        for path in islice(_files_below(ignored, skipped_folders), _MOST_FILES_SEARCHED):
            if path.suffix != ".py" or path in listing.files or listing.is_excluded(path):
                continue
            if _matches(path, patterns) and _is_searched(path, test_paths, skipped_folders):
                names.append(listing.name_of(path))
    if not names:
        return []

    shown = ", ".join(sorted(names)[:_MOST_NAMES_SHOWN])
    if len(names) > _MOST_NAMES_SHOWN:
        shown += f" and {len(names) - _MOST_NAMES_SHOWN:,} more"
    return [f"Plain pytest would collect files that git ignores, which were not copied: {shown}. `include` adds them."]


def _test_paths(root: Path, config: PytestConfig) -> list[Path]:
    """List where pytest starts to collect. It reads `testpaths` only when it runs in its rootdir."""
    paths: list[Path] = []
    if config.rootdir == root:
        for pattern in config.words("testpaths"):
            paths += [root / name for name in glob.glob(pattern, root_dir=root, recursive=True)]
    return paths or [root]


def _is_searched(path: Path, test_paths: Sequence[Path], skipped_folders: Sequence[str]) -> bool:
    """Tell whether pytest would come to this file or folder."""
    for start in test_paths:
        if start.is_relative_to(path) or (path.name == "conftest.py" and start.is_relative_to(path.parent)):
            return True
        if path.is_relative_to(start):
            folders = [folder for folder in path.parents if start in folder.parents]
            if not any(_matches(folder, skipped_folders) for folder in folders):
                return True
    return False


def _files_below(path: Path, skipped_folders: Sequence[str]) -> Iterator[Path]:
    if not os.path.isdir(path):
        yield path
    for parent, subfolders, names in os.walk(path):
        folder = Path(parent)
        if is_never_copied(folder) or _matches(folder, skipped_folders) or "conda-meta" in subfolders:
            subfolders.clear()
            continue
        for name in names:
            yield folder / name


def _matches(path: Path, patterns: Sequence[str]) -> bool:
    """Match as pytest does: a pattern with a slash against the end of the path, and any other against the name."""
    for pattern in patterns:
        if "/" in pattern and fnmatch.fnmatch(str(path), f"*/{pattern}"):
            return True
        if fnmatch.fnmatch(path.name, pattern):
            return True
    return False
