"""Runs the script of each first suspect in a results folder, by itself: `python -m audit.scripts FOLDER [PYTHON]`."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from torchmatrix._results.storage import load


def ending(python, script):
    finished = subprocess.run([python, script], capture_output=True, text=True, check=False, cwd=script.parent)
    if finished.returncode == 0:
        return "passes"
    if "\nAssertionError" in finished.stderr:
        return "fails"
    return f"is broken: {finished.stderr[-1500:]}"


def main(folder, python=sys.executable):
    scripts = {}
    for column in load.results_folder(Path(folder)):
        for test, result in column.results.items():
            if result.suspects and result.suspects[0].script_file:
                script = Path(folder).resolve() / "columns" / column.id / result.suspects[0].script_file
                scripts[script] = f"{test}: the script of {result.suspects[0].operator}"
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        endings = list(pool.map(lambda script: ending(python, script), scripts))
    for name, text in zip(scripts.values(), endings, strict=True):
        print(name, text)
    return int(any(text.startswith("is broken") for text in endings))


sys.exit(main(*sys.argv[1:]))
