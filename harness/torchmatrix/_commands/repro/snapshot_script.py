"""Prints collect_env's report, and then every installed package. It is run as a script, in any environment."""

from __future__ import annotations

import json
import re
from importlib import metadata


def _requirement(distribution: metadata.Distribution) -> str:
    """Describe a package as `pip freeze` would, without the credentials that its URL may hold."""
    name = distribution.metadata["Name"]
    origin = json.loads(distribution.read_text("direct_url.json") or "{}")
    url = re.sub(r"(?<=://)[^/]*@", "", origin.get("url", ""))
    if "vcs_info" in origin:
        checkout = origin["vcs_info"]
        return f"{name} @ {checkout['vcs']}+{url}@{checkout['commit_id']}"
    if "dir_info" in origin:
        return f"{name} @ {url}"
    return f"{name}=={distribution.version}"


def _requirements_by_name() -> dict[str, str]:
    requirements: dict[str, str] = {}
    for distribution in metadata.distributions():
        name = distribution.metadata["Name"]
        if name and name not in requirements:  # the first on the path is the one that gets imported
            requirements[name] = _requirement(distribution)
    return requirements


def main() -> None:
    from torch.utils import collect_env

    report = collect_env.get_pretty_env_info()
    print(report.partition("Versions of relevant libraries:")[0].rstrip())
    print("\nVersions of relevant libraries: all, from torchmatrix snapshot")
    requirements = _requirements_by_name()
    for name in sorted(requirements, key=str.lower):
        print(f"[pip3] {requirements[name]}")


if __name__ == "__main__":
    main()
