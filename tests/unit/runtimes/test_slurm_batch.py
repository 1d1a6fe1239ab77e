"""What a batch script hands to Apptainer, which is a stand-in that prints it."""

import os
import platform
import subprocess

import pytest

from torchmatrix._run import jobs
from torchmatrix._run.plan import plan_columns
from torchmatrix._runtimes.slurm import batch

EVERY_MASK = {"CUDA_VISIBLE_DEVICES": "1", "ROCR_VISIBLE_DEVICES": "1", "ZE_AFFINITY_MASK": "1"}


@pytest.fixture
def workspace_for(workspace_of, write_file, working_folder, monkeypatch):
    write_file("1/job.json")
    for program in ("sbatch", "apptainer"):
        write_file(f"bin/{program}", '#!/bin/sh\necho "$*"; env').chmod(0o755)
    monkeypatch.setenv("PATH", f"{working_folder}/bin:{os.environ['PATH']}")
    return lambda stack: workspace_of(f"run {stack} --runtime slurm")


def start_job(workspace, **variables):
    """Run the script as Slurm would, and return Apptainer's arguments and the variables that it lets in."""
    (plan,) = plan_columns(workspace)
    script = batch.script(jobs.launch_for(plan, workspace, "image.sif"), workspace.folder)
    env = {"PATH": os.environ["PATH"], "SLURM_ARRAY_TASK_ID": "1", **variables}
    arguments, *lines = subprocess.check_output(["sh", "-c", script], env=env, text=True).splitlines()
    passed = [line.removeprefix("APPTAINERENV_") for line in lines if line.startswith("APPTAINERENV_")]
    return arguments, dict(line.split("=", 1) for line in passed)


@pytest.mark.parametrize(
    ("stack", "expected"),
    [
        ("cuda", {"CUDA_VISIBLE_DEVICES": "1", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}),
        ("rocm", {"ROCR_VISIBLE_DEVICES": "1", "HSA_OVERRIDE_GFX_VERSION": "9.0.10"}),
        ("xpu", {"ZE_AFFINITY_MASK": "1", "ZE_FLAT_DEVICE_HIERARCHY": "COMPOSITE"}),
        ("cuda --device cpu", {}),
    ],
)
def test_a_mask_goes_in_with_what_gives_it_meaning(workspace_for, stack, expected):
    site = {"ZE_FLAT_DEVICE_HIERARCHY": "COMPOSITE", "HSA_OVERRIDE_GFX_VERSION": "9.0.10"}
    assert start_job(workspace_for(stack), **EVERY_MASK, **site)[1] == expected


def test_a_memory_limit_for_each_cpu_goes_in(workspace_for):
    allocation = {"SLURM_MEM_PER_CPU": "1000", "SLURM_CPUS_ON_NODE": "8"}
    assert start_job(workspace_for("cpu"), **allocation)[1] == allocation


def test_amd_gpus_come_without_the_hosts_libraries(workspace_for):
    arguments, _ = start_job(workspace_for("rocm"))
    assert "--bind /dev/kfd,/dev/dri" in arguments
    assert "--rocm" not in arguments


def test_an_intel_cluster_gets_the_data_center_driver_unless_the_config_says_otherwise(workspace_for, write_file):
    assert plan_columns(workspace_for("xpu"))[0].stack.build_args["XPU_DRIVER"] == "datacenter"
    write_file("torchmatrix.toml", "stack.xpu.build-args.XPU_DRIVER = 'client'")
    assert plan_columns(workspace_for("xpu"))[0].stack.build_args["XPU_DRIVER"] == "client"


def test_an_arm_cluster_gets_arm_wheels(workspace_for, monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")
    (plan,) = plan_columns(workspace_for("cpu"))
    assert plan.runtime.target(plan.stack).platform == "linux-aarch64"
