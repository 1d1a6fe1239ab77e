"""`repro`, `pack` and `snapshot`."""

import contextlib
import json
import shlex
import subprocess
import sys
import tempfile
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

from torchmatrix._base.errors import BuildError, Exit, UsageError
from torchmatrix._base.files import digest, saved_stacks_folder, write_text
from torchmatrix._base.processes import interrupts
from torchmatrix._base.text import first_line, plural
from torchmatrix._commands.repro import bundle, pinning, saving, sent
from torchmatrix._commands.repro.paste import INDEX_BUILD
from torchmatrix._commands.repro.proposal import EXACT, GUESSED, Proposal, propose
from torchmatrix._commands.repro.sent import Sent
from torchmatrix._options.model import Options
from torchmatrix._project import files
from torchmatrix._protocol.outcome import RED
from torchmatrix._report import terminal
from torchmatrix._results.analysis.baseline import package_changes
from torchmatrix._results.storage import folder
from torchmatrix._run import environment
from torchmatrix._run import main as runner
from torchmatrix._run.plan import plan_columns
from torchmatrix._run.progress import Commentary, Display
from torchmatrix._run.workspace import Workspace
from torchmatrix._runtimes.local import CurrentRuntime
from torchmatrix._stacks import catalog
from torchmatrix._stacks.lockfile import Lock
from torchmatrix._vendors import VENDORS
from torchmatrix._vendors.machine import local_machine
from torchmatrix._vendors.model import Hardware, NoDeviceError, Wheel

_WHOLE_LISTS = ("column", "snapshot", "pip_freeze", "pip_list", "uv_pip_list")


def _own_hardware(vendor: str) -> Hardware:
    with contextlib.suppress(NoDeviceError, KeyError):
        return VENDORS[vendor].find(local_machine(), Wheel())
    return Hardware()


def _from_lock(received: Sent, lock: Lock, trust: bool) -> Proposal:
    vendor, index = received.environment.vendor, lock.index
    is_ours = index in ("pypi", "local") or INDEX_BUILD.fullmatch(index.removeprefix("nightly/").removeprefix("test/"))
    if not is_ours and not trust:
        raise UsageError(
            f"the sender's lock takes wheels from {index[:200]}, which is not an index of ours. Add "
            "--trust to allow it."
        )
    proposal = Proposal(
        vendor, {"extends": vendor, **({"python": python} if (python := received.environment.python) else {})}
    )
    proposal.say("wheels", EXACT, f"torch {lock.versions['torch']} and {len(lock.pins) - 1} more, by hash")
    proposal.say("python", EXACT if python else GUESSED, python or "the column does not say")
    return proposal


def _proposal(received: Sent, options: Options, hardware: Hardware) -> Proposal:
    if received.lock:
        proposal = _from_lock(received, received.lock, options.trust)
    else:
        archs = sorted({gpu.arch for gpu in hardware.gpus if gpu.arch})
        proposal = propose(received.environment, archs=archs, trust=options.trust, today=date.today())
    if options.other_python and options.other_python != proposal.table.get("python"):
        proposal.table["python"] = options.other_python
        proposal.say(
            "python",
            GUESSED,
            f"{options.other_python}, as --python asks; theirs is {received.environment.python or 'unknown'}",
        )
    if received.record:
        settings = received.record.invocation
        proposal.table |= {
            "hash-seed": settings.hash_seed,
            "test-timeout": settings.test_timeout,
            "workers": settings.workers,
        }
        proposal.table |= {"env": settings.env} if options.trust and settings.env else {}
    return proposal


def _reading(received: Sent, hardware: Hardware) -> dict[str, Any]:
    found = received.environment
    keys = ("format", "vendor", "os", "python", "torch", "channel", "index", "triton", "xformers", "gpus", "driver")
    here = {"gpus": [gpu.name for gpu in hardware.gpus] or None, "driver": hardware.driver or None}
    return {**{key: getattr(found, key) for key in keys}, "build_backend": found.backend, "this_machine": here}


