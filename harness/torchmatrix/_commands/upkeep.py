"""The commands about this machine and its stacks: `list`, `doctor`, `lock` and `clean`."""

import json
import os
import shutil
from collections.abc import Iterator
from typing import Any

from docker.errors import APIError, NotFound

from torchmatrix._base.errors import BuildError, Exit, UsageError
from torchmatrix._base.files import cache_folder, folder_size, write_text
from torchmatrix._base.processes import discard, is_held
from torchmatrix._base.text import plural
from torchmatrix._options.model import StackTable
from torchmatrix._report import terminal
from torchmatrix._run.plan import all_references, plan_columns
from torchmatrix._run.workspace import Workspace
from torchmatrix._runtimes import ownership
from torchmatrix._runtimes.docker import buildkit
from torchmatrix._runtimes.docker.context import REPOSITORY
from torchmatrix._runtimes.docker.engine import IMAGE_LABEL, Engine
from torchmatrix._runtimes.docker.runtime import CACHE_VOLUME
from torchmatrix._stacks import catalog, locks
from torchmatrix._stacks.model import Stack
from torchmatrix._stacks.resolve import Target, resolve

_CACHE_PARTS = ("venvs", "jobs", "locks", "wheels", "durations", "slurm", "bisect")
_GIB_FOR_A_STACK = 12


def _entry(reference: str, stack: Stack, workspace: Workspace) -> dict[str, Any]:
    try:
        stored = None if stack.image else locks.stored(stack, Target(stack.python), workspace.config.path("locks"))
        origin = "none" if stack.image else stored[1] if stored else "resolved"
    except UsageError:
        stored, origin = None, "outdated"
    return {
        "id": reference,
        "name": stack.name,
        "vendor": stack.vendor.name,
        "torch": None if stack.image else stack.torch,
        "build": None if stack.image else stack.build,
        "python": None if stack.image else stack.python,
        "xformers": stored[0].versions.get("xformers") if stored else None,
        "no_xformers": stack.no_xformers or None,
        "lock": origin,
        "image": stack.image or None,
    }


def list_stacks(workspace: Workspace) -> Exit:
    entries = [_entry(name, catalog.get(name, workspace.config), workspace) for name in all_references(workspace)]
    if workspace.options.as_json:
        print(json.dumps(entries))  # on one line, as a CI output must be
    else:
        keys = ["id", "vendor", "torch", "build", "python", "xformers", "lock"]
        rows = [[str(entry[key] or "-") for key in keys] for entry in entries]
        terminal.console().print(terminal.table([["stack", *keys[1:]], *rows]))
    return Exit.OK


def _machine_checks(workspace: Workspace) -> Iterator[tuple[bool, str]]:
    engine = workspace.runtimes.docker().engine
    try:
        yield True, f"engine: {engine.description} at {engine.url}"
    except BuildError as error:
        yield False, f"engine: {error}"
    compiler = shutil.which(os.environ.get("CXX", "g++"))
    yield bool(compiler), f"compiler: {compiler or 'no g++. torch.compile needs it outside containers: install g++.'}"
    free = shutil.disk_usage(cache_folder()).free / 1024**3
    fix = "" if free > _GIB_FOR_A_STACK else f". A stack can take {_GIB_FOR_A_STACK}: run `torchmatrix clean`."
    yield not fix, f"disk: {free:.0f} GiB free in {cache_folder()}{fix}"


def doctor(workspace: Workspace) -> Exit:
    """It fails only for a stack that was asked for by name."""
    screen, request = terminal.console(), workspace.typed
    findings = list(_machine_checks(workspace))
    plans = plan_columns(workspace.with_flags(stacks=all_references(workspace), releases=[]))
    for plan in plans:
        hardware = plan.devices.hardware
        found = [f"{gpu.name} ({gpu.arch})".removesuffix(" ()") for gpu in hardware.gpus]
        found += [f"driver {hardware.driver}"] if hardware.driver else []
        ready = ", ".join([f"can run, with the {plan.runtime.name} runtime", *found])
        findings.append(
            (not (plan.no_device or plan.unreachable), f"{plan.id}: {plan.no_device or plan.unreachable or ready}")
        )
    for is_fine, text in findings:
        terminal.say(screen, f"{'ok' if is_fine else 'no'}  {text}", "green" if is_fine else "yellow")
    if any(plan.no_device for plan in plans):
        terminal.say(
            screen, "\nWithout its GPU, a stack still runs with `--device cpu`, or on another machine with `--host`."
        )
    return Exit.INCOMPLETE if request.stacks and any(plan.no_device or plan.unreachable for plan in plans) else Exit.OK


