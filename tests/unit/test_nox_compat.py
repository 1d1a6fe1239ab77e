"""The contract with nox's private API."""

import subprocess
import sys

NOXFILE = """
import nox
from torchmatrix._nox_compat import is_install_only, sessions_to_come

def tell(session):
    print(session.name, sessions_to_come(session), is_install_only(session))

for name in "abcd":
    nox.session(name=name, python=False)(tell)
"""


def run_nox(*arguments):
    return subprocess.check_output([sys.executable, "-m", "nox", *arguments], text=True).splitlines()


def test_a_session_learns_which_are_to_come_and_whether_to_install_only(write_file):
    write_file("noxfile.py", NOXFILE)
    assert run_nox("-s", "a", "c", "d") == ["a ['c', 'd'] False", "c ['d'] False", "d [] False"]
    assert run_nox("-s", "b", "--install-only") == ["b [] True"]
