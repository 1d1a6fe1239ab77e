import pytest

from torchmatrix._agent.absent import binaries, limits
from torchmatrix._protocol.target import Target

NVIDIA = Target("sm_86", "cuda", warp_size=32)
AMD = Target("gfx942", "rocm", warp_size=64)


@pytest.mark.parametrize(("registers", "threads"), [(64, 1024), (65, 896), (128, 512), (168, 384), (255, 256)])
def test_registers_lower_the_threads_of_an_nvidia_block(registers, threads):
    assert limits.most_threads(NVIDIA, registers) == threads


@pytest.mark.parametrize(
    ("target", "grid", "problem"),
    [
        (NVIDIA, (2**31 - 1, 65535, 65535), ""),
        (NVIDIA, (1, 1, 65536), "its grid has 65536 blocks along z, and sm_86 allows 65535"),
        (AMD, (1, 70000, 1), ""),
        (AMD, (2**24, 1, 1), "its grid has 16777216 blocks along x, and gfx942 allows 16777215"),
    ],
)
def test_the_grid(target, grid, problem):
    assert limits.grid_problem(target, grid, threads=256) == problem


def test_registers_and_spills_are_read_from_either_vendors_binary():
    assert binaries.usage_in_cuobjdump_output(" Function k:\n  REG:255 STACK:136 SHARED:0 LOCAL:0") == (255, 34)
    assert binaries.usage_in_amd_assembly("  .private_segment_fixed_size: 40\n  .vgpr_count:     512\n") == (512, 10)
