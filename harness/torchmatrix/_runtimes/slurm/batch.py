"""Writes the batch script of a job array, and its sbatch options."""

import shlex
from pathlib import Path

from torchmatrix._base.locations import cache_folder
from torchmatrix._runtimes.image_layout import AGENT_COMMAND
from torchmatrix._runtimes.interface import Launch
from torchmatrix._stacks.model import Stack

# The agent counts its workers by these.
_ALLOCATION_VARIABLES = (
    "SLURM_MEM_PER_NODE",
    "SLURM_MEM_PER_CPU",
    "SLURM_CPUS_ON_NODE",
    "SLURM_MEM_PER_GPU",
    "SLURM_GPUS_ON_NODE",
)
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

    return _SCRIPT.format(
        folder=shlex.quote(str(folder)),
        exports="\n".join(_exports(launch)),
        apptainer=shlex.join(apptainer),
        agent=shlex.join([launch.environment, *AGENT_COMMAND]),
    )


def _exports(launch: Launch) -> list[str]:
    """Return the lines that let variables through --containall."""
    vendor = launch.stack.vendor
    names = list(_ALLOCATION_VARIABLES)
    # Slurm sets every vendor's mask, and one that reads several of them would apply them in a row.
    if vendor.slurm_mask:
        names += [vendor.slurm_mask, *vendor.driver_variables]
    lines = []
    for name in names:
        lines.append(f'if [ -n "${{{name}:-}}" ]; then export APPTAINERENV_{name}="${name}"; fi')
    for name, value in launch.devices.hardware.env.items():
        lines.append(f"export APPTAINERENV_{name}={shlex.quote(value)}")
    return lines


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
