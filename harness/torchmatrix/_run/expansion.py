"""Turns the stacks that were asked for into columns: each release, each combination of axis values, each host."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from torchmatrix._base.errors import UsageError
from torchmatrix._base.text import suggestion
from torchmatrix._options.model import Options
from torchmatrix._options.values import USUAL_TEST_NAMES
from torchmatrix._run.workspace import Workspace
from torchmatrix._runtimes.docker.address import machine_name
from torchmatrix._stacks import catalog
from torchmatrix._stacks.axes import Axes, NoColumnError, check_count
from torchmatrix._stacks.model import Stack
from torchmatrix._stacks.reference import Reference, parse_reference, spell_values

_ON_CPU = "cpu"


@dataclass(frozen=True)
class WantedColumn:
    """A column as the config and the command line describe it. No machine has been looked at."""

    id: str
    stack: Stack
    host: str


def all_stacks(workspace: Workspace) -> list[str]:
    """Name the stacks that were typed or configured, or else every stack that there is."""
    return workspace.options.stacks or catalog.names(workspace.config)


def expand(stacks: Sequence[str], workspace: Workspace) -> list[WantedColumn]:
    """List the columns that these STACK arguments stand for, once each."""
    axes = Axes(workspace.config, workspace.warn)
    columns: dict[tuple[str, str, str], WantedColumn] = {}
    refusals = []
    for reference in _references(stacks, workspace):
        try:
            combinations = axes.expand(reference)
        except NoColumnError as error:
            if reference.values and workspace.typed.stacks:
                raise
            refusals.append(error)
            continue
        for stack in combinations:
            for column in _columns_of(stack, reference, workspace, is_one_of_many=len(combinations) > 1):
                columns[column.id, str(stack.reference), column.host] = column
    if not columns:
        raise refusals[0]
    for refusal in refusals:
        workspace.warn(str(refusal))
    check_count(len(columns))
    return list(columns.values())


def _references(stacks: Sequence[str], workspace: Workspace) -> list[Reference]:
    """Read each STACK argument, and take it at each release of `--torch`."""
    releases = workspace.options.releases
    references = []
    for text in stacks:
        reference = _without_false_build_tag(parse_reference(text), workspace)
        if not releases:
            references.append(reference)
        elif reference.release is not None:
            raise UsageError(f"`{text}` already names a release. Leave that out, or leave out --torch.")
        for release in releases:
            references.append(replace(reference, release=release))
    return references


def _without_false_build_tag(reference: Reference, workspace: Workspace) -> Reference:
    """Move what follows the release to the endings, where it is a host or the `+cpu` of a GPU's stack."""
    release, _, tag = (reference.release or "").partition("+")
    if not tag:
        return reference
    stack = catalog.get(Reference(reference.name), workspace.config)
    is_device = tag == _ON_CPU and bool(stack.vendor.backend)
    if is_device or tag in map(_host_label, hosts_of(stack.settings)):
        return replace(reference, release=release, endings=(tag, *reference.endings))
    return reference


def _columns_of(
    stack: Stack, reference: Reference, workspace: Workspace, *, is_one_of_many: bool
) -> list[WantedColumn]:
    """Return the stack's column on each of its hosts, or on the one that the reference names."""
    stack = _with_default_lists(stack, workspace)
    if _ON_CPU in reference.endings:
        stack = replace(stack, settings=stack.settings.model_copy(update={"device": "cpu"}))
    label = workspace.options.label
    name = _name(stack, label, is_one_of_many=is_one_of_many)
    hosts = usable_hosts(stack, workspace)
    named_hosts = _named_hosts(reference, hosts)
    hosts = named_hosts or hosts
    if len(hosts) == 1 and (label or not named_hosts):
        return [WantedColumn(name, stack, hosts[0])]
    return [WantedColumn(f"{name}+{_host_label(host)}", stack, host) for host in hosts]


def _name(stack: Stack, label: str, *, is_one_of_many: bool) -> str:
    if label and is_one_of_many:
        return label + spell_values(stack.axes)
    if label:
        return label
    if stack.settings.device == "cpu":
        return f"{stack.reference}+{_ON_CPU}"
    return str(stack.reference)


def _with_default_lists(stack: Stack, workspace: Workspace) -> Stack:
    """Keep the extras and groups that are installed by default, where only an axis value names any."""
    if not stack.axes:
        return stack
    without_axes = catalog.get(Reference(stack.name), workspace.config).settings
    lists = {}
    for key in ("extras", "groups"):
        added = getattr(stack.settings, key)
        if added is None or getattr(without_axes, key) is not None:
            continue
        if key == "extras" and workspace.requirements.is_dynamic:
            workspace.warn(
                "an axis value sets `extras`, and this project's own are known only once it is built. If the tests "
                "need one such as `test`, name it in the shared `extras`."
            )
        declared = [name.lower() for name in getattr(workspace.requirements, key)]
        lists[key] = [name for name in USUAL_TEST_NAMES if name in declared] + added
    return replace(stack, settings=stack.settings.model_copy(update=lists))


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


def _named_hosts(reference: Reference, hosts: Sequence[str]) -> list[str]:
    """Return the hosts whose labels end the reference."""
    by_label = {_host_label(host): host for host in hosts if host}
    named = []
    for ending in reference.endings:
        if ending in by_label:
            named.append(by_label[ending])
        elif ending != _ON_CPU:
            raise UsageError(
                f"`+{ending}` in `{reference}` is neither `+cpu`, one value of an axis as in `+numpy@old`, nor one "
                f"of the stack's hosts. {suggestion(ending, [_ON_CPU, *by_label])}"
            )
    return named


def _host_label(host: str) -> str:
    if not host:
        return ""
    name = machine_name(host)
    if "unix" in host.partition(":")[0]:
        name = host.rpartition("/")[2].removesuffix(".sock")
    return re.sub(r"[^\w.-]+", "-", name, flags=re.ASCII)
