"""`nox -s cuda rocm xpu` runs the suites on those stacks. `nox -l` lists the rest."""

import sys
from pathlib import Path

import nox

# This checkout's harness, whether or not another one is installed.
sys.path.insert(0, str(Path(__file__).parent / "harness"))
try:
    from torchmatrix.nox import add_sessions
except ImportError as error:
    sys.exit(f"torchmatrix's dependencies are not installed beside nox ({error}). Run `pip install -e .` here.")

add_sessions()


@nox.session(default=False)
def tests(session: nox.Session) -> None:
    """Run the harness's own tests."""
    session.install("-e", ".[test]")
    session.run("pytest", "-n", "auto", "--dist", "loadgroup", *session.posargs)


@nox.session(default=False)
def lint(session: nox.Session) -> None:
    """Check style, types and the direction of imports."""
    session.install("-e", ".[lint]")
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("mypy")
    session.run("lint-imports")


@nox.session(default=False)
def bench(session: nox.Session) -> None:
    """Measure the harness beside doing the same by hand."""
    session.install("-e", ".[bench]")
    session.run("python", "-m", "benchmarks", *session.posargs, env={"PYTHONPATH": "tests"})
