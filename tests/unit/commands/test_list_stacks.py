import json

from torchmatrix._cli.main import main


def test_the_stacks_as_json(write_file, capsys):
    write_file("torchmatrix.toml", "stack.ready = { vendor = 'cuda', image = 'torch:latest' }")
    assert main(["list", "--json"]) == 0
    entries = json.loads(capsys.readouterr().out)
    assert {entry["id"]: (entry["torch"], entry["xformers"], entry["lock"]) for entry in entries} == {
        "cpu": ("2.15.0", None, "shipped"),
        "cuda": ("2.15.0", "0.0.35", "shipped"),
        "rocm": ("2.11.0", "0.0.36", "shipped"),
        "rocm-wsl": ("2.11.0", "0.0.36", "shipped"),
        "xpu": ("2.15.0", None, "shipped"),
        "ready": (None, None, "none"),
    }


def test_a_release_without_a_lock_in_the_table(working_folder, capsys):
    assert main(["list", "cpu", "--torch", "2.9.1"]) == 0
    row = capsys.readouterr().out.strip().splitlines()[-1].split()
    assert (row[0], row[-1]) == ("cpu@2.9.1", "resolved")


def test_each_column_has_an_entry_that_says_what_runner_it_needs(write_file, capsys):
    write_file("torchmatrix.toml", "stacks = ['cpu', 'cuda', 'rocm+cpu']\naxis.fast = { off = {}, on = {} }")
    assert main(["list", "--json", "--axis", "fast=on"]) == 0
    entries = json.loads(capsys.readouterr().out)
    assert [(entry["id"], entry["name"], entry["needs_gpu"]) for entry in entries] == [
        ("cpu+fast@on", "cpu", False),
        ("cuda+fast@on", "cuda", True),
        ("rocm+fast@on+cpu", "rocm", False),
    ]
    assert (entries[0]["axes"], entries[0]["configured"]) == ({"fast": "on"}, True)


def test_the_targets_and_groups_follow_the_stacks(write_file, capsys):
    write_file("torchmatrix.toml", "target.mine = { extends = 't4' }\ntarget-groups.fleet = ['mine', 'mi300x']")
    assert main(["list"]) == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "sm_75 cuda Tesla T4 32 65,536 t4, rtx2080ti" in lines
    assert "fleet mine, gfx942" in lines


def test_a_targets_column_needs_no_gpu(working_folder, capsys):
    assert main(["list", "cuda+mi300x", "xpu", "--json"]) == 0
    as_target, xpu = json.loads(capsys.readouterr().out)
    assert (as_target["id"], as_target["needs_gpu"], as_target["target"]["warp_size"]) == ("cuda+gfx942", False, 64)
    assert (len(as_target["possible_targets"]), xpu["possible_targets"], xpu["target"]) == (12, [], None)
