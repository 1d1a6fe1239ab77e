"""Requirements as people keep them, and the installer inside a job."""

import os
import subprocess
import sys
from importlib import metadata

import pytest
from uv import find_uv_bin

from support.command import wait_until
from support.index import Index, files_of, wheel_bytes

BUILD_SYSTEM = '[build-system]\nrequires = {}\nbuild-backend = "setuptools.build_meta"\n'


def setup_py(name, requires=()):
    """A package whose build imports torch, and notes which one."""
    return (
        "import torch\nfrom setuptools import setup\n"
        f"open('{name}.py', 'w').write(f'TORCH = {{torch.__version__!r}}')\n"
        f"setup(name='{name}', version='1', py_modules=['{name}'], install_requires={list(requires)})\n"
    )


def serve_repository(index, name, files):
    source = index.root / f"{name}-source"
    source.mkdir()
    for file, text in files.items():
        (source / file).write_text(text)
    for command in ("init", "add .", "-c user.name=T -c user.email=t@example.org commit -m a", "update-server-info"):
        subprocess.run(["git", *command.split()], cwd=source, check=True, capture_output=True)
    (source / ".git").rename(index.root / f"{name}.git")
    return f"git+{index.url}/{name}.git"


@pytest.fixture(scope="session")
def setuptools(tmp_path_factory):
    folder = tmp_path_factory.mktemp("setuptools")
    command = [find_uv_bin(), "pip", "install", "-q", "--system-certs", "--python", sys.executable, "--target", folder]
    subprocess.run([*command, "setuptools>=71"], check=True)
    return next(metadata.distributions(path=[str(folder)]))


@pytest.fixture
def mirror(index, setuptools):
    """The index, with a setuptools that can build."""
    for path in (index.root / "simple/setuptools").iterdir():
        path.unlink()
    index.wheel("simple", "setuptools", setuptools.version, files=files_of(setuptools))
    for release in ("2.15.0+cpu", "2.11.0+cpu"):
        index.torch("whl/cpu", release)
    index.torch("simple", "9.0")  # what must never be taken
    index.wheel("simple", "six", "1.0")
    return index


@pytest.fixture(
    params=[pytest.param("venv", marks=pytest.mark.network), pytest.param("docker", marks=pytest.mark.engine)]
)
def mirrored_desk(request, mirror, tmp_path):
    if request.param == "venv":
        return request.getfixturevalue("venv_desk")
    desk = request.getfixturevalue("docker_desk")
    desk.env |= {**mirror.variables, "TORCHMATRIX_CACHE_DIR": str(tmp_path / "cache")}
    return desk


def torch_was_downloaded_from_pypi(index):
    return any("torch-9.0" in path for path in index.requests)


@pytest.mark.slow
def test_a_dependency_whose_build_imports_torch_is_built_for_each_stack_once(mirrored_desk, mirror):
    desk = mirrored_desk
    # Old metadata, which only a build can complete, and new metadata, which needs no build to resolve.
    mirror.sdist("simple", "computed", "1", setup_py("computed", ["torch", "six"]), metadata_version="2.1")
    mirror.sdist("simple", "static", "1", setup_py("static"))
    declared = {"setup.py": setup_py("declared"), "pyproject.toml": BUILD_SYSTEM.format(["setuptools", "torch"])}
    deps = ["computed", "static", serve_repository(mirror, "declared", declared)]
    desk.write("torchmatrix.toml", f"deps = {deps}")
    desk.write(
        "test_it.py",
        """
        import computed, declared, six, static, torch
        def test_built(): assert computed.TORCH == declared.TORCH == static.TORCH == torch.__version__
    """,
    )
    releases = "2.15.0"
    if desk.env["TORCHMATRIX_RUNTIME"] == "venv":  # where stacks share uv's cache
        releases += ",2.11.0"
    finished = desk("run", "cpu", "--torch", releases)
    assert finished.status == 0, finished
    assert not torch_was_downloaded_from_pypi(mirror)

    desk.write("torchmatrix.toml", f"deps = {[*deps, 'numpy<2']}")
    finished = desk("run", "cpu@2.15.0")
    assert (finished.status, "against the stack's torch" in finished.stderr) == (0, False), finished