def lock(workspace: Workspace) -> Exit:
    screen, status = terminal.console(), Exit.OK
    stacks = [catalog.get(name, workspace.config) for name in all_references(workspace)]
    for kept in cache_folder("locks").glob("layer-*.json"):  # the project's own requirements are resolved anew too
        kept.unlink()
    for stack in stacks:
        if stack.image or stack.lock_file:
            terminal.say(screen, f"{stack.name}: fixed by its {'image' if stack.image else 'lock file'}")
            continue
        path = workspace.config.path("locks") / locks.file_name(stack)
        try:
            resolved = resolve(stack, Target(stack.python), workspace.sources, discard)
        except BuildError as error:
            terminal.say(screen, f"{stack.name}: {error}", "red")
            status = Exit.INCOMPLETE
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        write_text(path, resolved.render())
        terminal.say(screen, f"{stack.name}: wrote {path}, with {plural(len(resolved.pins), 'package')}")
    return status


def _clean_engine(engine: Engine, dry_run: bool) -> Iterator[str]:
    api = engine.api
    with engine.errors("cleaning"):
        if not dry_run and (count := engine.remove_leftovers()):
            yield plural(count, "leftover container")
        # Newest first: a project's image stands on its stack's.
        images = sorted(api.images(filters={"label": IMAGE_LABEL}), key=lambda image: -image["Created"])
        tags = [
            tag
            for image in images
            for tag in image.get("RepoTags") or ()
            if tag.removeprefix("localhost/").removeprefix("docker.io/library/").startswith(f"{REPOSITORY}:")
        ]
        removals = [(f"image {tag}", api.remove_image, tag) for tag in tags]
        removals += [
            (f"volume {found['Name']}", api.remove_volume, found["Name"])
            for found in api.volumes()["Volumes"] or ()
            if found["Name"] == CACHE_VOLUME
        ]
        for name, remove, argument in removals:
            try:
                if not dry_run:
                    remove(argument)
                yield name
            except NotFound:
                continue
            except APIError:
                yield f"nothing of {name}, which is in use"
        if not dry_run:
            api.prune_images(filters={"label": IMAGE_LABEL, "dangling": True})
            buildkit.drop_unused_layers(engine)


def clean(workspace: Workspace) -> Exit:
    dry_run = workspace.options.dry_run
    screen, verb = terminal.console(), "would remove" if dry_run else "removed"
    if not dry_run and any(is_held(path) for path in cache_folder("runs").glob("*.lock")):
        raise BuildError("another run is using these caches. Clean up once it has ended.")
    config = workspace.config
    named = [config.settings([table]).host for table in (StackTable(), *config.values.stack.values())]
    for host in dict.fromkeys(host for hosts in named for host in ([hosts] if isinstance(hosts, str) else hosts)):
        try:
            for name in _clean_engine(workspace.runtimes.docker(host).engine, dry_run):
                terminal.say(screen, f"{verb} {name}")
        except BuildError as error:
            terminal.say(screen, f"no image was removed: {error}", "dim")
    for folder in (cache_folder() / part for part in _CACHE_PARTS):
        if folder.is_dir() and (size := folder_size(folder)):
            terminal.say(screen, f"{verb} {folder} ({size / 1024**2:,.0f} MiB)")
            if not dry_run:
                ownership.remove_tree(folder)
    terminal.say(screen, "Downloads are in uv's own cache, which `uv cache clean` empties.", "dim")
    return Exit.OK
