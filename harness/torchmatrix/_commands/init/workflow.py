"""Fills in the documented workflow for GitHub's hosted runners."""

import importlib.metadata
import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from torchmatrix._base.locations import bundled
from torchmatrix._project.git import run_git

_SCP_LIKE_URL = re.compile(r"[\w.-]+@(?P<host>[\w.-]+):/?(?P<path>.*)")
_PUBLIC_SCHEMES = ("http", "https", "ssh", "git")


@dataclass(frozen=True)
class Workflow:
    path: Path
    text: str
    advice: str  # on where it gets torchmatrix


def workflow_for(project: Path, config_file: Path, stacks: Sequence[str]) -> Workflow:
    repository = Path(run_git(project, "rev-parse", "--show-toplevel").rstrip("\n") or project)
    text = (bundled("docs") / "examples" / "github-hosted.yml").read_text(encoding="utf-8")
    text = _with_variable(text, "STACKS", " ".join(stacks))
    text = _with_variable(text, "PROJECT", os.path.relpath(project, repository))
    if config_file.parent != project or config_file.name not in ("torchmatrix.toml", "pyproject.toml"):
        option = '--config "$CONFIG" --project "$PROJECT"'
        text = text.replace('--project "$PROJECT"', option).replace("\n  PROJECT:", "\n  CONFIG: \n  PROJECT:")
        text = _with_variable(text, "CONFIG", os.path.relpath(config_file, repository))

    origin = _own_origin(repository)
    if origin:
        text = _with_variable(text, "TORCHMATRIX", origin)
        advice = f"It installs torchmatrix from {origin}, as this installation was. GitHub must be able to read that."
    else:
        advice = (
            "This torchmatrix came from no place that GitHub can reach. Commit a copy of it as .github/torchmatrix, "
            "or set TORCHMATRIX in the workflow to its git URL."
        )
    return Workflow(repository / ".github" / "workflows" / "torchmatrix.yml", text, advice)


def _with_variable(text: str, name: str, value: str) -> str:
    quoted = json.dumps(value, ensure_ascii=False).replace("${{", "${{ '${{' }}")
    return re.sub(rf"(?m)^  {name}: .*$", lambda _: f"  {name}: {quoted}", text, count=1)


def _own_origin(repository: Path) -> str:
    """Return where pip on another machine gets this torchmatrix, or an empty string. It is never a bare name."""
    try:
        record = json.loads(importlib.metadata.distribution("torchmatrix").read_text("direct_url.json") or "{}")
    except importlib.metadata.PackageNotFoundError:
        return ""
    url = record.get("url", "")
    if url.startswith("file:"):
        return _origin_of_local(Path(unquote(urlsplit(url).path)), record.get("vcs_info", {}), repository)
    origin = _without_login(url)
    if origin and "vcs_info" in record:
        origin = f"{record['vcs_info']['vcs']}+{origin}@{record['vcs_info']['commit_id']}"
    if origin and "subdirectory" in record:
        origin += f"#subdirectory={record['subdirectory']}"
    return origin


def _origin_of_local(path: Path, vcs_info: dict[str, str], repository: Path) -> str:
    """Take a path that is committed with the project as it is, and follow a clone to its remote."""
    if path.is_relative_to(repository) and run_git(repository, "ls-files", "--", str(path)):
        return f"./{path.relative_to(repository)}"
    if not (path / ".git").exists():
        return ""
    remote = _without_login(run_git(path, "config", "remote.origin.url").strip())
    commit = vcs_info.get("commit_id") or run_git(path, "rev-parse", "HEAD").strip()
    if not remote or not commit:
        return ""
    return f"git+{remote}@{commit}"


def _without_login(url: str) -> str:
    """Return the https form of a URL, since a runner has no ssh key. A local path gives an empty string."""
    if scp_like := _SCP_LIKE_URL.fullmatch(url):
        return f"https://{scp_like['host']}/{scp_like['path']}"
    parts = urlsplit(url)
    if parts.scheme not in _PUBLIC_SCHEMES:
        return ""
    if parts.scheme == "ssh":
        return f"https://{parts.hostname}{parts.path}"
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
