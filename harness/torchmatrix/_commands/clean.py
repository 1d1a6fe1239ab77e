"""`clean` removes the images, venvs and caches that torchmatrix made."""

from collections.abc import Callable, Iterator

from docker.errors import APIError, NotFound

from torchmatrix._base.errors import BuildError, Exit
from torchmatrix._base.files import folder_size
from torchmatrix._base.locations import cache_folder
from torchmatrix._base.processes import is_held
from torchmatrix._base.text import plural
from torchmatrix._report import terminal
from torchmatrix._run.plan import hosts_of
from torchmatrix._run.workspace import Workspace
from torchmatrix._runtimes import ownership
from torchmatrix._runtimes.docker import buildkit
from torchmatrix._runtimes.docker.context import REPOSITORY
from torchmatrix._runtimes.docker.engine import IMAGE_LABEL, Engine
from torchmatrix._runtimes.docker.runtime import CACHE_VOLUME

_CACHE_PARTS = ("venvs", "jobs", "locks", "wheels", "durations", "slurm", "bisect")


def clean(workspace: Workspace) -> Exit:
    dry_run = workspace.options.dry_run
    verb = "would remove"
    if not dry_run:
        verb = "removed"
        if any(is_held(path) for path in cache_folder("runs").glob("*.lock")):
            raise BuildError("another run is using these caches. Clean up once it has ended.")
    screen = terminal.console()
    for host in _all_hosts(workspace):
        try:
            for name in _clean_engine(workspace.runtimes.docker(host).engine, dry_run):
                terminal.say(screen, f"{verb} {name}")
        except BuildError as error:
            terminal.say(screen, f"no image was removed: {error}", "dim")
    for name in _clean_cache(dry_run):
        terminal.say(screen, f"{verb} {name}")
    terminal.say(screen, "Downloads are in uv's own cache, which `uv cache clean` empties.", "dim")
    return Exit.OK


def _all_hosts(workspace: Workspace) -> list[str]:
    hosts = hosts_of(workspace.options)
    for table in workspace.options.stack.values():
        hosts += hosts_of(workspace.config.settings([table]))
    return list(dict.fromkeys(hosts))


def _clean_cache(dry_run: bool) -> Iterator[str]:
    """Empty the cache folder, and name each thing that goes."""
    for part in _CACHE_PARTS:
        folder = cache_folder() / part
        if not folder.is_dir() or not any(folder.iterdir()):
            continue
        size = folder_size(folder)
        if not dry_run:
            ownership.remove_tree(folder)
        yield f"{folder} ({size / 1024**2:,.0f} MiB)"
    # This folder stays, since the labels of our containers are made from its inode.
    runs = cache_folder("runs")
    dead_locks = [path for path in runs.glob("*.lock") if not is_held(path)]
    if dead_locks:
        if not dry_run:
            ownership.remove_dead_locks()
        yield f"{plural(len(dead_locks), 'lock file')} of ended runs in {runs}"


def _clean_engine(engine: Engine, dry_run: bool) -> Iterator[str]:
    """Remove our containers, images and volume from an engine, and name each thing that goes."""
    with engine.errors("cleaning"):
        if not dry_run:
            leftovers = engine.remove_leftovers()
            if leftovers:
                yield plural(leftovers, "leftover container")
        for tag in _own_image_tags(engine):
            yield from _remove("image", tag, engine.api.remove_image, dry_run)
        for volume in engine.api.volumes()["Volumes"] or ():
            if volume["Name"] == CACHE_VOLUME:
                yield from _remove("volume", CACHE_VOLUME, engine.api.remove_volume, dry_run)
        if not dry_run:
            engine.api.prune_images(filters={"label": IMAGE_LABEL, "dangling": True})
            buildkit.drop_unused_layers(engine)


def _own_image_tags(engine: Engine) -> list[str]:
    images = engine.api.images(filters={"label": IMAGE_LABEL})
    tags = []
    # Newest first, since a project's image stands on its stack's.
    for image in sorted(images, key=lambda image: image["Created"], reverse=True):
        for tag in image.get("RepoTags") or ():
            short_tag = tag.removeprefix("localhost/").removeprefix("docker.io/library/")
            if short_tag.startswith(f"{REPOSITORY}:"):
                tags.append(tag)
    return tags


def _remove(kind: str, name: str, remove: Callable[[str], object], dry_run: bool) -> Iterator[str]:
    try:
        if not dry_run:
            remove(name)
    except NotFound:
        return
    except APIError:
        yield f"nothing of {kind} {name}, which is in use"
    else:
        yield f"{kind} {name}"
