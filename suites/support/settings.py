import os

FULL = bool(os.environ.get("TORCHMATRIX_FULL"))
VENDOR = os.environ.get("TORCHMATRIX_VENDOR", "")
# `eager` or `aot_eager` stands in for the compiler, to check the suites themselves.
BACKEND = os.environ.get("TORCHMATRIX_COMPILE_BACKEND") or "inductor"
DEVICE = os.environ.get("TORCHMATRIX_DEVICE", "cpu")
TEST_SECONDS = float(os.environ.get("TORCHMATRIX_TEST_SECONDS", "0"))  # 0 under plain pytest
# Plain pytest does not keep a batch on one worker.
BATCH = os.environ.get("TORCHMATRIX_BATCH") != "0" and TEST_SECONDS > 0 and (DEVICE, BACKEND) == ("cpu", "inductor")
# Empty where the stack pins xformers, so that its absence is a failure.
NO_XFORMERS = os.environ.get("TORCHMATRIX_NO_XFORMERS", "xformers is not installed")
