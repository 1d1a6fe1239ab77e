"""Turns the stacks that were asked for into columns: each release, combination of axis values, target and host."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from torchmatrix._base.errors import UsageError
from torchmatrix._base.text import suggestion
from torchmatrix._options.model import Options
from torchmatrix._options.values import USUAL_TEST_NAMES
from torchmatrix._run import absent
from torchmatrix._run.workspace import Workspace
from torchmatrix._runtimes.docker.address import machine_name
from torchmatrix._stacks import catalog
from torchmatrix._stacks.axes import Axes, NoColumnError, check_count
from torchmatrix._stacks.model import Stack
from torchmatrix._stacks.reference import Reference, parse_reference, spell_values
from torchmatrix._vendors import CPU
from torchmatrix._vendors.targets import NONE, NamedTarget, is_none

_ON_CPU = "cpu"


class _NoTargetError(NoColumnError):
    """A stack cannot run as the targets that were asked for."""


@dataclass(frozen=True)
class WantedColumn:
    """A column as the config and the command line describe it. No machine has been looked at."""

    name: str  # its id, up to the host's label
    stack: Stack
    host: str
    target: NamedTarget | None = None
    host_ending: str = ""

    @property
    def id(self) -> str:
        return self.name + self.host_ending


def all_stacks(workspace: Workspace) -> list[str]:
    """Name the stacks that were typed or configured, or else every stack that there is."""
    return named_stacks(workspace) or catalog.names(workspace.config)


def named_stacks(workspace: Workspace) -> list[str]:
    """Name the stacks that were typed or configured. Targets with no stack take the one that needs no GPU."""
    options = workspace.options
    if not options.stacks and options.targets and not is_none(options.targets):
        return [CPU.name]
    return options.stacks


def expand(stacks: Sequence[str], workspace: Workspace) -> list[WantedColumn]:
    """List the columns that these STACK arguments stand for, once each."""
    axes = Axes(workspace.config, workspace.warn)
    columns: dict[tuple[str, str, str], WantedColumn] = {}
    refusals = []
    for reference in _references(stacks, workspace):
        try:
            combinations = axes.expand(reference)
            for stack in combinations:
                for column in _columns_of(stack, reference, workspace, is_one_of_many=len(combinations) > 1):
                    columns[column.id, str(stack.reference), column.host] = column
        except NoColumnError as error:
            if workspace.typed.stacks and (reference.values or isinstance(error, _NoTargetError)):
                raise
            refusals.append(error)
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
    """Move what follows the release to the endings, where it is a target, a host or the `+cpu` of a GPU's stack."""
    release, _, tag = (reference.release or "").partition("+")
    if not tag:
        return reference
    stack = catalog.get(Reference(reference.name), workspace.config)
    is_device = tag == _ON_CPU and bool(stack.vendor.backend)
    if is_device or workspace.targets.knows(tag) or tag in map(_host_label, hosts_of(stack.settings)):
        return replace(reference, release=release, endings=(tag, *reference.endings))
    return reference


def _columns_of(
    stack: Stack, reference: Reference, workspace: Workspace, *, is_one_of_many: bool
) -> list[WantedColumn]:
    """Return the stack's column for each of its targets and hosts, or for those that the reference names."""
    stack = _with_default_lists(stack, workspace)
    if _ON_CPU in reference.endings:
        stack = replace(stack, settings=stack.settings.model_copy(update={"device": "cpu"}))
    label = workspace.options.label
    name = _name(stack, label, is_one_of_many=is_one_of_many)
    hosts = usable_hosts(stack, workspace)
    named_hosts = _named_hosts(reference, hosts, workspace)
    targets = _targets_of(stack, reference, hosts, workspace)
    if stack.settings.targets and not targets:  # so that a rerun sets them aside too
        stack = replace(stack, settings=stack.settings.model_copy(update={"targets": [NONE]}))
    hosts = named_hosts or hosts
    columns = []
    for host in hosts:
        host_ending = ""
        if len(hosts) > 1 or (named_hosts and not label):
            host_ending = f"+{_host_label(host)}"
        column = WantedColumn(name, stack, host, host_ending=host_ending)
        if targets:
            columns += as_targets(column, targets)
        elif stack.settings.device == "cpu":
            columns.append(on_cpu(column))
        else:
            columns.append(column)
    return columns


