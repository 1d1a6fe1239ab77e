"""Runs a library's tests with the torchmatrix command, and reads its report."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass

import tomli_w

from downstream.comparison import CannotCompareError, Run


@dataclass(frozen=True)
class Column:
    run: Run
    python: str  # it has torch and the library's requirements, but not the library
    torch: str


def run(project, config, stack, workers, folder):
    log = folder / "torchmatrix.log"
    config_file = folder / "torchmatrix.toml"
    config_file.write_text(tomli_w.dumps(config), encoding="utf-8")
    command = [sys.executable, "-m", "torchmatrix", "run", stack, "--runtime", "venv"]
    command += ["--project", project, "--config", config_file, "--out", folder / "results"]
    if workers:
        command += ["--workers", workers]
    variables = dict(os.environ)
    variables.pop("TORCHMATRIX_WORKERS", None)  # only the flag chooses the mode
    with log.open("wb") as output:
        exit_status = subprocess.call(command, env=variables, stdin=subprocess.DEVNULL, stdout=output, stderr=output)

    report_file = folder / "results" / "report.json"
    if not report_file.exists():
        raise CannotCompareError(f"torchmatrix exited {exit_status} with no report. See {log}.")
    return read_column(json.loads(report_file.read_text(encoding="utf-8")), exit_status)


def read_column(report, exit_status):
    """Read the only column of a report.json."""
    (column,) = report["columns"]
    facts = column["facts"]
    if not facts.get("torch"):
        raise CannotCompareError(f"torchmatrix could not start the tests: {column['reason']}")
    outcomes = {}
    for test in report["tests"]:
        outcomes[test["id"]] = test["results"][column["id"]]["outcome"]
    return Column(Run(exit_status, outcomes), facts["environment"], facts["torch"])
