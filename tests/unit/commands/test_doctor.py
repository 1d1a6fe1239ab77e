import pytest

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
