"""Running the survey, and reading what it prints."""

import pytest

from torchmatrix._base.errors import BuildError
from torchmatrix._vendors import machine as surveying
from torchmatrix._vendors.machine import local_machine, parse_survey, run_survey
from torchmatrix._vendors.model import Node


def test_a_login_banner_and_colons_in_paths_do_no_harm():
    machine = parse_survey("Welcome: to the cluster\n[files]\nproc/gpus/0000:03:00.0/information:Model: X\n")
    assert machine.files == {"/proc/gpus/0000:03:00.0/information": "Model: X"}


def test_a_pci_domain_of_letters_and_a_file_name_with_digits_are_read(machine):
    surveyed = (
        machine.pci("0x10de", address="beef:00:00.0").file("etc/cdi/99-gpu.yaml", "kind: nvidia.com/gpu").survey()
    )
    assert surveyed.has_pci_gpu("0x10de")
    assert surveyed.files["/etc/cdi/99-gpu.yaml"] == "nvidia.com/gpu"


def test_what_two_vendors_both_show_is_read_once():
    shown = "[files]\nsys/a/name:one\nsys/a/name:two\n[nodes]\ndev/card:44:660\n[paths]\nusr/lib/x.so\n"
    machine = parse_survey(shown + shown)
    assert (machine.files, machine.device_nodes) == ({"/sys/a/name": "one\ntwo"}, {"/dev/card": Node(44, 0o660)})
    assert machine.paths("*") == ["/usr/lib/x.so"]


def test_node_10_comes_after_node_9():
    assert parse_survey("[nodes]\ndev/gpu10:0:666\ndev/gpu9:0:666\n").nodes("/dev/gpu*") == ["/dev/gpu9", "/dev/gpu10"]


def test_the_sysroot_stands_in_for_this_machine(machine, monkeypatch):
    monkeypatch.setenv("TORCHMATRIX_SYSROOT", f"{machine.wsl().root}/")
    surveyed = local_machine()
    assert (surveyed.is_wsl, surveyed.nodes("/dev/*"), surveyed.root) == (True, ["/dev/dxg"], str(machine.root))


@pytest.mark.parametrize(
    ("shell", "complaint"),
    [(["no-such-shell"], "cannot be started"), (["sh", "-c", "echo refused >&2; exit 1"], "reached: refused")],
)
def test_a_machine_that_cannot_be_surveyed_says_why(shell, complaint):
    with pytest.raises(BuildError, match=complaint):
        run_survey(shell, "the server")


def test_a_survey_that_hangs_names_the_step(monkeypatch):
    monkeypatch.setattr(surveying, "_SURVEY_SECONDS", 1)
    with pytest.raises(BuildError, match="the server hung at `nvidia-smi`"):
        run_survey(["sh", "-c", "echo '[nvidia-smi]'; exec sleep 60"], "the server")
