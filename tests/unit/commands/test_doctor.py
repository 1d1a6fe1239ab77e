import json
import os
import shutil
from types import SimpleNamespace

import pytest

from support.machines import Tree
from torchmatrix._cli.main import main


@pytest.mark.parametrize(("runtime", "cause"), [("slurm", "`sbatch` is not on PATH"), ("docker", "no-engine.sock")])
def test_a_runtime_that_cannot_start_is_not_approved(working_folder, monkeypatch, capsys, runtime, cause):
    monkeypatch.setenv("PATH", str(working_folder))
    assert main(["doctor", "cpu", "--runtime", runtime]) == 3
    assert cause in capsys.readouterr().out.partition("no  cpu: ")[2]


def test_it_fails_only_for_a_stack_that_was_named(working_folder, machine, capsys):
    machine.amd(90402).nvidia("9.0", driver="550.144.03")
    assert main(["doctor"]) == 0
    printed = capsys.readouterr().out
    assert "ok  rocm: can run, with the venv runtime, AMD GPU (gfx942)" in printed
    assert "no  cuda: driver 550.144.03 is too old" in printed
    assert main(["doctor", "xpu"]) == 3


def test_combinations_that_fare_alike_share_a_line(write_file, capsys):
    write_file("torchmatrix.toml", "axis.fast = { off = {}, on = {} }")
    assert main(["doctor", "cpu"]) == 0
    assert capsys.readouterr().out.count("ok  cpu: can run") == 1


def doctor_says(capsys, *arguments):
    main(["doctor", *arguments])
    return " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize(
    ("stack", "furnish", "text"),
    [
        ("rocm@2.15.0", lambda m: m.amd(100306, 110000), "gfx1036 gets no tests"),
        ("rocm", lambda m: m.amd(110000), "Install libatomic1 and libnuma-dev."),
        ("xpu", lambda m: m.intel("0x56a5"), "have no float64"),
        ("xpu", lambda m: m.intel("0xe211").file("usr/lib64/libze_loader.so.1"), "Install libze-intel-gpu1."),
        ("cpu", lambda m: m.glibc("2.17"), "no cpu: torch 2.15.0 needs glibc 2.28, and this machine has 2.17"),
        ("rocm-wsl", lambda m: m.wsl(rocdxg_glibc="2.38").glibc("2.35"), "no rocm-wsl: the GPU's libraries need glibc"),
        ("rocm-wsl", lambda m: m.wsl(rocdxg_glibc="2.34").glibc("2.35"), "ok rocm-wsl"),
        ("rocm-wsl@2.15.0", lambda m: m.wsl(rocdxg=False).glibc("2.35"), "need glibc 2.38, and this machine has 2.35"),
        ("cuda", lambda m: m, "--on-missing check"),
    ],
)
def test_it_names_each_condition_before_a_venv_is_built(working_folder, machine, capsys, stack, furnish, text):
    furnish(machine)
    assert text in doctor_says(capsys, stack, "--runtime", "venv")


@pytest.mark.parametrize(("stack", "verdict"), [("rocm@2.11.0", "ok disk"), ("rocm@2.15.0", "A stack can take 25")])
def test_the_disk_must_have_room_for_amds_sdk(working_folder, machine, monkeypatch, capsys, stack, verdict):
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=20 * 1024**3))
    machine.amd(110000)
    assert verdict in doctor_says(capsys, stack)


def test_it_names_ubuntus_limit_on_user_namespaces(write_file, machine, monkeypatch, capsys):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    machine.file("proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1")
    assert "sysctl" not in doctor_says(capsys, "cpu")
    write_file("torchmatrix.toml", "network = false")
    assert "sysctl -w kernel.apparmor_restrict_unprivileged_userns=0" in doctor_says(capsys, "cpu")


@pytest.mark.parametrize(
    "furnish",
    [
        lambda m: m.amd(100306, 110000).intel("0x56a5", 130).selinux(containers_use_devices=False),
        lambda m: m.nvidia("6.1", "8.6").nvidia_libraries().file("etc/cdi/nvidia.yaml", "kind: nvidia.com/gpu"),
        lambda m: m.wsl(rocdxg_glibc="2.38").glibc("2.35").file("etc/os-release", 'PRETTY_NAME="Ubuntu 22.04"'),
    ],
    ids=["amd-and-intel", "nvidia", "wsl"],
)
def test_a_tree_that_is_made_from_the_json_gives_the_same_json(working_folder, machine, monkeypatch, capsys, furnish):
    def report():
        assert main(["doctor", "--json"]) == 0
        printed = json.loads(capsys.readouterr().out)
        printed["findings"] = [finding for finding in printed["findings"] if finding["subject"] != "disk"]
        return printed

    furnish(machine)
    monkeypatch.setenv("HSA_OVERRIDE_GFX_VERSION", "11.0.0")
    original = report()
    assert original["machines"]["this machine"]["variables"] == {"HSA_OVERRIDE_GFX_VERSION": "11.0.0"}
    assert original["machines"]["this machine"]["nodes"]
    copy = Tree(working_folder / "copy").reported(original["machines"]["this machine"])
    monkeypatch.setenv("TORCHMATRIX_SYSROOT", str(copy.root))
    assert report() == original


def test_a_report_cannot_write_outside_its_tree_or_bring_a_program(tmp_path):
    empty = {"files": {}, "nodes": {}, "paths": [], "outputs": {}}
    with pytest.raises(ValueError, match="outside the tree"):
        Tree(tmp_path / "tree").reported({**empty, "files": {"/../outside": "text"}})
    line = f"'; touch {tmp_path}/ran #"
    tree = Tree(tmp_path / "tree").reported(
        {**empty, "files": {"/usr/bin/grep": f"touch {tmp_path}/ran"}, "outputs": {"nvidia-smi": [line], "ls": ["x"]}}
    )
    assert tree.survey().output("nvidia-smi") == [line]
    assert [path.name for path in tmp_path.iterdir()] == ["tree"]
    assert not (tree.root / "usr/bin/ls").exists()


def test_the_json_holds_no_secret(write_file, engine_answers, monkeypatch, capsys):
    engine_answers(HTTPProxy="http://me:qqzzjj@proxy", Runtimes={"nvidia": {"runtimeArgs": ["qqzzjj"]}})
    write_file("torchmatrix.toml", "pass-env = ['TOKEN']\nenv.KEY = 'qqzzjj'\nhost = 'tcp://me:qqzzjj@far:2376'")
    monkeypatch.setenv("TOKEN", "qqzzjj")
    monkeypatch.setenv("TORCHMATRIX_INDEX_URL", "https://me:qqzzjj@mirror/simple")
    main(["doctor", "--json"])
    printed = capsys.readouterr().out
    assert "qqzzjj" not in printed
    report = json.loads(printed)
    assert list(report["machines"]) == ["this machine", "far:2376"]
    assert report["engines"]["tcp://***@far:2376"]["abilities"]["runtimes"] == ["nvidia"]


def test_it_describes_the_engine_and_the_disk_of_its_images(engine_answers, capsys):
    snapshotter = [["driver-type", "io.containerd.snapshotter.v1"]]
    engine_answers(SecurityOptions=["name=rootless"], DriverStatus=snapshotter, DockerRootDir="/dev")
    printed = doctor_says(capsys, "cpu")
    assert "rootless, with the containerd image store, builds with " in printed
    assert "GiB free in /dev" in printed
