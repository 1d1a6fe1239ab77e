"""The commands of the CI examples, run as their jobs would run them."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from support.command import REPOSITORY

EXAMPLES = REPOSITORY / "docs/examples"


@pytest.fixture
def job(gpu_desk):
    gpu_desk.write("torchmatrix.toml", 'stacks = ["cuda", "rocm", "xpu"]\nenv.STAND_IN_GPUS = "1"')
    gpu_desk.write("test_it.py", "import torch\ndef test_a(device): torch.ones(1, device=device)")
    env = {**gpu_desk.env, "CI": "true", "PATH": f"{Path(sys.executable).parent}:{gpu_desk.env['PATH']}"}

    def run(command, **variables):
        return subprocess.run(
            ["bash", "-ec", command], cwd=gpu_desk.folder, env=env | variables, check=False
        ).returncode

    return run


def statuses(folder):
    return {
        column["id"]: column["status"] for column in json.loads((folder / "report/report.json").read_text())["columns"]
    }


def test_github_actions(job, gpu_desk, tmp_path):
    jobs = yaml.safe_load((EXAMPLES / "github-actions.yml").read_text())["jobs"]
    plan, test, report = (
        next(s["run"] for s in jobs[name]["steps"] if "torchmatrix " in s.get("run", "")) for name in jobs
    )
    assert job(plan, GITHUB_OUTPUT=str(tmp_path / "output")) == 0
    stacks = [stack["id"] for stack in json.loads((tmp_path / "output").read_text().removeprefix("stacks="))]
    assert [job(test, STACK=stack) for stack in stacks[:2]] == [0, 3]
    for stack in stacks[:2]:  # xpu's runner never answers
        shutil.copytree(gpu_desk.folder / "results/columns" / stack, gpu_desk.folder / f"jobs/column-{stack}" / stack)
    assert job(report, EXPECTED=",".join(stacks)) == 3
    assert statuses(gpu_desk.folder) == {"cuda": "passed", "rocm": "not-run", "xpu": "incomplete"}


def test_gitlab(job, gpu_desk):
    pipeline = yaml.safe_load((EXAMPLES / "gitlab-ci.yml").read_text())
    assert job(*pipeline["test"]["script"], STACK="cuda", GITLAB_CI="true") == 0
    assert job(*pipeline["report"]["script"]) == 3
    assert statuses(gpu_desk.folder) == {"cuda": "passed", "rocm": "incomplete", "xpu": "incomplete"}


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on PATH")
def test_the_workflows_pass_actionlint():
    files = [EXAMPLES / "github-actions.yml", *REPOSITORY.glob(".github/workflows/*.yml")]
    done = subprocess.run(["actionlint", *files], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (0, "")
