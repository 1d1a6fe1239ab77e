"""The version that a build would take from git, which the job's copy does not have."""

import re
from pathlib import Path

from torchmatrix._project.git import run_git

_OVERRIDES = (
    "SETUPTOOLS_SCM_PRETEND_VERSION",  # hatch-vcs and scikit-build-core too
    "PDM_BUILD_SCM_VERSION",
    "POETRY_DYNAMIC_VERSIONING_BYPASS",
    "UV_DYNAMIC_VERSIONING_BYPASS",
    "PBR_VERSION",
)
_DESCRIPTION = re.compile(
    r"\D*(?P<tag>\d+(?:\.\d+)*(?:\.?(?:a|b|rc|post)\d+)?).*-(?P<distance>\d+)-(?P<commit>g[0-9a-f]+)\n"
)


def version_variables(root: Path) -> dict[str, str]:
    """Return the variables that tell the usual build plugins the project's version."""
    description = run_git(root, "describe", "--tags", "--long", "--match", "*[0-9]*")
    return dict.fromkeys(_OVERRIDES, version_from(description))


def version_from(description: str) -> str:
    """Follow setuptools-scm's default scheme, less its mark for edits: an edit must not force a rebuild."""
    match = _DESCRIPTION.fullmatch(description)
    if match is None:
        return "0.1.dev0"
    if match["distance"] == "0":
        return match["tag"]
    next_release = re.sub(r"\d+$", lambda last_number: str(int(last_number[0]) + 1), match["tag"])
    return f"{next_release}.dev{match['distance']}+{match['commit']}"
