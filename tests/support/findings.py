"""Makes columns with targets, suspects and tracebacks in memory."""

from dataclasses import asdict

from support.columns import column
from torchmatrix._protocol.attempts import Result
from torchmatrix._protocol.kernels import REACHED_END, Kernel
from torchmatrix._protocol.outcome import Outcome
from torchmatrix._protocol.suspects import Suspect
from torchmatrix._protocol.target import Target

TARGETS = {
    "sm_90": Target("sm_90", "cuda", "H100", shared_bytes=232448),
    "gfx942": Target("gfx942", "rocm", "MI300X", shared_bytes=65536),
}


def target_column(arch, cells):
    made = column("cpu", cells, target=asdict(TARGETS[arch]), device="cpu", triton="triton 3.9.0")
    made.id = f"cpu+{arch}"
    return made


def launch(arch, name, shared_bytes):
    """Return the cell of a test that launches one kernel, which is red if that needs more than the target has."""
    limit = TARGETS[arch].shared_bytes
    problem = ""
    if shared_bytes > limit:
        problem = f"it needs {shared_bytes} bytes of shared memory, and {arch} has {limit}"
    kernels = (
        Kernel(name, "ops.py:7", "BLOCK=128", shared_bytes=shared_bytes, registers=96, spills=3, problem=problem),
    )
    if problem:
        return Result(Outcome.FAILED, message=f"OutOfResources: {name} cannot run: {problem}", kernels=kernels)
    return Result(Outcome.FITS, kernels=kernels, measurements={REACHED_END: 1})


def audited(outcome, operator="", error=120.0, **measurements):
    suspects = ()
    if operator:
        fields = {"source": "model.py:12", "cause": "It sums in bfloat16.", "script": "import torch  # shows it"}
        fields["script_file"] = "artifacts/suspects/sum.py"
        suspects = (Suspect(operator, "eager", error, "Its sums are off.", **fields),)
    counts = {"audit_seconds": 1, "checked": 30, "unchecked:aten.rand: it is random": 2, "error:aten.index_add": error}
    message = ""
    if outcome == "failed":
        message = "AssertionError: Tensor-likes are not close!"
    return Result(Outcome(outcome), 0.1, message, suspects=suspects, measurements=counts | measurements)


def columns_with_findings():
    """Make two targets and two audited columns, with one of each kind of finding."""
    cpu = {"t.py::test_sum": audited("passed", error=0.5), "t.py::test_big": audited("passed", peak_memory=2**28)}
    cuda = {
        "t.py::test_sum": audited("failed", "aten.index_add"),
        "t.py::test_loose": audited("passed", "aten.index_add"),
        "t.py::test_big": audited("passed", peak_memory=2**30),
    }
    columns = [column("cpu", cpu), column("cuda", cuda)]
    for arch in TARGETS:
        cells = {"t.py::test_mm": launch(arch, "matmul", 98304), "t.py::test_norm": launch(arch, "norm", 63488)}
        columns.append(target_column(arch, cells))
    return columns
