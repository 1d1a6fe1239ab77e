"""The container engines on which a stack runs."""

import re

from torchmatrix._base.errors import UsageError
from torchmatrix._options.model import Options
from torchmatrix._run.workspace import Workspace
from torchmatrix._runtimes.docker.address import machine_name
from torchmatrix._stacks.model import Stack


def hosts_of(options: Options) -> list[str]:
    """List the engines that the options name, once each. An empty name stands for the default engine."""
    if isinstance(options.host, str):
        return [options.host]
    return list(dict.fromkeys(options.host)) or [""]


def usable_hosts(stack: Stack, workspace: Workspace) -> list[str]:
    """List a stack's hosts. Only a container engine can be elsewhere, so any other runtime has none."""
    options = stack.settings
    hosts = hosts_of(options)
    if options.interpreter:
        local_choice = "--interpreter"
    elif options.runtime not in ("auto", "docker"):
        local_choice = f"the {options.runtime} runtime"
    else:
        return hosts
    if hosts != [""]:
        if workspace.typed.host:
            raise UsageError(
                f"--host names a container engine, and {local_choice} uses none. Leave --host out, or use "
                "`--runtime docker` with no --interpreter."
            )
        workspace.warn(f"{stack.name} does not run on its configured `host`, since {local_choice} uses no engine.")
    return [""]


def host_label(host: str) -> str:
    """Name a host as it stands in a column's id."""
    if not host:
        return ""
    name = machine_name(host)
    if "unix" in host.partition(":")[0]:
        name = host.rpartition("/")[2].removesuffix(".sock")
    return re.sub(r"[^\w.-]+", "-", name, flags=re.ASCII)
