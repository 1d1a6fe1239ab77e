"""Checks the libraries that are named on the command line, and prints a table."""

import argparse
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from downstream import harness, reference, sdists
from downstream.comparison import CannotCompareError, find_problems
from downstream.libraries import Library, read_libraries
from torchmatrix._base.errors import TorchmatrixError
from torchmatrix._options.load import load
from torchmatrix._stacks.sources import Sources

_SHOWN_PROBLEMS = 20


@dataclass(frozen=True)
class Row:
    library: Library
    problems: list[str]
    torch: str = ""
    pytest_summary: str = ""
    torchmatrix_summary: str = ""


def parse_options(arguments, libraries):
    choices = ", ".join(libraries)
    parser = argparse.ArgumentParser("nox -s downstream --", allow_abbrev=False)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {choices}; default: all")
    parser.add_argument("--stack", default="cpu@2.11.0", help="it is built as a venv; default: %(default)s")
    parser.add_argument("--workers", metavar="N|auto", help="for torchmatrix; plain pytest stays in one process")
    parser.add_argument("--keep", action="store_true", help="keep the sources and logs even if all libraries agree")
    options = parser.parse_intermixed_args(arguments)
    for name in options.names:
        if name not in libraries:
            parser.error(f"there is no library `{name}`. The choices are: {choices}.")
    return options


def compare(library, options, folder):
    """Run the library both ways, each in a source tree of its own, so that neither sees what the other built."""
    archive = sdists.download(library, Sources.from_config(load(folder)))

    harness_folder = folder / "torchmatrix"
    project = sdists.unpack(archive, harness_folder / "source")
    column = harness.run(project, library.config, options.stack, options.workers, harness_folder)

    reference_folder = folder / "pytest"
    project = sdists.unpack(archive, reference_folder / "source")
    python = reference.install(project, column.python, reference_folder)
    plain_run = reference.run(project, python, library.config, reference_folder)

    return Row(library, find_problems(plain_run, column.run), column.torch, plain_run.summary(), column.run.summary())


def check(library, options, folder):
    """Compare one library and print its problems. One that cannot be run does not stop the others."""
    print(f"{library.name} {library.version}: running", flush=True)
    try:
        row = compare(library, options, folder)
    except (CannotCompareError, TorchmatrixError) as error:
        row = Row(library, [str(error)])
    for problem in row.problems[:_SHOWN_PROBLEMS]:
        print(f"  {problem}")
    if len(row.problems) > _SHOWN_PROBLEMS:
        print(f"  and {len(row.problems) - _SHOWN_PROBLEMS} more")
    return row


def print_table(rows):
    table = Table("library", "version", "torch", "plain pytest", "torchmatrix", "agree", box=box.SIMPLE)
    for row in rows:
        agree = "yes"
        if row.problems:
            agree = "NO"
        library = row.library
        table.add_row(library.name, library.version, row.torch, row.pytest_summary, row.torchmatrix_summary, agree)
    Console(width=160).print(table)


def main(arguments=None):
    libraries = read_libraries()
    options = parse_options(arguments, libraries)
    # Outside this repository, whose pytest config and ignore rules would apply to a library below it.
    folder = Path(tempfile.mkdtemp(prefix="downstream-"))
    print(f"Sources and logs are in {folder}.")
    rows = []
    for name in dict.fromkeys(options.names or libraries):
        rows.append(check(libraries[name], options, folder / name))
    print_table(rows)
    if any(row.problems for row in rows):
        print(f"Failed. The logs of both sides stay in {folder}.")
        return 1
    if not options.keep:
        shutil.rmtree(folder)
    return 0


if __name__ == "__main__":
    sys.exit(main())
