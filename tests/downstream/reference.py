"""Runs a library's tests with plain pytest, in its unpacked source. Nothing here uses torchmatrix's code."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import uv

from downstream.comparison import CannotCompareError, Run

_PLUGIN = Path(__file__).with_name("outcomes_plugin.py")
# pytest can count one test several times, as for a subtest or a teardown. The first of these is its outcome.
_OUTCOMES = ("failed", "error", "xpassed", "passed", "xfailed", "skipped")
_UNWANTED_VARIABLES = ("PYTHON", "PYTEST_", "TORCHMATRIX_", "VIRTUAL_ENV")
_TIMEOUT_SECONDS = 1200


def install(project, column_python, folder):
    """Install the project into a new venv that also sees the column's packages, and return that venv's Python."""
    log = folder / "install.log"
    python = folder / "venv" / "bin" / "python"
    subprocess.run([column_python, "-I", "-m", "venv", "--without-pip", folder / "venv"], check=True)
    path_file = _site_packages(python) / "column.pth"
    path_file.write_text(f"import site; site.addsitedir({str(_site_packages(column_python))!r})\n", encoding="utf-8")

    command = [uv.find_uv_bin(), "pip", "install", "--python", python, "--editable", "."]
    command += ["--no-config", "--no-cache", "--no-deps", "--no-build-isolation"]
    if _run_logged(command, project, _variables(python), log):
        raise CannotCompareError(f"the library cannot be installed for plain pytest. See {log}.")
    return python


def run(project, python, config, folder):
    """Run `python -m pytest` with the arguments and variables of a torchmatrix config."""
    log = folder / "pytest.log"
    categories_file = folder / "categories.json"
    plugins = folder / "plugins"
    plugins.mkdir()
    shutil.copy(_PLUGIN, plugins)
    variables = {**_variables(python), "PYTHONPATH": str(plugins), **config.get("env", {})}
    command = [python, "-m", "pytest", "-p", _PLUGIN.stem, f"--categories-file={categories_file}"]
    exit_status = _run_logged([*command, *config.get("pytest-args", [])], project, variables, log)
    if not categories_file.exists():
        raise CannotCompareError(f"plain pytest exited {exit_status} before its summary. See {log}.")

    outcomes = {}
    for test, categories in json.loads(categories_file.read_text(encoding="utf-8")).items():
        outcomes[test] = _outcome_of(categories)
    return Run(exit_status, outcomes)


def _outcome_of(categories):
    for outcome in _OUTCOMES:
        if outcome in categories:
            return outcome
    return "missing"  # it was set up, and then the session ended


def _site_packages(python):
    command = [python, "-I", "-c", "import sysconfig; print(sysconfig.get_path('purelib'))"]
    return Path(subprocess.check_output(command, text=True).strip())


def _variables(python):
    variables = {name: value for name, value in os.environ.items() if not name.startswith(_UNWANTED_VARIABLES)}
    variables["PATH"] = os.pathsep.join([os.path.dirname(python), variables["PATH"]])
    variables["PYTHONHASHSEED"] = "0"  # as in torchmatrix, since ids can depend on the order of a set
    return variables


def _run_logged(command, project, variables, log):
    with log.open("wb") as output:
        try:
            return subprocess.call(
                command,
                cwd=project,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                timeout=_TIMEOUT_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise CannotCompareError(f"the reference did not end within {_TIMEOUT_SECONDS} s. See {log}.") from None