@pytest.mark.slow
@pytest.mark.network
def test_an_extension_is_not_linked_from_the_objects_of_another_stack(venv_desk, mirror):
    setup = (
        "import os, torch\nfrom setuptools import setup\n"
        "if not os.path.exists('kept.py'): open('kept.py', 'w').write(f'TORCH = {torch.__version__!r}')\n"
        "setup(name='kept', version='1', py_modules=['kept'])"
    )
    mirror.sdist("simple", "kept", "1", setup)
    venv_desk.write("torchmatrix.toml", "deps = ['kept']")
    venv_desk.write("test_it.py", "import kept, torch\ndef test_a(): assert kept.TORCH == torch.__version__")
    finished = venv_desk("run", "cpu", "--torch", "2.11.0,2.15.0")
    assert finished.status == 0, finished


@pytest.mark.slow
def test_a_failed_build_names_the_package_and_shows_the_compilers_error(mirrored_desk, mirror):
    setup = (
        "import torch\nfrom setuptools import Extension, setup\nopen('c.c', 'w').write('int a = absent;')\n"
        "setup(name='broken', version='1', ext_modules=[Extension('c', ['c.c'])])"
    )
    mirror.sdist("simple", "broken", "1", setup, metadata_version="2.1")
    mirrored_desk.write("torchmatrix.toml", "deps = ['broken']")
    mirrored_desk.write("test_it.py", "def test_a(): pass")
    reason = mirrored_desk("run", "cpu").column["reason"]
    assert reason.startswith("building `broken==1` against the stack's torch failed"), reason
    assert "c.c:1:9: error:" in reason


@pytest.mark.slow
def test_local_paths_are_installed_with_their_requirements_and_edits_take_effect(mirrored_desk, mirror):
    desk = mirrored_desk
    for name in ("needed-by-sibling", "needed-by-wheel"):
        mirror.wheel("simple", name, "1")
    desk.write("sub/setup.py", setup_py("inner", ["torch", "six", "outer[more]"]))
    extras = "optional-dependencies.more = ['needed-by-sibling']"
    desk.write("../sibling/pyproject.toml", f"[project]\nname = 'outer'\nversion = '1'\n{extras}")
    desk.write("../sibling/outer.py", "EDITED = False")
    wheel = desk.write("../wheels/packed-1-py3-none-any.whl", "")
    wheel.write_bytes(wheel_bytes("packed", "1", ["needed-by-wheel"], {"packed.py": "EDITED = False"}))
    desk.write("requirements/test.txt", f"./sub\n-e ../sibling\npacked @ {wheel.resolve().as_uri()}")
    desk.write("torchmatrix.toml", "deps = ['-r requirements/test.txt']")
    desk.write(
        "test_it.py",
        """
        import inner, needed_by_sibling, needed_by_wheel, outer, packed, six, torch
        def test_built(): assert inner.TORCH == torch.__version__
        def test_edited(): assert outer.EDITED and packed.EDITED
    """,
    )
    finished = desk("run", "cpu")
    assert finished.outcomes() == {"test_built": "passed", "test_edited": "failed"}, finished

    desk.write("../sibling/outer.py", "EDITED = True")
    wheel.write_bytes(wheel_bytes("packed", "1", ["needed-by-wheel"], {"packed.py": "EDITED = True"}))
    finished = desk("run", "cpu")
    assert (finished.status, "installing sub" in finished.stderr) == (0, False), finished
    assert sorted(path.name for path in (desk.folder / "../sibling").iterdir()) == ["outer.py", "pyproject.toml"]


def test_a_bad_line_in_deps_stops_the_run_before_a_build(venv_desk, index):
    venv_desk.write("torchmatrix.toml", "deps = ['numpy>>2']")
    venv_desk.write("test_it.py", "def test_a(): pass")
    finished = venv_desk("run", "cpu")
    assert (finished.status, index.requests) == (2, []), finished
    assert "`deps` has `numpy>>2`" in finished.text


