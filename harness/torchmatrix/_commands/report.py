"""`report`: merges results folders and JUnit files, and runs nothing."""

from torchmatrix._base.errors import Exit
from torchmatrix._report import publish
from torchmatrix._results.analysis import matrix
from torchmatrix._results.storage import baselines, load, results_folder
from torchmatrix._run.workspace import Workspace


def report(workspace: Workspace) -> Exit:
    options, out = workspace.options, workspace.config.path("out")
    baseline = baselines.load(options.baseline)
    merged = matrix.build(load.load(options.results, options.expect), baseline, options.coverage_fail_under)
    results_folder.prepare(out)
    with results_folder.merge_lock(out):
        publish.write(merged, out)
    publish.show(merged, out)
    return merged.exit_status
