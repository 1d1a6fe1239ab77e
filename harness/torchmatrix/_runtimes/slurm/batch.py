"""Writes the batch script of a job array, and its sbatch options."""

import shlex
from pathlib import Path

from torchmatrix._base.locations import cache_folder
from torchmatrix._runtimes.image_layout import AGENT_COMMAND
from torchmatrix._runtimes.interface import Launch
from torchmatrix._stacks.model import Stack

_SCRIPT = """\
#!/bin/sh
set -eu
work=$(mktemp -d)
trap 'chmod -R u+rwX "$work"; rm -rf "$work"' EXIT
trap 'exit 143' TERM
cp -a {folder}/"$SLURM_ARRAY_TASK_ID" "$work/job"
mkdir "$work/home"
{exports}
{apptainer} --workdir "$work" --bind "$work/job:/job" --home "$work/home:/home/tester" \\
  {agent}
"""


def script(launch: Launch, folder: Path) -> str:
    """Return a script that copies its task's numbered folder to the node, and runs the agent there."""
    stack = launch.stack
    apptainer = ["apptainer", "exec", "--containall", "--no-eval", "--bind", f"{cache_folder('slurm', 'cache')}:/cache"]
    if stack.vendor.device != "cpu":
        apptainer += stack.vendor.apptainer_flags
    apptainer += stack.settings.slurm.apptainer_args

    # Slurm sets every vendor's mask, and one that reads several of them would apply them in a row.
    exports = []
    for name in (stack.vendor.slurm_mask, "SLURM_MEM_PER_NODE"):
        if name:
            exports.append(f'if [ -n "${{{name}:-}}" ]; then export APPTAINERENV_{name}="${name}"; fi')

    return _SCRIPT.format(
        folder=shlex.quote(str(folder)),
        exports="\n".join(exports),
        apptainer=shlex.join(apptainer),
        agent=shlex.join([launch.environment, *AGENT_COMMAND]),
    )


def sbatch_options(stack: Stack, folder: Path, task_count: int) -> list[str]:
    """Return sbatch's options. The user's own come last, so that they win."""
    slurm = stack.settings.slurm
    gres = slurm.gres
    if not gres and stack.vendor.device != "cpu":
        gres = "gpu:1"

    options = ["--no-requeue", f"--array=1-{task_count}", f"--chdir={folder}", "--output=%a.out"]
    options.append("--export=ALL")  # `pass-env` travels this way, whatever SBATCH_EXPORT says
    configured = {
        "partition": slurm.partition,
        "gres": gres,
        "time": slurm.time,
        "account": slurm.account,
        "cpus-per-task": slurm.cpus,
    }
    for name, value in configured.items():
        if value:
            options.append(f"--{name}={value}")
    return [*options, *slurm.sbatch_args]
