import sys
import tempfile
from pathlib import Path

from benchmarks import merging

BENCHMARKS = {"report": merging.measure}

for name in sys.argv[1:] or BENCHMARKS:
    if name not in BENCHMARKS:
        sys.exit(f"there is no benchmark `{name}`. The choices are: {', '.join(BENCHMARKS)}.")
    with tempfile.TemporaryDirectory() as folder:
        for line in BENCHMARKS[name](Path(folder)):
            print(line, flush=True)
