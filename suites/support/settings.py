import os

FULL = bool(os.environ.get("TORCHMATRIX_FULL"))
VENDOR = os.environ.get("TORCHMATRIX_VENDOR", "")
# `eager` or `aot_eager` stands in for the compiler, to check the suites themselves.
BACKEND = os.environ.get("TORCHMATRIX_COMPILE_BACKEND") or "inductor"
# Empty where the stack pins xformers, so that its absence is a failure.
NO_XFORMERS = os.environ.get("TORCHMATRIX_NO_XFORMERS", "xformers is not installed")