@pytest.mark.slow
def test_pip_installs_into_the_job_and_around_the_stack(mirrored_desk, mirror, tmp_path):
    desk = mirrored_desk
    mirror.sdist("simple", "compiled", "1", setup_py("compiled", ["torch"]), metadata_version="2.1")
    for name in ("a", "b", "c"):
        mirror.wheel("simple", name, "1", ["torch", "numpy"])
    commands = [
        "pip install --upgrade pip a",
        "pip3 install --user b",
        "python -m pip install --no-build-isolation compiled",
        "uv pip install --system c 'numpy<2'",
    ]
    desk.write("torchmatrix.toml", f"network = 'host'\nsetup = {commands}")
    desk.write(
        "test_it.py", "import a, b, c, compiled, torch\ndef test_a(): assert compiled.TORCH == torch.__version__"
    )
    finished = desk("run", "cpu")
    assert finished.status == 0, finished
    packages = finished.column["packages"]
    assert [packages[name] for name in ("a", "numpy", "torch")] == ["1", "1.26.4", "2.15.0+cpu"]

    desk.write("torchmatrix.toml", "network = 'host'")
    script = (
        "pip show -q a || echo absent; pip freeze | grep ^numpy; pip install torch==9.0; pip uninstall -y numpy; "
        f"pip install {mirror.url}/whl/cpu/torch/torch-2.15.0%2Bcpu-py3-none-any.whl; pip freeze | grep ^torch"
    )
    finished = desk("shell", "cpu", "--", "sh", "-c", script)
    assert finished.stdout.split() == ["absent", "numpy==2.4.6", "torch==2.15.0+cpu"], finished
    for text in ("never changes the stack's torch 2.15.0+cpu", "a job cannot remove it", "was taken out again"):
        assert text in finished.stderr
    assert not torch_was_downloaded_from_pypi(mirror)


def test_pip_leaves_the_current_interpreter_alone_and_shows_no_password(desk, tmp_path):
    private = Index(tmp_path / "private", "me:qqqqzzzzjjjj")
    private.wheel("simple", "added-by-setup", "1")
    wheel = private.wheel("simple", "added-by-test", "1")
    desk.write("torchmatrix.toml", "setup = ['pip install -v added-by-setup', 'env']")
    desk.write(
        "test_it.py",
        f"""
        import added_by_setup, importlib, os, subprocess, sys, torch
        def test_no_login(): assert "me:" not in os.environ["TORCHMATRIX_INSTALLER"]
        def test_pip():
            subprocess.run([sys.executable, "-m", "pip", "install", "{wheel}"], check=True)
            importlib.invalidate_caches()
            import added_by_test
    """,
    )
    finished = desk("run", "cpu", env={"TORCHMATRIX_INDEX_URL": f"{private.url}/simple"})
    private.close()
    assert (finished.status, finished.column["packages"]["added-by-setup"]) == (0, "1"), finished
    assert "zzzzjjjj" not in "".join(path.read_text() for path in finished.out.rglob("*") if path.is_file())
    assert not [path for path in sys.path if os.path.isdir(path) and "added_by" in str(os.listdir(path))]


def test_the_probe_catches_a_torch_that_came_past_pip(desk):
    info = "$VIRTUAL_ENV/lib/python*/site-packages"
    command = f"cd {info} && mkdir torch-1.dist-info && printf 'Name: torch\\nVersion: 1' > torch-1.dist-info/METADATA"
    desk.write("torchmatrix.toml", f"setup = ['''{command}''']")
    desk.write("test_it.py", "def test_a(): pass")
    assert "its own torch over the stack's" in desk("run", "cpu").column["reason"]


@pytest.mark.slow
@pytest.mark.network
def test_a_builds_output_is_logged_as_it_comes_and_a_later_dry_run_knows_the_packages(venv_desk, mirror, tmp_path):
    wait = f"while 'editable_wheel' in sys.argv and not os.path.exists('{tmp_path}/seen'): time.sleep(0.1)"
    venv_desk.write("setup.py", f"import os, sys, time\nprint(sys.argv[1])\n{wait}\n{setup_py('lib', ['six'])}")
    venv_desk.write("test_it.py", "import torch\ndef test_a(): pass")
    assert "known only once" in venv_desk("run", "cpu", "--dry-run").stdout
    log = venv_desk.folder / "results/columns/cpu/run.log"
    process = venv_desk.start("run", "cpu")
    try:
        wait_until(lambda: log.exists() and "\neditable_wheel\n" in log.read_text(), seconds=60)
    finally:
        (tmp_path / "seen").touch()
    assert venv_desk.finish(process).status == 0
    assert "six==1.0" in venv_desk("run", "cpu", "--dry-run").stdout
