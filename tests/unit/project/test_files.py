"""What a job's copy holds, in a folder and in a tar archive alike."""

import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from torchmatrix._base.errors import UsageError
from torchmatrix._base.files import digest, file_digest
from torchmatrix._options.load import load
from torchmatrix._project import files, listing
from torchmatrix._protocol.job import Job
from torchmatrix._runtimes import staging

TEST = "def test_a(): pass"


@pytest.fixture
def root(tmp_path):
    """The project's folder, with room around it for a monorepo."""
    folder = tmp_path / "repo" / "lib"
    folder.mkdir(parents=True)
    return folder


def write(root, entries):
    """Write files. A name that ends in a slash is a folder, and a text that starts with `-> ` is a link."""
    for name, text in entries.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if name.endswith("/"):
            path.mkdir()
        elif text.startswith("-> "):
            path.symlink_to(text.removeprefix("-> "))
        else:
            path.write_text(text)


def git(folder, command):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    subprocess.run(["git", *identity, *command.split()], cwd=folder, check=True, capture_output=True)


def read(root, **flags):
    return files.from_folder(root, load(root, None, flags))


@pytest.fixture(params=["in git", "outside git"])
def any_root(root, request):
    if request.param == "in git":
        git(root.parent, "init")
    return root


@pytest.fixture(params=["folder", "tar"])
def copy(request, tmp_path):
    """Return a function that copies a project, and gives the place of its root in the copy."""

    def copy(project):
        job_files = staging.job_files(Job(), project)
        if request.param == "folder":
            staging.write_folder(tmp_path / "job", job_files)
        else:
            with staging.as_tar(job_files, os.getuid()) as file, tarfile.open(fileobj=file) as archive:
                archive.extraction_filter = lambda member, _path: member
                archive.extractall(tmp_path / "job")
        return tmp_path / "job/project" / project.folder_in_copy

    return copy


def test_ignore_rules_include_and_exclude_decide_what_is_copied(any_root):
    expected = [".gitignore", "data/needed.bin", "sub/inner.txt", "tests/.gitignore", "tests/golden.pt"]
    write(any_root, dict.fromkeys([*expected, "data/huge.bin", "env/pyvenv.cfg", "docs/page.md", "tests/big.pt"], ""))
    write(any_root, {".gitignore": "data/\n*.pt", "tests/.gitignore": "!golden.pt"})
    for command in ("init", "add .", "commit -m a"):
        git(any_root / "sub", command)
    assert read(any_root, include=["data/needed.*"], exclude=["docs/"]).files == expected


def test_a_file_that_git_tracks_is_copied_though_a_rule_ignores_it(root):
    write(root, {".gitignore": "data/", "data/tracked": "", "data/other": "", "data/empty/": ""})
    git(root, "init")
    git(root, "add --force data/tracked")
    project = read(root)
    assert (project.files, project.folders) == ([".gitignore", "data/tracked"], [".", "data"])


def test_empty_folders_are_copied_unless_they_are_ignored(any_root, copy):
    write(any_root, {".gitignore": "out/", "a/b/": "", "a/out/": "", "logs/.gitignore": "*"})
    copied = copy(read(any_root))
    assert sorted(str(path.relative_to(copied)) for path in copied.rglob("*")) == [".gitignore", "a", "a/b", "logs"]


def test_a_link_that_stays_inside_or_dangles_stays_as_it_is(any_root, copy):
    links = {"tests/data": "../data", "alias": "tests/data", "same": "./data/a.txt", "up": ".", "gone": "../absent"}
    write(any_root, {"data/a.txt": "a", **{name: f"-> {text}" for name, text in links.items()}})
    copied = copy(read(any_root))
    assert {name: os.readlink(copied / name) for name in links} == links
    assert (copied / "alias/a.txt").read_text() == "a"


def test_the_target_of_every_other_link_is_carried(any_root, copy):
    write(any_root.parent, {"shared/test_b.py": "b", "shared/inner": "-> test_b.py", "shared/far": "-> ../c", "c": "c"})
    write(any_root, {".gitignore": "/data", "data/d": "d", "a": "a", "c": "another c"})
    links = {
        "tests/shared": "../../shared",
        "absolute": str(any_root / "a"),
        "out_and_back": "../lib/a",
        "to_ignored": "data/d",
        "past_ignored": "data/../a",
    }
    write(any_root, {name: f"-> {text}" for name, text in links.items()})
    copied = copy(read(any_root))
    assert [name for name in links if (copied / name).is_symlink()] == []
    names = ["tests/shared/inner", "tests/shared/far", "absolute", "out_and_back", "to_ignored", "past_ignored"]
    assert [(copied / name).read_text() for name in names] == ["b", "c", "a", "a", "d", "a"]
    assert (copied / "tests/shared/inner").is_symlink()


def test_a_link_into_the_carried_part_of_a_monorepo_stays_a_link(root, copy):
    write(root.parent, {"pytest.ini": "[pytest]\npythonpath = common", "common/a": "a", "other/b": "b"})
    write(root, {"common": "-> ../common", "other": "-> ../other"})
    copied = copy(read(root))
    assert ((copied / "common").is_symlink(), (copied / "other").is_symlink()) == (True, False)
    assert ((copied / "common/a").read_text(), (copied / "other/b").read_text()) == ("a", "b")


