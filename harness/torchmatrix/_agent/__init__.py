"""All that runs inside an environment.

This package is copied into each job as `torchmatrix_agent`, so its imports are relative, and reach only the
standard library, pytest, pytest-xdist and torch.
"""
