"""Reads how many registers a compiled kernel needs, which on a card the driver would say."""

from __future__ import annotations

import re
import subprocess
from typing import Any, NamedTuple

_WORD_BYTES = 4


class Usage(NamedTuple):
    registers: int = 0
    spills: int = 0


def usage_of(compiled: Any) -> Usage:
    if "amdgcn" in compiled.asm:
        return usage_in_amd_assembly(compiled.asm["amdgcn"])
    from triton import knobs

    (cubin,) = [path for name, path in compiled.metadata_group.items() if name.endswith(".cubin")]
    command = [knobs.nvidia.cuobjdump.path, "-res-usage", cubin]
    return usage_in_cuobjdump_output(subprocess.run(command, capture_output=True, text=True, check=False).stdout)


def usage_in_amd_assembly(assembly: str) -> Usage:
    scratch_bytes = _largest(r"\.private_segment_fixed_size:\s*(\d+)", assembly)
    return Usage(_largest(r"\.vgpr_count:\s*(\d+)", assembly), scratch_bytes // _WORD_BYTES)


def usage_in_cuobjdump_output(output: str) -> Usage:
    return Usage(_largest(r"\bREG:(\d+)", output), _largest(r"\bSTACK:(\d+)", output) // _WORD_BYTES)


def _largest(pattern: str, text: str) -> int:
    return max(map(int, re.findall(pattern, text)), default=0)