def _describe(report: dict[str, Any], proposal: Proposal) -> str:
    def machine(facts: dict[str, Any]) -> str:
        return ", ".join(
            [
                *dict.fromkeys(facts["gpus"] or ["no GPU named"]),
                *([f"driver {facts['driver']}"] if facts["driver"] else []),
            ]
        )

    lines = [f"Read as {report['format']}: torch {report['torch']} for {report['build_backend']}", ""]
    lines += [f"  {part.name:<10} {part.status:<13} {part.why}" for part in proposal.parts]
    here = machine(report["this_machine"]).replace("no GPU named", "no GPU of that vendor")
    if proposal.vendor != "cpu":
        lines += ["", f"  theirs     {machine(report)}", f"  here       {here}"]
    return "\n".join(lines)


def _build(name: str, proposal: Proposal, received: Sent, request: Workspace, trust: bool) -> dict[str, str]:
    """Saves the stack, builds it, and returns what is installed in it."""
    workspace = request.with_flags(stacks=[name], suite=["environment"], device="cpu")
    values = Options.model_validate({**workspace.config.values.given(), "stack": {name: proposal.table}})
    stack = catalog.get(name, replace(workspace.config, values=values))
    runtime = workspace.runtimes.choose(stack, next(iter(request.flags.get("host", [])), ""))
    if runtime.name == "current":
        raise UsageError("`repro` builds an environment, and `--runtime current` builds nothing. Use docker or venv.")
    if runtime.name == "venv" and not trust:
        raise UsageError(
            "outside a container, the sender's choice of packages would run as you. Start a container "
            "engine, or add --trust."
        )
    with interrupts.deferred(), Display().shown() as display:
        progress, lock = Commentary(display, name), received.lock
        if lock is None and not stack.image and (target := runtime.target(stack)):
            progress.step("resolving the sender's versions")
            lock = pinning.lock_for(proposal, stack, target, workspace.config, workspace.sources, progress.log)
        saving.save(name, proposal.table, lock)
        workspace = workspace.with_flags()
        return environment.installed_packages(plan_columns(workspace)[0], workspace, progress)


def _differences(received: Sent, installed: dict[str, str]) -> dict[str, tuple[str | None, str | None]]:
    found = received.environment
    theirs = {"torch": found.torch, **found.packages.versions}
    changes = package_changes(theirs, installed)
    # collect_env lists only some packages, so ours are not extra for being absent from it.
    return {
        name: pair for name, pair in changes.items() if name != "python" and (pair[0] or found.format in _WHOLE_LISTS)
    }


def _rerun_request(name: str, received: Sent, workspace: Workspace, trust: bool) -> Workspace | str:
    """The run that repeats the failures, or why there is none."""
    assert received.record is not None
    selection = received.record.selection
    # pytest's options can load code and delete folders, so without trust only the failed tests' paths are passed.
    paths = list(dict.fromkeys(test.partition("::")[0] for test in received.failed))
    out = workspace.flags.get("out") or str(workspace.config.path("out") / name)
    rerun = workspace.with_flags(
        stacks=[name],
        only=received.failed,
        full=selection.full,
        cold=True,
        device="cpu" if received.record.invocation.device == "cpu" else workspace.options.device,
        typed_pytest_args=selection.pytest_args if trust else paths,
        out=out,
    )
    if selection.suites:
        return rerun.with_flags(suite=selection.suites, project=None)
    if workspace.options.project:
        return rerun
    if received.source and trust:
        project, config = saving.adopt_source(received.source, saved_stacks_folder() / name, workspace.config)
        return rerun.with_flags(project=project, config=config)
    if files.looks_like_project(workspace.folder) and workspace.project.digest == received.record.source:
        return rerun
    return (
        "their test code is enclosed, and running it needs --trust"
        if received.source
        else "name a copy of their project with --project"
    )


def _rerun(request: Workspace, received: Sent) -> tuple[int, list[str]]:
    with contextlib.redirect_stdout(sys.stderr):
        outcome = runner.run(request)
    results = {
        test: result
        for columns in outcome.columns.values()
        for column in columns
        for test, result in column.results.items()
    }
    return outcome.status, [test for test in received.failed if test in results and results[test].outcome in RED]


