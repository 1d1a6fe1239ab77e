"""WSL2 runs the builds and packages of `rocm`, so it adds no names of its own."""

from torchmatrix._vendors.vocabulary import Names

NAMES = Names()
