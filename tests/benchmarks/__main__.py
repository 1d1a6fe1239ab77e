"""Runs the benchmarks that are named on the command line."""

import argparse
import tempfile
from pathlib import Path

from benchmarks import images, indexing, merging, page, workers

BENCHMARKS = {
    "images": images.measure,
    "compile": workers.measure_compiling,
    "crash": workers.measure_crashes,
    "indexing": indexing.measure,
    "page": page.measure,
    "report": merging.measure,
}


def parse_options():
    choices = ", ".join(BENCHMARKS)
    parser = argparse.ArgumentParser("nox -s bench --", allow_abbrev=False)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {choices}; default: all")
    parser.add_argument("--stack", default="cpu", help="for compile, crash and indexing; it is built as a venv")
    parser.add_argument("--interpreter", help="run that stack's tests with this Python instead")
    parser.add_argument("-k", dest="keyword", default="", help="which indexing cases, as for pytest; default: all")
    options = parser.parse_args()
    for name in options.names:
        if name not in BENCHMARKS:
            parser.error(f"there is no benchmark `{name}`. The choices are: {choices}.")
    return options


def main():
    options = parse_options()
    for name in options.names or BENCHMARKS:
        with tempfile.TemporaryDirectory() as folder:
            for line in BENCHMARKS[name](Path(folder), options):
                print(f"{name}: {line}", flush=True)


if __name__ == "__main__":
    main()
