"""Other people's projects, in a venv and in a container."""

import subprocess

import pytest
from uv import find_uv_bin

from support.command import REPOSITORY

SETUPTOOLS = '[build-system]\nrequires = ["setuptools>=64"]\nbuild-backend = "setuptools.build_meta"\n'


def git(desk, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "protocol.file.allow=always"]
    subprocess.run(["git", *identity, *arguments], cwd=desk.folder, check=True, capture_output=True)


def test_a_compiled_extension_builds_against_the_stack_and_is_cached(built_desk):
    desk = built_desk
    desk.write(
        "setup.py",
        """
        import torch
        from setuptools import Extension, setup
        macros = [("BUILT_FOR", f'"{torch.__version__}"')]
        setup(name="ext", version="1", packages=["ext"], install_requires=["torch", "six"],
              ext_modules=[Extension("ext._c", ["c.c"], define_macros=macros)])
    """,
    )
    desk.write(
        "c.c",
        """
        #include <Python.h>
        static struct PyModuleDef def = {PyModuleDef_HEAD_INIT, "_c", BUILT_FOR, -1};
        PyMODINIT_FUNC PyInit__c(void) { return PyModule_Create(&def); }
    """,
    )
    desk.write("ext/__init__.py", "from ._c import __doc__ as built_for\nedited = False")
    desk.write(
        "tests/test_it.py",
        """
        import subprocess, ext, six, torch
        def test_abi(): assert ext.built_for == torch.__version__
        def test_bare_python(): subprocess.run(["python", "-c", "import ext, six, torch"], cwd="/", check=True)
        def test_edited(): assert ext.edited
    """,
    )
    first = desk("run", "cpu", "--torch", "2.11.0,2.15.0")
    assert [column["counts"] for column in first.columns.values()] == [{"failed": 1, "passed": 2}] * 2, first
    desk.write("ext/__init__.py", "from ._c import __doc__ as built_for\nedited = True")
    second = desk("run", "cpu@2.15.0")
    assert second.status == 0, second
    assert not any(word in second.stderr for word in ("installing", "building"))
    desk.write("c.c", "this is not C")
    assert "installing the project failed" in desk("run", "cpu@2.15.0").columns["cpu@2.15.0"]["reason"]


def test_a_version_from_git_and_the_projects_own_pytest(built_desk):
    desk = built_desk
    project = (
        '[project]\nname = "lib"\ndynamic = ["version"]\n[project.optional-dependencies]\ntest = '
        '["pytest~=8.3"]\nplots = ["six"]\n'
    )
    desk.write("pyproject.toml", SETUPTOOLS.replace('64"', '64", "setuptools-scm"') + project + "[tool.setuptools_scm]")
    desk.write("src/lib/__init__.py", "")
    desk.write(
        "tests/test_it.py",
        """
        import importlib.metadata, lib, pytest, torch
        def test_versions(): assert (importlib.metadata.version("lib"), pytest.version_tuple[0]) == ("1.2.3", 8)
        def test_crash(): import os; os.abort()
    """,
    )
    desk.write("tests/test_plots.py", "import six")
    for command in ("init", "add .", "commit -m first", "tag v1.2.3"):
        git(desk, *command.split())
    finished = desk("run", "cpu")
    assert finished.outcomes() == {
        "test_versions": "passed",
        "test_crash": "crashed",
        "tests/test_plots.py": "error",
    }, finished
    assert 'add "plots" to `extras`' in finished.stdout


def test_a_project_never_changes_the_stack(built_desk, torch_index):
    desk = built_desk
    torch_index.torch("whl/rocm7.2", "2.14.0+rocm7.2", ["triton-rocm==3.8.0"])
    torch_index.wheel("whl/rocm7.2", "triton-rocm", "3.8.0")
    torch_index.wheel("whl/rocm7.2", "torchvision", "0.29.0+rocm7.2", ["torch==2.14.0"])
    torch_index.wheel("whl/rocm7.2", "torchvision", "0.30.0+rocm7.2", ["torch==2.15.0"])
    desk.write("test_it.py", "import torch, torchvision\ndef test_a(): pass")

    def run(*requirements):
        stack = (
            f"[tool.torchmatrix.stack.rocm]\npython = '{desk.python}'\ntorch = '2.14.0'\nbuild-args.SYSTEM = 'plain'"
        )
        desk.write(
            "pyproject.toml", f"[project]\nname = 'lib'\nversion = '1'\ndependencies = {list(requirements)}\n{stack}"
        )
        return desk("run", "rocm", "--device", "cpu")

    finished = run("torch>=2", "triton>=3", "torchvision")
    packages = finished.column["packages"]
    assert (finished.status, packages["torch"], packages["torchvision"], "triton" in packages) == (
        0,
        "2.14.0+rocm7.2",
        "0.29.0+rocm7.2",
        False,
    )
    assert "the project requires `torch<2.10`" in run("torch<2.10").column["reason"]
    assert "torchvision" in run("torchvision==0.30.0").column["reason"]


