"""Lets these tests import the suites' modules by the names that the suites use."""

import sys

import support
from support.command import REPOSITORY

SUITES = REPOSITORY / "suites"

sys.path.append(str(SUITES))
# The suites have a package named `support` too. Its modules join those of ours, whose names all differ.
support.__path__.append(str(SUITES / "support"))
