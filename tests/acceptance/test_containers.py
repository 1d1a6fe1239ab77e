"""Images and containers, on a real engine. Vendors' wheels, drivers and devices are stand-ins."""

import gzip
import hashlib
import shutil
import subprocess

import pytest

from support.index import Index
from support.machines import Tree
from support.sources import PASSING

pytestmark = pytest.mark.engine
SDK_SETUP = (
    "import os, setuptools\nassert os.environ['ROCM_SDK_TARGET_FAMILY']\nsetuptools.setup(name='rocm', "
    "version='10.0.0')"
)


def test_containers_are_unprivileged_labelled_and_removed(docker_desk, engine):
    docker_desk.write(
        "test_it.py",
        """
        import getpass, os, pathlib, pytest, shutil, torch
        def test_user(): assert (os.getuid(), getpass.getuser()) == (1000, "tester")
        def test_rights():
            status = pathlib.Path("/proc/self/status").read_text()
            assert "CapBnd:\\t0000000000000000" in status and "NoNewPrivs:\\t1" in status
        def test_shared_memory(): assert shutil.disk_usage("/dev/shm").total == 8 * 1024**3
        def test_bytecode(): assert os.stat(torch.__cached__).st_uid == 0
    """,
    )
    first = docker_desk("run", "cpu")
    assert first.column["counts"] == {"passed": 4}, first
    docker_desk.write("test_it.py", PASSING)
    second = docker_desk("run", "cpu")
    assert "building" not in second.stderr
    assert docker_desk.processes() == []
    shell = docker_desk("shell", "cpu", "--", "sh", "-c", "cat; ls; exit 7", stdin="typed\n")
    assert (shell.status, shell.stdout) == (7, "typed\ntest_it.py\n")