def test_secrets_caches_artifacts_setup_and_no_network(built_desk):
    desk = built_desk
    desk.write(
        "torchmatrix.toml",
        f"""
        pass-env = ["TOKEN"]
        env = {{ MINE = "{{device}}/{{vendor}}" }}
        caches = {{ STORE = "store-{desk.marker}" }}
        artifacts = ["made"]
        setup = ["mkdir made && echo $TOKEN"]
        network = false
    """,
    )
    desk.write(
        "test_it.py",
        """
        import os, pathlib, socket, torch
        def test_variables(): assert (os.environ["MINE"], os.environ.get("UNNAMED")) == ("cpu/cpu", None)
        def test_offline(): assert [name for _, name in socket.if_nameindex() if name.startswith("e")] == []
        def test_store():
            with pathlib.Path(os.environ["STORE"], "runs").open("a+") as file:
                file.write("x")
                pathlib.Path("made/runs").write_text(str(file.tell()))
        def test_leaks():
            print(os.environ["TOKEN"])
            assert os.environ["TOKEN"] == "another"
    """,
    )
    env = {"TOKEN": "hf_qqqqzzzzjjjjqqqqzzzzjjjjqqqqzzzzjjjj", "UNNAMED": "1"}
    finished = [desk("run", "cpu", env=env) for _ in range(2)][1]
    assert finished.column["counts"] == {"failed": 1, "passed": 3}, finished
    assert (finished.out / "columns/cpu/artifacts/made/runs").read_text() == "2"
    assert "zzzzjjjj" not in finished.text + "".join(
        path.read_text() for path in finished.out.rglob("*") if path.is_file()
    )


@pytest.mark.parametrize("in_git", [True, False])
def test_which_files_are_copied(desk, in_git):
    expected = {".gitignore", "torchmatrix.toml", "test_it.py", "untracked.txt", "data/needed.bin", "sub/inner.txt"}
    for name in (*expected, "data/huge.bin", "env/pyvenv.cfg", "docs/page.md"):
        desk.write(name, "")
    desk.write(".gitignore", "data/")
    desk.write("torchmatrix.toml", 'include = ["data/needed.*"]\nexclude = ["docs/"]')
    desk.write(
        "test_it.py",
        f"""
        import pathlib, torch
        def test_files():
            paths = [path for path in pathlib.Path().rglob("*") if path.is_file() and "cache" not in str(path)]
            assert set(map(str, paths)) == {expected}
    """,
    )
    for command in (
        ("-C sub init", "-C sub add .", "-C sub commit -m a", "init", "add sub test_it.py") if in_git else ()
    ):
        git(desk, *command.split())
    assert [desk("run", "cpu").status for _ in range(2)] == [0, 0]


def test_the_projects_options_fixtures_and_plugins_are_kept(desk):
    desk.write(
        "pytest.ini",
        "[pytest]\naddopts = -m 'not slow' --strict-markers --cov=lib --dist loadfile\nmarkers = slow\n"
        "python_files = *_tests.py",
    )
    desk.write("lib.py", "def f(): return 1")
    desk.write(
        "conftest.py",
        """
        import pytest
        def pytest_addoption(parser): parser.addoption("--device")
        @pytest.fixture
        def device(request): return request.config.getoption("device")
    """,
    )
    desk.write(
        "it_tests.py",
        """
        import time, lib, pytest, torch
        tries = []
        def test_device(device): assert device == "theirs" and lib.f()
        @pytest.mark.slow
        def test_slow(): assert False
        @pytest.mark.flaky(reruns=1)
        def test_rerun(): tries.append(1); assert len(tries) == 2
        def test_same_worker(): assert tries
        @pytest.mark.timeout(1)
        def test_signal(): time.sleep(60)
        @pytest.mark.timeout(1, method="thread")
        def test_thread(): time.sleep(60)
    """,
    )
    finished = desk("run", "cpu", "--", "--device", "theirs")
    assert finished.outcomes() == {
        "test_device": "passed",
        "test_rerun": "flaky",
        "test_same_worker": "passed",
        "test_signal": "timeout",
        "test_thread": "timeout",
    }
    desk.write("lib.py", "def f(): return 1\ndef g():\n    return 2")
    uncovered = desk("run", "cpu", "--", "--device", "theirs", "-k", "device", "--cov-fail-under=100")
    assert (uncovered.status, uncovered.outcomes()) == (3, {"test_device": "passed"})


def test_a_folder_that_is_no_package_is_importable_from_a_subprocess(desk):
    desk.write("lib.py", "")
    desk.write(
        "test_it.py", "import os, sys\ndef test_a(): assert not os.system(f'cd /; {sys.executable} -c \"import lib\"')"
    )
    assert desk("run", "cpu").status == 0


def test_dry_run_builds_nothing(venv_desk, index, tmp_path):
    index.torch("whl/cpu", "2.15.0+cpu")
    venv_desk.write("torchmatrix.toml", 'deps = ["numpy<2"]\npytest-args = ["-k", "a b"]')
    finished = venv_desk("run", "cpu", "--dry-run")
    assert all(text in finished.stdout for text in ("torch 2.15.0+cpu", "numpy==1.26.4", "pytest -k 'a b'")), finished
    assert not (tmp_path / "cache/venvs").exists()
    assert not finished.out.exists()


@pytest.mark.network
def test_the_wheel_holds_the_images_and_the_suites(desk, tmp_path):
    uv = find_uv_bin()
    subprocess.run(
        [uv, "build", "-q", "--wheel", "-o", tmp_path, REPOSITORY], check=True, env={**desk.env, "UV_SYSTEM_CERTS": "1"}
    )
    subprocess.run(
        [uv, "pip", "install", "-q", "--no-deps", "--target", tmp_path / "site", *tmp_path.glob("*.whl")], check=True
    )
    finished = desk("run", "rocm", "--runtime", "venv", "--dry-run", env={"PYTHONPATH": str(tmp_path / "site")})
    assert all(
        text in finished.stdout
        for text in ("attention, environment, indexing, regressions", "shipped: torch 2.11.0+rocm7.2")
    )
    assert (tmp_path / "site/torchmatrix/_data/docker/scripts/wheels.sh").exists()
