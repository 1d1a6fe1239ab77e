"""The `torchmatrix` command."""
