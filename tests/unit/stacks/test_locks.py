"""Choosing among the project's, the shipped and the kept locks, with no network."""

from dataclasses import replace

import pytest

from support.command import REPOSITORY
from torchmatrix._base.errors import UsageError
from torchmatrix._options.load import load
from torchmatrix._stacks import catalog, lock_cache, lockfile, locks
from torchmatrix._stacks.lockfile import Lock, Pin
from torchmatrix._stacks.resolve import Target, in_sections, inputs
from torchmatrix._stacks.sources import Sources
from torchmatrix._vendors import is_part_of_torch

SOURCES = Sources("https://mirror.example/simple", "https://torch.example/whl")


@pytest.fixture
def get(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHMATRIX_CACHE_DIR", str(tmp_path / "cache"))
    return lambda reference: catalog.get(reference, load(tmp_path))


def write_lock(path, stack, target):
    pins = [Pin("torch", f"{stack.torch}+{stack.build}", ["0" * 64]), Pin("triton", "3.5.1", ["1" * 64])]
    lock = Lock(pins, inputs(stack, target))
    path.write_text(lock.render())
    return lock


@pytest.mark.parametrize("name", ["cpu", "cuda", "rocm", "rocm-wsl", "xpu", "rocm@2.15.0", "cuda@2.11.0", "cpu@2.11.0"])
def test_shipped_locks_are_whole_and_of_the_right_flavour(get, tmp_path, name):
    stack = get(name)
    lock, origin = locks.stored(stack, Target(stack.python), tmp_path)
    lockfile.check_flavour(lock, stack.vendor.backend, stack.torch)
    assert origin == "shipped"
    assert lock.versions.keys() >= {"pytest", "pytest-xdist", "numpy", "sympy", "jinja2"}
    assert ("xformers" in lock.versions) != bool(stack.no_xformers)
    assert "://" not in (REPOSITORY / "docker/locks" / locks.file_name(stack)).read_text()


@pytest.mark.parametrize(
    ("target", "fits"), [(Target("3.13"), True), (Target("3.10"), False), (Target("3.11", "linux-aarch64"), False)]
)
def test_a_shipped_lock_fits_only_its_pythons_and_its_platform(get, tmp_path, target, fits):
    assert (locks.stored(get("cuda"), target, tmp_path) is not None) == fits


@pytest.mark.parametrize(
    ("reference", "name"),
    [
        ("cuda@2.11.0", "cuda-2.11.0.txt"),
        ("cuda@2.11.0+cu128", "cuda-2.11.0+cu128.txt"),
        ("cpu@2.11.0+cpu", "cpu-2.11.0+cpu.txt"),
        ("rocm@2.11.0+rocm7.1", "rocm-2.11.0+rocm7.1.txt"),
        ("rocm@2.11.0+rocm7.2", "rocm-2.11.0.txt"),
    ],
)
def test_file_names(get, reference, name):
    stack = get(reference)
    assert locks.file_name(stack) == name
    on_cpu = replace(stack, vendor=replace(stack.vendor, device="cpu"))
    assert locks.file_name(on_cpu) == name


def test_a_lock_that_the_first_release_named_without_its_build_serves_that_build_alone(get, tmp_path):
    other_build = get("rocm@2.14.0+rocm7.14")
    target = Target(other_build.python)
    lock = write_lock(tmp_path / "rocm-2.14.0.txt", other_build, target)
    assert locks.stored(other_build, target, tmp_path) == (lock, "project")
    assert locks.stored(get("rocm@2.14.0"), target, tmp_path) is None


def test_a_lock_that_the_first_release_wrote_with_setuptools_too_late_is_mended(get, tmp_path):
    stack = get("rocm-wsl@2.15.0")
    versions = {"torch": "2.15.0+rocm10.0", "triton-rocm": "3.9.0", "rocm": "10.0.0", "setuptools": "70.2.0"}
    pins = [Pin(name, version, ["0" * 64], "vendor") for name, version in versions.items()]
    (tmp_path / "rocm-wsl-2.15.0.txt").write_text(Lock(pins, inputs(stack, Target(stack.python))).render())
    chosen = locks.choose(stack, Target(stack.python), tmp_path, SOURCES, print)
    assert (chosen.origin, chosen.lock.section("torch").split()[0]) == ("project", "setuptools==70.2.0")


def test_shipped_locks_differ_only_where_torch_forces_it():
    versions = {}
    for path in (REPOSITORY / "docker/locks").iterdir():
        lock = lockfile.read(path)
        for name, version in lock.versions.items():
            key = name
            if name == "setuptools":  # torch 2.11 has an upper bound on it
                key += lock.versions["torch"].partition("+")[0]
            if not is_part_of_torch(name):
                assert versions.setdefault(key, version) == version, (path.name, name)


def test_digests_and_cache_keys_are_those_of_the_first_release(get):
    kept = lock_cache.resolved_path(get("cuda@2.9.1+cu128"), Target("3.12"), SOURCES)
    assert kept.name == "cuda-2.9.1-f8fdd0bc07ff6ba4.txt"
    lock = Lock([Pin("torch", "2.9.1", ["0" * 64]), Pin("numpy", "2.0", ["1" * 64, "2" * 64])])
    assert lock.digest == "f711ac808d3c443a"


def test_the_projects_lock_wins_until_the_stack_changes(get, tmp_path):
    stack = get("xpu")
    target = Target(stack.python)
    lock = write_lock(tmp_path / locks.file_name(stack), stack, target)
    chosen = locks.choose(stack, target, tmp_path, SOURCES, print)
    assert (chosen.lock, chosen.origin, chosen.index_url) == (lock, "project", "https://torch.example/whl/xpu")
    with pytest.raises(UsageError, match="made for other pins"):
        locks.choose(replace(stack, packages=["scipy"]), target, tmp_path, SOURCES, print)


def test_a_kept_lock_is_not_resolved_again_and_holds_no_credentials(get, tmp_path):
    stack = replace(get("cuda@2.9.1+cu128"), index="https://me:secret@wheels.example/simple")
    target = Target(stack.python)
    lock = write_lock(lock_cache.resolved_path(stack, target, SOURCES), stack, target)
    chosen = locks.choose(stack, target, tmp_path, SOURCES, print)
    assert (chosen.lock, chosen.origin, chosen.index_url) == (lock, "resolved", stack.index)
    assert "secret" not in lock.render()


def test_the_torch_section_holds_only_what_every_stack_of_the_release_has(get):
    pins = [Pin(name, "1") for name in ("torch", "nvidia-cublas", "setuptools", "xformers", "pytest")]
    sections = [pin.section for pin in in_sections([*pins, Pin("triton", "1", section="vendor")], get("cuda"))]
    assert sections == ["torch", "torch", "torch", "tools", "tools", "vendor"]
