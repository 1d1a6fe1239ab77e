import json
import subprocess

import pytest
import yaml

from support.command import REPOSITORY
from torchmatrix._commands.init.workflow import workflow_for

COMMIT = "a" * 40
STACKS = ["cpu@2.11.0", "cpu@2.15.0"]


@pytest.fixture
def installed_from(tmp_path, monkeypatch):
    def install(**record):
        folder = tmp_path / "site/torchmatrix-1.dist-info"
        folder.mkdir(parents=True)
        (folder / "METADATA").write_text("Name: torchmatrix\nVersion: 1\n")
        (folder / "direct_url.json").write_text(json.dumps(record))
        monkeypatch.syspath_prepend(folder.parent)

    return install


def git(folder, *arguments):
    command = ["git", "-C", folder, "-c", "user.name=a", "-c", "user.email=a@example.com", *arguments]
    return subprocess.check_output(command, text=True).strip()


def variables_for(project):
    return yaml.safe_load(workflow_for(project, project / "torchmatrix.toml", STACKS).text)["env"]


def test_with_no_known_origin_it_is_the_documented_example(installed_from, working_folder):
    installed_from(url="file:///elsewhere/torchmatrix-1-py3-none-any.whl")
    workflow = workflow_for(working_folder, working_folder / "torchmatrix.toml", STACKS)
    assert workflow.text == (REPOSITORY / "docs/examples/github-hosted.yml").read_text()
    assert "Commit a copy of it as .github/torchmatrix" in workflow.advice


@pytest.mark.parametrize("url", ["https://me:secret@example.com/tm.git", "ssh://git@example.com:22/tm.git"])
def test_a_git_installation_is_pinned_and_loses_its_login(installed_from, working_folder, url):
    installed_from(url=url, vcs_info={"vcs": "git", "commit_id": COMMIT})
    assert variables_for(working_folder)["TORCHMATRIX"] == f"git+https://example.com/tm.git@{COMMIT}"


def test_a_clone_is_followed_to_its_remote(installed_from, working_folder, tmp_path):
    git(tmp_path, "init", "-q", "a clone")
    clone = tmp_path / "a clone"
    git(clone, "remote", "add", "origin", "git@example.com:us/tm.git")
    git(clone, "commit", "--allow-empty", "-m", "Start")
    installed_from(url=clone.as_uri(), dir_info={})
    expected = f"git+https://example.com/us/tm.git@{git(clone, 'rev-parse', 'HEAD')}"
    assert variables_for(working_folder)["TORCHMATRIX"] == expected


def test_paths_start_at_the_repository(installed_from, working_folder, write_file):
    write_file("tools/tm/pyproject.toml")
    project = write_file("libs/a: b/setup.py").parent
    git(working_folder, "init", "-q")
    git(working_folder, "add", ".")
    installed_from(url=(working_folder / "tools/tm").as_uri(), dir_info={})
    workflow = workflow_for(project, working_folder / "ci/gpu.toml", ["cpu"])
    assert workflow.path == working_folder / ".github/workflows/torchmatrix.yml"
    expected = {"TORCHMATRIX": "./tools/tm", "STACKS": "cpu", "PROJECT": "libs/a: b", "CONFIG": "ci/gpu.toml"}
    assert yaml.safe_load(workflow.text)["env"] == expected
    assert workflow.text.count('--config "$CONFIG"') == 2