def intel_repository(index, folder):
    """A signed apt repository with empty packages under the driver's names."""
    if not all(map(shutil.which, ("gpg", "dpkg-deb"))):
        pytest.skip("needs gpg and dpkg-deb")
    root, entries = index.root / "intel", []
    for name in ("libze1", "libze-intel-gpu1", "intel-opencl-icd", "libze-dev", "intel-ocloc"):
        control = f"Package: {name}\nVersion: 99\nArchitecture: all\nMaintainer: none\nDescription: stand-in\n"
        Tree(folder / name).file("DEBIAN/control", control.strip())
        shutil.rmtree(folder / name / "usr")
        root.mkdir(exist_ok=True)
        subprocess.run(["dpkg-deb", "-b", folder / name, root / f"{name}.deb"], check=True, capture_output=True)
        content = (root / f"{name}.deb").read_bytes()
        entries.append(
            f"{control}Filename: {name}.deb\nSize: {len(content)}\nSHA256: {hashlib.sha256(content).hexdigest()}\n"
        )
    gpg = ["gpg", "--homedir", folder, "--batch", "--quiet", "--passphrase", ""]
    subprocess.run([*gpg, "--quick-gen-key", "stand-in", "ed25519"], check=True, capture_output=True)
    subprocess.run([*gpg, "--armor", "-o", root / "key", "--export"], check=True, capture_output=True)
    listing = gzip.compress("\n".join(entries).encode())
    for suite, component in (("bookworm/lts/2523", "unified"), ("bookworm", "main")):
        path = f"{component}/binary-amd64/Packages.gz"
        sums = "".join(
            f" {hashlib.sha256(data).hexdigest()} {len(data)} {name}\n"
            for name, data in ((path, listing), (path[:-3], gzip.decompress(listing)))
        )
        (root / "dists" / suite / path).parent.mkdir(parents=True)
        (root / "dists" / suite / path).write_bytes(listing)
        release = f"Date: Thu, 01 Jan 2026 00:00:00 UTC\nComponents: {component}\nArchitectures: amd64\nSHA256:\n{sums}"
        subprocess.run(
            [*gpg, "-o", root / "dists" / suite / "InRelease", "--clearsign"],
            input=release.encode(),
            check=True,
            capture_output=True,
        )
    subprocess.run(["gpgconf", "--homedir", folder, "--kill", "all"], check=True)
    return f"build-args = {{ INTEL_APT_URL = '{index.url}/intel', INTEL_KEY_URL = '{index.url}/intel/key' }}"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("stack", "build", "furnish", "nodes", "files"),
    [
        (
            "rocm",
            "rocm10.0",
            lambda m: m.amd(90402),
            ["/dev/kfd", "/dev/dri/renderD128"],
            ["/usr/lib/x86_64-linux-gnu/libnuma.so"],
        ),
        ("rocm-wsl", "rocm7.2", lambda m: m.wsl(), ["/dev/dxg"], ["/usr/lib/libdxcore.so", "/usr/lib/librocdxg.so"]),
        (
            "xpu",
            "xpu",
            lambda m: m.intel("0x0bd5"),
            ["/dev/dri/renderD128"],
            ["/dev/dri/by-path/card", "/var/lib/dpkg/info/intel-ocloc.list"],
        ),
        ("xpu", "xpu", lambda m: m.intel("0xe211"), ["/dev/dri/renderD128"], ["/var/lib/dpkg/info/libze-dev.list"]),
        (
            "cuda",
            "cu132",
            lambda m: m.nvidia("9.0").nvidia_libraries(),
            ["/dev/nvidia0"],
            ["/usr/local/nvidia/lib64/libcuda.so.1", "/usr/local/nvidia/lib64/libcuda.so"],
        ),
    ],
    ids=["rocm", "rocm-wsl", "xpu-datacenter", "xpu-client", "cuda"],
)
def test_each_vendors_image_builds_and_gets_its_devices(
    docker_desk, real_machine, tmp_path, stack, build, furnish, nodes, files
):
    index = Index(tmp_path / "index")
    triton = {"xpu": "triton-xpu", "cuda": "triton"}.get(stack, "triton-rocm")
    index.torch(f"whl/{build}", f"2.15.0+{build}", [triton, *(["rocm"] if build == "rocm10.0" else [])])
    index.wheel(f"whl/{build}", triton, "3.9.0")
    index.sdist(f"whl/{build}", "rocm", "10.0.0", SDK_SETUP)
    furnish(real_machine)
    mirror = intel_repository(index, tmp_path) if stack == "xpu" else ""
    docker_desk.write(
        "torchmatrix.toml",
        f"env.STAND_IN_GPUS = '1'\n[stack.{stack}]\npython = '3.11'\ntorch = '2.15.0+{build}'\npackages = []\n{mirror}",
    )
    docker_desk.write(
        "test_it.py",
        f"""
        import os, torch
        def test_nodes(device):
            torch.ones(1, device=device)
            assert all(open(node, "r+b", 0).read(1) == bytes(1) for node in {nodes})
        def test_files(): assert all(os.path.exists(path) and not os.access(path, os.W_OK) for path in {files})
        def test_dxg(): assert os.environ.get("HSA_ENABLE_DXG_DETECTION") == {"1" if stack == "rocm-wsl" else None!r}
    """,
    )
    base = docker_desk.env.get("TORCHMATRIX_BASE_IMAGE", "python:3.11-slim-bookworm")
    finished = docker_desk(
        "run", stack, env={"TORCHMATRIX_TORCH_INDEX_URL": f"{index.url}/whl", "TORCHMATRIX_BASE_IMAGE": base}
    )
    index.close()
    assert (finished.status, finished.column["counts"]) == (0, {"passed": 3}), finished


