"""What is known of a kernel that was compiled for a target."""

from __future__ import annotations

from dataclasses import dataclass

# The measurement that is 1 if a test launched a kernel for a target, and then ran to its end.
REACHED_END = "reached_end"


@dataclass(frozen=True)
class Kernel:
    """One compiled form of a Triton kernel. Each set of constants and each config makes another."""

    name: str
    source: str = ""  # as `path/file.py:LINE`
    constants: str = ""  # as `BLOCK=128, CAUSAL=True`
    config: str = ""  # as `num_warps=4, num_stages=3`
    signature: str = ""  # the other arguments' types, as `x_ptr: *bf16, n: i32`
    shared_bytes: int = 0
    threads: int = 0  # of one block
    registers: int = 0  # of one thread
    spills: int = 0  # 4-byte words of one thread that did not fit into registers
    problem: str = ""  # why it cannot run on the target
    is_candidate: bool = False  # an autotuner tried it, and passes over it if it has a problem
