"""A multi-vendor test harness for PyTorch. The public API is the command and `torchmatrix.nox.add_sessions`."""

__version__ = "0.2.0"