@pytest.mark.slow
@pytest.mark.parametrize("buildkit", ["1", pytest.param("0", marks=pytest.mark.servers)], ids=["buildkit", "classic"])
def test_no_credential_enters_an_image_or_the_results(docker_desk, engine, tmp_path, buildkit):
    docker_desk.env |= {"DOCKER_BUILDKIT": buildkit, "TORCHMATRIX_CACHE_DIR": str(tmp_path / "cache")}
    index = Index(tmp_path / "private", login="user:qqzzjjqqzzjj")
    index.torch("whl/cpu", "2.12.0+cpu", extra=f"\n# {docker_desk.marker}")
    docker_desk.write("test_it.py", PASSING)
    finished = docker_desk("run", "cpu@2.12.0", env={"TORCHMATRIX_TORCH_INDEX_URL": f"{index.url}/whl"})
    index.close()
    assert finished.status == 0, finished
    assert finished.stderr.count("installing the vendor's wheels") == 1
    image = finished.column["facts"]["environment"]
    assert "qqzzjj" not in finished.text + "".join(
        path.read_text() for path in finished.out.rglob("*") if path.is_file()
    )
    steps = engine.api.history(image)
    kept_steps = [engine.api.inspect_image(step["Id"]) for step in steps if "<missing>" not in step["Id"]]
    assert "qqzzjj" not in str([steps, kept_steps])
    search = "grep -rls qqzzjj /etc /home /opt /root /tmp /var; echo searched"
    assert engine.containers.run(image, ["sh", "-c", search], user="0", remove=True) == b"searched\n"
    engine.images.remove(image)


@pytest.mark.slow
def test_a_git_pin_is_built_for_the_named_architectures_and_a_failed_build_spares_the_rest(
    online_desk, torch_index, tmp_path
):
    source = (
        Tree(tmp_path / "source")
        .file(
            "setup.py",
            "import os, setuptools, torch\nopen('built.py', 'w').write(f'ARCHS = "
            "{os.environ[\"HIP_ARCHITECTURES\"]!r}')\nsetuptools.setup(name='built', version='1', "
            "py_modules=['built'])",
        )
        .root
    )
    for command in ("init", "add setup.py", "-c user.name=T -c user.email=t@example.org commit -m a"):
        subprocess.run(["git", *command.split()], cwd=source, check=True, capture_output=True)
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=source, text=True).strip()
    torch_index.torch("whl/rocm7.2", "2.13.0+rocm7.2", ["triton-rocm==3.7.1"])
    torch_index.wheel("whl/rocm7.2", "triton-rocm", "3.7.1")
    table = (
        "[stack.{}]\nextends = 'rocm'\npython = '{}'\ntorch = '2.13.0'\nsource = [{{ name = 'built', git = "
        "'file://{}', commit = '{}', archs = ['gfx90a', 'gfx942'] }}]\n"
    )
    online_desk.write(
        "torchmatrix.toml",
        "".join(
            table.format(name, online_desk.python, source, pin)
            for name, pin in (("broken", "0" * 40), ("pinned", commit))
        ),
    )
    online_desk.write("test_it.py", "import built, torch\ndef test_a(): assert built.ARCHS == 'gfx90a gfx942'")
    finished = online_desk("run", "broken", "pinned", "--device", "cpu")
    assert (finished.status, [column["status"] for column in finished.columns.values()]) == (
        3,
        ["incomplete", "passed"],
    ), finished


@pytest.mark.slow
def test_a_ready_image_with_apt_packages(docker_desk):
    docker_desk.write("test_it.py", PASSING)
    image = docker_desk("run", "cpu").column["facts"]["environment"]
    docker_desk.write(
        "torchmatrix.toml",
        f"[stack.ready]\nvendor = 'cpu'\nimage = '{image}'\napt = ['file']\ndeps = ['six']\n"
        "[stack.broken]\nextends = 'cpu'\napt = ['no-such-package']",
    )
    docker_desk.write("test_it.py", "import shutil, six, torch\ndef test_a(): assert shutil.which('file')")
    finished = docker_desk("run", "broken", "ready")
    assert (finished.status, finished.columns["ready"]["status"]) == (3, "passed"), finished
    assert "Unable to locate package no-such-package" in finished.columns["broken"]["reason"]


def test_a_dead_engine_is_named(desk):
    desk.write("test_it.py", PASSING)
    desk.write("torchmatrix.toml", "[stack.far]\nextends = 'cpu'\nruntime = 'docker'\n[stack.cpu]\nruntime = 'current'")
    del desk.env["TORCHMATRIX_RUNTIME"]
    finished = desk("run", "far", "cpu")
    assert (finished.status, finished.columns["cpu"]["status"]) == (3, "passed")
    assert "no container engine answers" in finished.columns["far"]["reason"]
