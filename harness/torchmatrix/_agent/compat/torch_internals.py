"""The private parts of torch and triton that speed-ups use. If one is missing, only its speed-up is lost."""

from __future__ import annotations

import importlib
import logging
import sys

COMPILER_MODULES = ("torch._dynamo", "torch._inductor.compile_fx")
# Inductor keys its caches by torch's and triton's files, which each process would read on its first compile.
COMPILER_HASHES = (("torch._inductor.codecache", "torch_key"), ("triton.runtime.cache", "triton_key"))
# Without this, importing Inductor starts the CUDA driver, which a forked process cannot use.
FORK_SAFE_VARIABLES = {"PYTORCH_NVML_BASED_CUDA_CHECK": "1"}
_TRACE_LOGGER = "torch.__trace"


class MissingInternalError(Exception):
    """The message says which speed-up is off, and why."""


def import_compiler() -> None:
    for name in COMPILER_MODULES:
        try:
            importlib.import_module(name)
        except Exception as error:
            raise MissingInternalError(f"The compiler is not preloaded, since {name} fails: {error!r}.") from None


def hash_compiler() -> None:
    """Compute the hashes of the compilers that are loaded. torch and triton remember them."""
    for module, function in COMPILER_HASHES:
        try:
            if module in sys.modules:
                getattr(sys.modules[module], function)()
        except Exception as error:
            reason = f"{module}.{function} fails: {error!r}"
            raise MissingInternalError(f"Each worker hashes the compiler itself, since {reason}.") from None


def silence_compile_trace() -> None:
    """Take pytest's handlers off the logger on which any handler makes torch write out a trace of every compile."""
    logger = logging.getLogger(_TRACE_LOGGER)
    logger.handlers = [handler for handler in logger.handlers if not type(handler).__module__.startswith("_pytest.")]


def inductor_default_folder_name(user: str) -> str:
    """Return the name of the temporary folder that gets Inductor's precompiled headers, whatever its variable says."""
    return f"torchinductor_{user}"
