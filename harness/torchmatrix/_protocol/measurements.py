"""The names of what is measured around a test. A name that ends in a colon is followed by a subject."""

from __future__ import annotations

from collections.abc import Mapping

PEAK_MEMORY = "peak_memory"  # the most bytes that the test held on the GPUs, above what was there at its start
ATTENTION = "attention:"  # the calls of scaled_dot_product_attention that got this back end
CPU_FALLBACK = "cpu_fallback:"  # the calls of this operator that ran on the CPU, although its tensors were on a GPU

# These come from an audit.
AUDIT_SECONDS = "audit_seconds"  # every audited test has it. They are not part of the test's duration
CHECKED = "checked"  # calls of operators and of compiled graphs
SAMPLED_OUT = "sampled_out"  # repeated calls that were passed over
ERROR = "error:"  # the largest error of this operator
COMPILED_GRAPH = "compiled graph"  # the subject of ERROR and UNCHECKED for all compiled graphs
UNCHECKED = "unchecked:"  # the calls that could not be checked. The subject is `OPERATOR: REASON`


def by_subject(measurements: Mapping[str, float], prefix: str) -> dict[str, float]:
    """Return the measurements whose names start with the prefix, by the rest of their names."""
    values = {}
    for name, value in measurements.items():
        if name.startswith(prefix):
            values[name.removeprefix(prefix)] = value
    return values
