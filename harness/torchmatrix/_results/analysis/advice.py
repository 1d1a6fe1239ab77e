"""Says what to do about the failures that are well known."""

import re

from torchmatrix._vendors import failure_advice

# From a regular expression to the advice. What is particular to a vendor is in that vendor's folder.
_COMMON_ADVICE = {
    r"Could not run 'xformers::|No operator found for `memory_efficient": (
        "xformers has no kernel for this GPU. Build it for this architecture: see `source` in docs/stacks.md."
    ),
    r"killed by SIGKILL": "Lower --workers, or give the machine or the container more memory.",
    r"^Timeout: still": "The stack dump shows where it waited. If it is only slow, raise --test-timeout.",
    r"No module named": "Add the package to `deps`, or its extra to `extras`.",
    r"Failed to find C compiler|InvalidCxxCompiler|Python\.h: No such": (
        "Install g++ and Python's headers, or use `--runtime docker`."
    ),
    r"No space left on device": "The disk or /dev/shm is full. Run `torchmatrix clean`, or raise `shm-size`.",
}


def for_message(message: str) -> str:
    """Return the advice for an error message, or an empty string if there is none."""
    for pattern, advice in [*failure_advice(), *_COMMON_ADVICE.items()]:
        if re.search(pattern, message):
            return advice
    return ""