def test_an_included_file_is_found_through_a_link(root, copy):
    write(root, {".gitignore": "*.bin", "real/a.bin": "a", "data": "-> real"})
    assert (copy(read(root, include=["data/*.bin"])) / "data/a.bin").read_text() == "a"


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"bad": "-> bad"}, "`bad` cannot be copied.*loop"),
        ({"bad": "-> .."}, "`bad` cannot be copied.*loop"),
        ({"bad": "-> ../a", "../a/b": "-> ../b", "../b/a": "-> ../a"}, "`bad/b/a` cannot be copied.*loop"),
        ({"bad": "-> /dev/zero"}, "`bad` cannot be copied.*neither a file nor a folder"),
        ({"tests/bad": "-> ../../big", "../big/file": "x" * 101}, "`tests/bad` is the largest"),
    ],
)
def test_what_cannot_be_carried_is_refused_by_name_until_it_is_excluded(root, monkeypatch, entries, message):
    monkeypatch.setattr(listing, "_MOST_BYTES", 100)
    write(root, entries)
    with pytest.raises(UsageError, match=message):
        read(root)
    assert read(root, exclude=["bad"]).files == []


def test_an_unreadable_target_is_refused_by_name(root, monkeypatch):
    write(root, {"data": "-> ../secret", "../secret": ""})
    monkeypatch.setattr(os, "access", lambda *_arguments: False)  # root may read any file
    with pytest.raises(UsageError, match="`data` cannot be copied: it cannot be read"):
        read(root)


def test_the_digest_covers_what_is_carried(root):
    write(root, {"data": "-> ../data", "../data": "1", "../pytest.ini": ""})
    digests = {read(root).digest}
    for name in ("../data", "../pytest.ini"):
        write(root, {name: "[pytest]"})
        digests.add(read(root).digest)
    assert len(digests) == 3


def test_a_plain_project_keeps_the_digest_of_the_first_release(root):
    write(root, {"a.py": "", "b.py": "-> a.py", "empty/": ""})
    project = read(root)
    assert (project.digest, project.folder_in_copy) == (
        digest({"a.py": file_digest(root / "a.py"), "b.py": "a.py"}),
        "",
    )


def test_ignored_files_that_pytest_would_collect_are_named(any_root):
    write(any_root, {".gitignore": "conftest.py\ngenerated\nbuild\nother\n*.txt", "pytest.ini": "[pytest]"})
    ignored = ["conftest.py", "tests/generated/test_a.py", "tests/build/test_b.py", "other/test_c.py", "test_d.txt"]
    write(any_root, dict.fromkeys(ignored, ""))
    assert ": conftest.py, other/test_c.py, tests/generated/test_a.py." in read(any_root).notes[0]
    write(any_root, {"pytest.ini": "[pytest]\ntestpaths = tests"})
    assert ": conftest.py, tests/generated/test_a.py." in read(any_root).notes[0]
    assert read(any_root, include=["conftest.py"], exclude=["generated/"]).notes == []


MONOREPOS = {
    "config above": {
        "../../pytest.ini": "[pytest]\npythonpath = common",
        "../../common/helper.py": "",
        "../conftest.py": "import helper, pytest\n@pytest.fixture\ndef shared(): pass",
        "pyproject.toml": "",
        "test_a.py": "def test_a(shared): pass",
    },
    "packages": {
        "../__init__.py": "",
        "__init__.py": "",
        "test_a.py": "def test_a(): assert __name__ == 'repo.lib.test_a'",
    },
    "own config, with a path above": {
        "pyproject.toml": "[tool.pytest.ini_options]\npythonpath = ['../common']",
        "../common/helper.py": "",
        "test_a.py": f"import helper\n{TEST}",
    },
}


@pytest.mark.parametrize("copy", ["folder"], indirect=True)
@pytest.mark.parametrize("layout", MONOREPOS)
def test_pytest_gives_the_copy_the_same_ids_and_outcomes(root, copy, layout):
    def outcomes(folder):
        command = [sys.executable, "-B", "-m", "pytest", "-s", "-p", "no:cacheprovider", "-p", "ids"]
        env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONPATH": str(root.parents[1] / "plugin")}
        output = subprocess.run(command, cwd=folder, env=env, stdout=subprocess.PIPE, text=True, check=True).stdout
        return [line for line in output.splitlines() if line.startswith("id ")]

    write(root, {"../../plugin/ids.py": "def pytest_itemcollected(item): print('\\nid', item.nodeid)"})
    write(root, {**MONOREPOS[layout], "../unrelated/test_b.py": TEST})
    project = read(root)
    assert outcomes(copy(project)) == outcomes(root) != []
    assert [name for name in project.files if "unrelated" in name] == []


def test_the_bundled_suites_are_copied_without_bytecode():
    project = files.bundled_suites([])
    assert {Path(name).parts[0] for name in project.files} >= set(project.suites) != set()
    assert [name for name in project.files if name.endswith(".pyc")] == []
