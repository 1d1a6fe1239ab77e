"""Prints collect_env's report, and then every installed package. It is run as a script, in any environment."""

from __future__ import annotations

import json
import re
from importlib import metadata


def _line(distribution: metadata.Distribution) -> str:
    name = distribution.metadata["Name"]
    origin = json.loads(distribution.read_text("direct_url.json") or "{}")
    url = re.sub(r"(?<=://)[^/]*@", "", origin.get("url", ""))
    if "vcs_info" in origin:
        return f"{name} @ {origin['vcs_info']['vcs']}+{url}@{origin['vcs_info']['commit_id']}"
    return f"{name} @ {url}" if "dir_info" in origin else f"{name}=={distribution.version}"


def main() -> None:
    from torch.utils import collect_env

    print(collect_env.get_pretty_env_info().partition("Versions of relevant libraries:")[0].rstrip())
    print("\nVersions of relevant libraries: all, from torchmatrix snapshot")
    # Reversed, so that the first on the path wins.
    lines = {
        found.metadata["Name"]: _line(found)
        for found in reversed(list(metadata.distributions()))
        if found.metadata["Name"]
    }
    for name in sorted(lines, key=str.lower):
        print(f"[pip3] {lines[name]}")


if __name__ == "__main__":
    main()
