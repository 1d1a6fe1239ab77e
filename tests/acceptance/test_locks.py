"""`lock`, and installing from locks."""

import json

import pytest

from support.sources import PASSING


@pytest.mark.slow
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


def test_lock_refuses_the_wrong_flavour(venv_desk, index):
    index.torch("simple", "2.14.0")
    venv_desk.write("torchmatrix.toml", "[stack.rocm]\nindex = 'pypi'")
    finished = venv_desk("lock", "rocm@2.14.0")
    assert (finished.status, "needs rocm" in finished.stdout) == (3, True), finished
    assert not (venv_desk.folder / "torchmatrix-locks").exists()


@pytest.mark.parametrize(("offered", "torch"), [(False, "2.13.0"), (True, "2.13.0+cpu")])
@pytest.mark.slow
def test_cpu_takes_the_small_wheel_only_where_pip_is_offered_one(venv_desk, index, offered, torch):
    index.torch("simple", "2.13.0")
    if offered:
        venv_desk.env["PIP_FIND_LINKS"] = str(index.torch("links", "2.13.0+cpu").parent)
    venv_desk.write("test_it.py", PASSING)
    facts = venv_desk("run", "cpu@2.13.0").column["facts"]
    assert (facts["torch"], facts["lock"]) == (torch, "resolved")


@pytest.mark.slow
def test_separate_runs_share_versions_and_the_report_names_what_a_stack_forces(venv_desk, index):
    for release in ("2.13.0", "2.14.0"):
        index.torch("whl/cpu", f"{release}+cpu")
    index.wheel("simple", "moving", "1.0")
    index.wheel("simple", "picky", "1.0")
    index.wheel("simple", "picky", "2.0", ["torch>=2.14"])
    venv_desk.write("test_it.py", PASSING)
    venv_desk.write("torchmatrix.toml", "deps = ['moving', 'picky']")
    assert venv_desk("run", "cpu@2.14.0").status == 0
    index.wheel("simple", "moving", "2.0")
    finished = venv_desk("run", "cpu@2.13.0")
    packages = finished.columns["cpu@2.13.0"]["packages"]
    assert (packages["moving"], packages["picky"]) == ("1.0", "1.0")
    report = " ".join(finished.stdout.split())
    assert "picky differs: 1.0 on cpu@2.13.0 (picky>=2.0 depends on torch>=2.14" in report
    assert "moving differs" not in report
