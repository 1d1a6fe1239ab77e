import argparse
import tempfile
from pathlib import Path

from benchmarks import images, indexing, merging, workers

BENCHMARKS = {
    "images": images.measure,
    "compile": workers.measure_compiling,
    "crash": workers.measure_crashes,
    "indexing": indexing.measure,
    "report": merging.measure,
}

parser = argparse.ArgumentParser("nox -s bench --", allow_abbrev=False)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(BENCHMARKS)}; default: all")
parser.add_argument("--stack", default="cpu", help="for compile, crash and indexing; it is built as a venv")
parser.add_argument("--interpreter", help="run that stack's tests with this Python instead")
parser.add_argument("-k", dest="keyword", default="", help="which indexing cases, as for pytest; default: all")
options = parser.parse_args()
if unknown := [name for name in options.names if name not in BENCHMARKS]:
    parser.error(f"there is no benchmark `{unknown[0]}`. The choices are: {', '.join(BENCHMARKS)}.")

for name in options.names or BENCHMARKS:
    with tempfile.TemporaryDirectory() as folder:
        for line in BENCHMARKS[name](Path(folder), options):
            print(f"{name}: {line}", flush=True)
