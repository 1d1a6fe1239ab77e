"""`snapshot` describes an environment that torchmatrix did not make, for `repro`."""

import subprocess
import tempfile
from pathlib import Path

from torchmatrix._base.errors import BuildError, Exit
from torchmatrix._base.files import write_text
from torchmatrix._base.text import first_line
from torchmatrix._run.workspace import Workspace
from torchmatrix._runtimes.local import CurrentRuntime


def snapshot(workspace: Workspace) -> Exit:
    options = workspace.typed
    python = CurrentRuntime(options.interpreter or None).python
    script = Path(__file__).with_name("snapshot_script.py").read_text(encoding="utf-8")
    with tempfile.TemporaryDirectory() as empty:  # a torch checkout in the working folder would be imported
        process = subprocess.run([python, "-"], input=script, cwd=empty, capture_output=True, text=True, check=False)
    if process.returncode:
        last_line = process.stderr.strip().rpartition("\n")[2]
        raise BuildError(
            f"{python} cannot be described: {first_line(last_line)}\nName the Python that has torch with --interpreter."
        )
    if options.out_file:
        write_text(options.out_file, process.stdout)
    else:
        print(process.stdout, end="")
    return Exit.OK
