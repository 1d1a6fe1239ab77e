"""Shipped locks, `lock`, and installing from them."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.command import REPOSITORY
from support.sources import PASSING
from torchmatrix._base.errors import UsageError
from torchmatrix._options.load import load
from torchmatrix._stacks import catalog, lockfile, locks
from torchmatrix._stacks.lockfile import Lock, Pin
from torchmatrix._stacks.resolve import Target


@pytest.mark.parametrize("name", ["cpu", "cuda", "rocm", "rocm-wsl", "xpu", "rocm@2.15.0", "cuda@2.11.0", "cpu@2.11.0"])
def test_shipped_locks_are_whole_and_of_the_right_flavour(tmp_path, name):
    stack = catalog.get(name, load(tmp_path))
    lock, origin = locks.stored(stack, Target(stack.python), tmp_path)
    lockfile.check_flavour(lock, stack.vendor.backend, stack.torch)
    assert origin == "shipped"
    assert lock.versions.keys() >= {"pytest", "pytest-xdist", "numpy", "sympy", "jinja2"}
    assert ("xformers" in lock.versions) != bool(stack.no_xformers)
    assert "://" not in (REPOSITORY / "docker/locks" / locks.file_name(stack)).read_text()


PINS = st.builds(
    Pin,
    st.from_regex(r"[a-z]{1,6}", fullmatch=True),
    st.sampled_from(["1.0", "2.15.0+rocm10.0", "3.0.dev20260101"]),
    st.lists(st.binary(min_size=32, max_size=32).map(bytes.hex), min_size=1, max_size=3),
    st.sampled_from(lockfile.SECTIONS),
)


@given(st.lists(PINS, unique_by=lambda pin: pin.name), st.sampled_from(["utf-8-sig", "utf-16"]))
def test_a_lock_reads_back_however_it_was_saved(tmp_path_factory, pins, encoding):
    path = tmp_path_factory.getbasetemp() / "lock.txt"
    path.write_bytes(Lock(pins, {"index": "xpu"}).render().replace("\n", "\r\n").encode(encoding))
    lock = locks.read(path)
    assert (sorted(lock.pins, key=str), lock.index) == (sorted(pins, key=str), "xpu")


@pytest.mark.parametrize("line", ["--index-url http://127.0.0.1", "a @ http://127.0.0.1/a.whl", "a==1", "-r other.txt"])
def test_a_lock_holds_only_hashed_pins(line):
    with pytest.raises(UsageError, match="with hashes"):
        lockfile.parse(f"# torchmatrix lock, format 1\n{line}\n", "x")


def test_lock_then_run_on_a_vendors_index(venv_desk, index):
    index.torch("whl/xpu", "2.15.0+xpu", ["triton-xpu==3.9.0"])
    wheel = index.wheel("whl/xpu", "triton-xpu", "3.9.0")
    index.torch("simple", "2.15.0")
    venv_desk.write("test_it.py", PASSING)
    venv_desk.write("torchmatrix.toml", f"[stack.xpu]\npython = '{venv_desk.python}'")
    assert venv_desk("lock", "xpu").status == 0
    assert "127.0.0.1" not in (venv_desk.folder / "torchmatrix-locks/xpu-2.15.0.txt").read_text()
    good = wheel.read_bytes()
    index.wheel("whl/xpu", "triton-xpu", "3.9.0", files={"tampered.py": ""})
    index.torch("whl/cpu", "2.15.0+cpu")
    finished = venv_desk("run", "xpu", "cpu", "--device", "cpu", env={"UV_NO_CACHE": "1"})
    assert (finished.status, finished.columns["cpu+cpu"]["status"]) == (3, "passed")
    assert "differs from the lock's hash" in finished.columns["xpu+cpu"]["reason"]
    index.wheel("whl/xpu", "triton-xpu", "3.9.0")
    assert wheel.read_bytes() == good
    facts = venv_desk("run", "xpu", "--device", "cpu").columns["xpu+cpu"]["facts"]
    assert (facts["torch"], facts["triton"], facts["lock"]) == ("2.15.0+xpu", "triton-xpu 3.9.0", "project")
    venv_desk.write("torchmatrix.toml", f"[stack.xpu]\npython = '{venv_desk.python}'\npackages = ['scipy']")
    assert json.loads(venv_desk("list", "xpu", "--json").stdout)[0]["lock"] == "outdated"
    assert venv_desk("run", "xpu", "--device", "cpu").status == 2


@pytest.mark.parametrize(
    ("table", "complaint"), [("index = 'pypi'", "needs rocm"), ("packages = ['triton']", "exactly one triton")]
)
def test_lock_refuses_the_wrong_flavour(venv_desk, index, table, complaint):
    index.torch("simple", "2.14.0")
    index.wheel("simple", "triton", "3.8.0")
    index.torch("whl/rocm7.2", "2.14.0+rocm7.2", ["triton-rocm"])
    index.wheel("whl/rocm7.2", "triton-rocm", "3.8.0")
    venv_desk.write("torchmatrix.toml", f"[stack.rocm]\n{table}")
    finished = venv_desk("lock", "rocm@2.14.0")
    assert (finished.status, complaint in finished.stdout) == (3, True), finished
    assert not (venv_desk.folder / "torchmatrix-locks").exists()


@pytest.mark.parametrize("offered", [False, True])
def test_cpu_takes_the_small_wheel_only_where_pip_is_offered_one(venv_desk, index, offered):
    index.torch("simple", "2.13.0")
    links = index.torch("links", "2.13.0+cpu").parent
    venv_desk.write("test_it.py", PASSING)
    facts = venv_desk("run", "cpu@2.13.0", env={"PIP_FIND_LINKS": str(links)} if offered else {}).column["facts"]
    assert (facts["torch"], facts["lock"]) == ("2.13.0+cpu" if offered else "2.13.0", "resolved")
