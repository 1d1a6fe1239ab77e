"""`repro` rebuilds someone's environment, and runs their failed tests in it."""

import json
import tempfile
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

from torchmatrix._base.errors import Exit, UsageError
from torchmatrix._base.files import digest
from torchmatrix._base.processes import interrupts
from torchmatrix._base.text import plural
from torchmatrix._commands.repro import describing, pinning, platforms, rerunning, saving, senders_options, sent
from torchmatrix._commands.repro.paste import INDEX_BUILD, Environment
from torchmatrix._commands.repro.platforms import Platform
from torchmatrix._commands.repro.proposal import EXACT, GUESSED, Proposal, propose
from torchmatrix._commands.repro.senders_tests import NoTestsError, find_tests
from torchmatrix._commands.repro.sent import Sent
from torchmatrix._options.model import Options, StackTable
from torchmatrix._options.toml import validate
from torchmatrix._report import terminal
from torchmatrix._run import environment
from torchmatrix._run.plan import hosts_of, plan_columns
from torchmatrix._run.progress import ConsoleProgress, Display
from torchmatrix._run.workspace import Workspace
from torchmatrix._runtimes.interface import Runtime
from torchmatrix._stacks import catalog
from torchmatrix._stacks.lockfile import Lock
from torchmatrix._stacks.model import Stack
from torchmatrix._vendors import CPU, VENDORS
from torchmatrix._vendors.machine import local_machine
from torchmatrix._vendors.model import Hardware, NoDeviceError, Wheel


def repro(workspace: Workspace) -> int:
    with tempfile.TemporaryDirectory(prefix="torchmatrix-") as scratch:
        received = sent.read(workspace.options.sent, Path(scratch))
        reproduction = _Reproduction(received, workspace)
        status = reproduction.carry_out()
    if workspace.options.as_json:
        print(json.dumps(reproduction.json, indent=1))
    return status


class _Reproduction:
    """Each step says what it did, and adds that to what `--json` prints."""

    def __init__(self, received: Sent, workspace: Workspace) -> None:
        self._received = received
        self._workspace = workspace
        self._screen = terminal.console(stderr=workspace.options.as_json)
        self._hardware = _own_hardware(received.environment.vendor)
        self._proposal = _propose(received, workspace.options, self._hardware)
        self._platform = Platform.of_local_containers()  # until the runtime is known
        self._name = workspace.options.stack_name or _default_name(self._proposal, received)
        self.json = describing.as_json(received.environment, self._hardware)
        self.json["stack"] = self._name
        self.json["failed"] = received.failed
        self.json["target"] = received.target or None

    def carry_out(self) -> int:
        saving.check_name(self._name, self._workspace.config)
        if self._workspace.options.dry_run:
            self._show_proposal()
            return Exit.OK
        try:
            installed = self._save_and_build()
        finally:  # only now, since resolving may change how close a part comes
            self._show_proposal()
        self._show_differences(installed)
        if self._received.record is None:
            self._show_commands({})
            return Exit.OK
        try:
            tests = find_tests(self._name, self._received, self._workspace)
        except NoTestsError as error:
            self._explain_absent_tests(str(error))
            return Exit.OK
        self._show_commands(tests)
        if not self._received.failed:
            return Exit.OK
        return self._rerun_failures(tests)

    def _save_and_build(self) -> dict[str, str]:
        """Save the stack, build it, and return what is installed in it."""
        workspace = self._workspace.with_flags(stacks=[self._name], suite=["environment"], device="cpu")
        stack = self._proposed_stack(workspace)
        runtime = workspace.runtimes.choose(stack, hosts_of(stack.settings)[0])
        _check_runtime(runtime, workspace.options)
        with interrupts.deferred(), Display().shown() as display:
            progress = ConsoleProgress(display, self._name)
            lock = self._received.lock
            target = runtime.target(stack)
            assert target is not None
            self._platform = Platform.parse(target.platform)
            if lock is None and not stack.image:
                progress.step("resolving the sender's versions")
                lock = pinning.lock_for(
                    self._proposal, stack, target, workspace.config, workspace.sources, progress.log
                )
            saving.save(self._name, self._proposal.table, lock)
            saving.save_layer(self._name, self._received.layer, trust=workspace.options.trust)
            workspace = workspace.with_flags()  # it reads the config again, and so finds the saved stack
            return environment.installed_packages(plan_columns(workspace)[0], workspace, progress)

    def _proposed_stack(self, workspace: Workspace) -> Stack:
        table = validate(StackTable, self._proposal.table, Path(self._name))
        values = workspace.config.values.model_copy(update={"stack": {self._name: table}})
        return catalog.get(self._name, replace(workspace.config, values=values))

    def _show_proposal(self) -> None:
        parts = platforms.parts_on(self._proposal.parts, self._received.platform, self._platform)
        self.json["parts"] = [vars(part) for part in parts]
        hardware = None
        if self._proposal.vendor != CPU.name and not self._received.target:
            hardware = self._hardware
        self._say(describing.describe_proposal(self._received.environment, parts, hardware))

    def _show_differences(self, installed: dict[str, str]) -> None:
        differences = describing.find_differences(self._received.environment, installed)
        self.json["differences"] = differences
        self._say(f"\nBuilt {self._name}. {describing.describe_differences(differences)}")

    def _show_commands(self, tests: dict[str, Any], heading: str = "Use it with:") -> None:
        """Print commands that open the stack, with the tests that these options select."""
        lacks_gpu = self._proposal.vendor != CPU.name and not self._hardware.gpus
        commands = rerunning.commands(self._name, self._received, self._workspace, tests, lacks_gpu=lacks_gpu)
        self.json["commands"] = commands
        self._say("\n  ".join([f"\n{heading}", *commands]))

    def _explain_absent_tests(self, advice: str) -> None:
        if not self._received.folder_with_source:
            self._show_commands({}, "Use it, without their code, with:")
        if self._received.failed:
            self._say(f"\nTheir {plural(len(self._received.failed), 'failed test')} did not run: {advice}.")
        else:
            self._say(f"\nTheir tests are not at hand: {advice}.")

    def _rerun_failures(self, tests: dict[str, Any]) -> int:
        rerun = rerunning.rerun_failures(self._name, self._received, self._workspace, tests)
        self.json["reproduced"] = rerun.reproduced
        failures = plural(len(self._received.failed), "failure")
        self._say(f"Reproduced {len(rerun.reproduced)} of their {failures}.", "bold")
        return rerun.status

    def _say(self, text: str, style: str = "") -> None:
        terminal.say(self._screen, text, style)


