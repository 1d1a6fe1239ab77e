"""Says what to do about the failures that are well known."""

import re
from collections.abc import Sequence

from torchmatrix._results.model import Column
from torchmatrix._vendors import failure_advice
from torchmatrix._vendors.vocabulary import OUT_OF_MEMORY

_MORE_MEMORY = "Give the machine or the container more memory."
_FEWER_WORKERS_OR_MORE_MEMORY = "Lower --workers, or give the machine or the container more memory."
_TRY_ONE_WORKER = "The tests ran in parallel, so try `--workers 1` to see whether that is why."

# From a regular expression to the advice. What is particular to a vendor is in that vendor's folder.
_COMMON_ADVICE = {
    r"Could not run 'xformers::|No operator found for `memory_efficient": (
        "xformers has no kernel for this GPU. Build it for this architecture: see `source` in docs/stacks.md."
    ),
    r"killed by SIGKILL": _MORE_MEMORY,
    r"^Timeout: still": "The stack dump shows where it waited. If it is only slow, raise --test-timeout.",
    r"No module named": "Add the package to `deps`, or its extra to `extras`.",
    r"Failed to find C compiler|InvalidCxxCompiler|Python\.h: No such": (
        "Install g++ and Python's headers, or use `--runtime docker`."
    ),
    r"No space left on device": "The disk or /dev/shm is full. Run `torchmatrix clean`, or raise `shm-size`.",
}


def for_failure(message: str, columns: Sequence[Column]) -> str:
    """Return the advice for an error in these columns, or an empty string if there is none."""
    parallel_columns = [column for column in columns if _ran_in_parallel(column)]
    advice = _for_message(message)
    if advice == OUT_OF_MEMORY and not parallel_columns:  # it is about workers that share a GPU
        return ""
    if advice == _MORE_MEMORY and parallel_columns:
        advice = _FEWER_WORKERS_OR_MORE_MEMORY
    # The bundled suites are written to run in parallel. A project's tests may not be.
    if any(not column.selection.get("suites") for column in parallel_columns):
        advice = f"{advice} {_TRY_ONE_WORKER}".strip()
    return advice


def is_out_of_memory(message: str) -> bool:
    """Tell whether a message has the words with which a vendor says that a device is out of memory."""
    return any(advice == OUT_OF_MEMORY and re.search(pattern, message) for pattern, advice in failure_advice())


def _for_message(message: str) -> str:
    for pattern, advice in [*failure_advice(), *_COMMON_ADVICE.items()]:
        if re.search(pattern, message):
            return advice
    return ""


def _ran_in_parallel(column: Column) -> bool:
    workers = column.facts.get("workers")
    return isinstance(workers, int) and workers > 1
