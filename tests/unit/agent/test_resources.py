"""The cores and the memory that a job may use."""

import os

import pytest

from torchmatrix._agent.scheduling import resources
from torchmatrix._agent.scheduling.resources import MIB


@pytest.fixture(autouse=True)
def _big_node(machine, monkeypatch):
    monkeypatch.setattr(resources, "_CGROUP_MEMBERSHIPS", machine.root / "memberships")
    monkeypatch.setattr(resources, "_CGROUP_ROOT", machine.root / "cgroup")
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(128), raising=False)
    for name in os.environ:
        if name.startswith("SLURM_"):
            monkeypatch.delenv(name)


@pytest.mark.parametrize(
    ("variables", "cores", "mebibytes"),
    [
        ({"SLURM_MEM_PER_NODE": "300"}, 128, 300),
        ({"SLURM_MEM_PER_CPU": "50", "SLURM_CPUS_ON_NODE": "8"}, 8, 400),
        ({"SLURM_MEM_PER_GPU": "100", "SLURM_GPUS_ON_NODE": "2", "SLURM_MEM_PER_NODE": "0"}, 128, 200),
    ],
)
def test_each_of_slurms_limits_counts(monkeypatch, variables, cores, mebibytes):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert (resources.cores(), resources.host_memory()) == (cores, mebibytes * MIB)


def test_the_limit_of_a_group_above_this_one_counts(machine):
    machine.file("memberships", "0::/slurm/job_7/step_batch").file("cgroup/slurm/job_7/step_batch/memory.max", "max")
    machine.file("cgroup/slurm/job_7/memory.max", 300 * MIB).file("cgroup/slurm/cpu.max", "250000 100000")
    assert (resources.cores(), resources.host_memory()) == (3, 300 * MIB)


def test_a_container_on_version_1_sees_its_own_group_at_the_root(machine):
    machine.file("memberships", "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n1:name=systemd:/")
    machine.file("cgroup/memory/memory.limit_in_bytes", 300 * MIB)
    machine.file("cgroup/cpu/cpu.cfs_quota_us", "200000").file("cgroup/cpu/cpu.cfs_period_us", "100000")
    assert (resources.cores(), resources.host_memory()) == (2, 300 * MIB)
