"""The version that a build would take from git, which the job's copy does not have."""

import re
from pathlib import Path

from torchmatrix._project.files import git

_OVERRIDES = (
    "SETUPTOOLS_SCM_PRETEND_VERSION",  # hatch-vcs and scikit-build-core too
    "PDM_BUILD_SCM_VERSION",
    "POETRY_DYNAMIC_VERSIONING_BYPASS",
    "UV_DYNAMIC_VERSIONING_BYPASS",
    "PBR_VERSION",
)


def version_variables(root: Path) -> dict[str, str]:
    """setuptools-scm's default scheme, less the mark for uncommitted edits: an edit must not force a rebuild."""
    described = git(root, "describe", "--tags", "--long", "--match", "*[0-9]*") or ""
    match = re.fullmatch(r"\D*(\d+(?:\.\d+)*(?:\.?(?:a|b|rc|post)\d+)?).*-(\d+)-(g[0-9a-f]+)\n", described)
    if match is None:
        version = "0.1.dev0"
    elif match[2] == "0":
        version = match[1]
    else:
        following = re.sub(r"\d+$", lambda last: str(int(last[0]) + 1), match[1])
        version = f"{following}.dev{match[2]}+{match[3]}"
    return dict.fromkeys(_OVERRIDES, version)