def repro(request: Workspace) -> int:
    options = request.options
    screen, workspace, status = terminal.console(stderr=options.as_json), request, int(Exit.OK)
    with tempfile.TemporaryDirectory(prefix="torchmatrix-") as scratch:
        received = sent.read(options.sent, Path(scratch))
        hardware = _own_hardware(received.environment.vendor)
        proposal, report = _proposal(received, options, hardware), _reading(received, hardware)
        identity = digest(proposal.table, proposal.pins, received.lock and received.lock.digest)[:6]
        name = options.stack_name or f"{'repro' if proposal.is_same_torch else 'nearest'}-{proposal.vendor}-{identity}"
        saving.check_name(name, workspace.config)
        try:
            installed = None if options.dry_run else _build(name, proposal, received, request, options.trust)
        finally:
            terminal.say(screen, _describe(report, proposal))
        if installed is not None:
            report["differences"] = changes = _differences(received, installed)
            lines = [
                f"  {key}: theirs {was or 'absent'}, here {now or 'absent'}" for key, (was, now) in changes.items()
            ]
            terminal.say(
                screen,
                "\n".join([f"\nBuilt {name}. Packages that differ from theirs: {len(changes) or 'none'}", *lines]),
            )
            no_gpu = ["--device", "cpu"] if proposal.vendor != "cpu" and not hardware.gpus else []
            runtime = ["--runtime", request.flags["runtime"]] if "runtime" in request.flags else []
            report["commands"] = [
                shlex.join(["torchmatrix", verb, name, *runtime, *no_gpu]) for verb in ("run", "shell")
            ]
            terminal.say(screen, "\n  ".join(["\nUse it with:", *report["commands"]]))
            if received.failed:
                rerun = _rerun_request(name, received, workspace, options.trust)
                if isinstance(rerun, str):
                    terminal.say(screen, f"\nTheir {plural(len(received.failed), 'failed test')} did not run: {rerun}.")
                else:
                    status, report["reproduced"] = _rerun(rerun, received)
                    terminal.say(
                        screen,
                        f"Reproduced {len(report['reproduced'])} of their {plural(len(received.failed), 'failure')}.",
                        "bold",
                    )
    if options.as_json:
        print(
            json.dumps(
                {**report, "stack": name, "parts": [vars(part) for part in proposal.parts], "failed": received.failed},
                indent=1,
            )
        )
    return status


def pack(workspace: Workspace) -> Exit:
    path, file, with_source = workspace.typed.column_folder, workspace.typed.out_file, workspace.typed.with_source
    column = bundle.one_column(path)
    record, project = folder.read_record(column), None
    if with_source and not record.selection.suites:
        project = workspace.project
        if project.digest != record.source:
            print(f"warning: {project.root} has changed since this column ran.", file=sys.stderr)
    file = file or Path(f"{column.resolve().name}.torchmatrix.zip")
    bundle.pack(column, file, project)
    print(
        f"Wrote {file}. Whoever gets it runs: torchmatrix repro {shlex.quote(file.name)}{' --trust' if project else ''}"
    )
    return Exit.OK


def snapshot(workspace: Workspace) -> Exit:
    interpreter, file = workspace.typed.interpreter or None, workspace.typed.out_file
    python = CurrentRuntime(interpreter).python
    script = Path(__file__).with_name("snapshot_script.py").read_text(encoding="utf-8")
    with tempfile.TemporaryDirectory() as elsewhere:  # a torch checkout in the working folder would be imported
        done = subprocess.run([python, "-"], input=script, cwd=elsewhere, capture_output=True, text=True, check=False)
    if done.returncode:
        cause = first_line(done.stderr.strip().rpartition("\n")[2])
        raise BuildError(f"{python} cannot be described: {cause}\nName the Python that has torch with --interpreter.")
    if file:
        write_text(file, done.stdout)
    else:
        print(done.stdout, end="")
    return Exit.OK