def _own_hardware(vendor: str) -> Hardware:
    if vendor not in VENDORS:
        return Hardware()
    try:
        return VENDORS[vendor].find(local_machine(), Wheel())
    except NoDeviceError:
        return Hardware()


def _propose(received: Sent, options: Options, hardware: Hardware) -> Proposal:
    theirs = received.environment
    if received.lock:
        proposal = _propose_their_lock(theirs, _whole_lock(received), options.trust)
    else:
        archs = sorted({gpu.arch for gpu in hardware.gpus if gpu.arch})
        proposal = propose(theirs, archs=archs, trust=options.trust, today=date.today())
    python = options.other_python
    if python and python != proposal.table.get("python"):
        proposal.table["python"] = python
        proposal.say("python", GUESSED, f"{python}, as --python asks; theirs is {theirs.python or 'unknown'}")
    if received.record:
        proposal.table |= senders_options.from_column(received.record.invocation, trust=options.trust)
    return proposal


def _whole_lock(received: Sent) -> Lock:
    """Return the sender's lock, with what their project added to it."""
    assert received.lock is not None
    pins = {pin.name: pin for pin in (*received.lock.pins, *received.layer)}
    return Lock(list(pins.values()), received.lock.header)


def _propose_their_lock(theirs: Environment, lock: Lock, trust: bool) -> Proposal:
    build = lock.index.removeprefix("nightly/").removeprefix("test/")
    is_our_index = lock.index in ("pypi", "local") or INDEX_BUILD.fullmatch(build)
    if not is_our_index and not trust:
        raise UsageError(
            f"the sender's lock takes wheels from {lock.index[:200]}, which is not an index of ours. Add --trust to "
            "allow it."
        )
    proposal = Proposal(theirs.vendor, {"extends": theirs.vendor})
    proposal.say("wheels", EXACT, f"torch {lock.versions['torch']} and {len(lock.pins) - 1} more, by hash")
    if theirs.python:
        proposal.table["python"] = theirs.python
        proposal.say("python", EXACT, theirs.python)
    else:
        proposal.say("python", GUESSED, "the column does not say")
    return proposal


def _default_name(proposal: Proposal, received: Sent) -> str:
    origins: list[object] = [None]
    if received.lock:
        origins = [_whole_lock(received).digest]
    if received.record:  # its code and its config are kept under this name, and another pack must not replace them
        origins += [received.record.source, received.record.id]
    identity = digest(proposal.table, proposal.pins, *origins)[:6]
    if proposal.is_same_torch and not platforms.differences(received.platform, Platform.of_local_containers()):
        return f"repro-{proposal.vendor}-{identity}"
    return f"nearest-{proposal.vendor}-{identity}"


def _check_runtime(runtime: Runtime, options: Options) -> None:
    if runtime.name == "current":
        raise UsageError("`repro` builds an environment, and `--runtime current` builds nothing. Use docker or venv.")
    if runtime.name == "venv" and not options.trust:
        raise UsageError(
            "outside a container, the sender's choice of packages would run as you. Start a container engine, or add "
            "--trust."
        )