def _name(stack: Stack, label: str, *, is_one_of_many: bool) -> str:
    if label and is_one_of_many:
        return label + spell_values(stack.axes)
    return label or str(stack.reference)


def as_targets(column: WantedColumn, targets: Sequence[NamedTarget]) -> list[WantedColumn]:
    """Return the columns in which a column's stack runs as each of these targets."""
    columns = []
    for target in targets:
        name = column.name
        if len(targets) > 1 or not column.stack.settings.label:
            name += f"+{target.name}"
        columns.append(replace(column, name=name, stack=absent.as_target(column.stack, target), target=target))
    return columns


def on_cpu(column: WantedColumn) -> WantedColumn:
    """Return the column in which a column's stack runs under `--device cpu`."""
    settings = column.stack.settings.model_copy(update={"device": "cpu"})
    name = column.name
    if not settings.label:
        name += f"+{_ON_CPU}"
    return replace(column, name=name, stack=replace(column.stack, settings=settings))


def _targets_of(stack: Stack, reference: Reference, hosts: Sequence[str], workspace: Workspace) -> list[NamedTarget]:
    """Return the targets that the reference names, or else those of `--as` or of the config."""
    host_labels = [_host_label(host) for host in hosts]
    in_reference = [ending for ending in reference.endings if ending not in (_ON_CPU, *host_labels)]
    words = in_reference or stack.settings.targets
    if not words or is_none(words):
        return []
    targets = workspace.targets.named(words)
    was_typed = bool(in_reference or workspace.typed.targets)
    if rival := _flag_that_needs_real_values(stack.settings):
        if was_typed:
            raise UsageError(
                f"{rival} runs the tests for their values, and a target such as `{targets[0].name}` only compiles "
                "their kernels. Leave one of the two out."
            )
        return []
    if obstacle := absent.obstacle(stack):
        if was_typed:
            raise _NoTargetError(f"`{stack.reference}` cannot run as a target: {obstacle}")
        workspace.warn(f"`{stack.reference}` runs without the configured `targets`: {obstacle}")
        return []
    for word in words:
        if card := workspace.targets.other_card(word):
            workspace.warn(f"`{word}` has the same limits for a kernel as {card}, which is the card that tests see.")
    return targets


def _flag_that_needs_real_values(options: Options) -> str:
    if options.device == "cpu":
        return "`--device cpu`"
    if options.audit:
        return "--audit"
    return ""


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


def _named_hosts(reference: Reference, hosts: Sequence[str], workspace: Workspace) -> list[str]:
    """Return the hosts whose labels end the reference."""
    by_label = {_host_label(host): host for host in hosts if host}
    named = []
    for ending in reference.endings:
        if ending in by_label:
            named.append(by_label[ending])
        elif ending != _ON_CPU and not workspace.targets.knows(ending):
            choices = [_ON_CPU, *by_label, *(target.name for target in workspace.targets.all)]
            raise UsageError(
                f"`+{ending}` in `{reference}` is neither `+cpu`, a target, one value of an axis as in `+numpy@old`, "
                f"nor one of the stack's hosts. {suggestion(ending, choices)}"
            )
    return named


def _host_label(host: str) -> str:
    if not host:
        return ""
    name = machine_name(host)
    if "unix" in host.partition(":")[0]:
        name = host.rpartition("/")[2].removesuffix(".sock")
    return re.sub(r"[^\w.-]+", "-", name, flags=re.ASCII)
