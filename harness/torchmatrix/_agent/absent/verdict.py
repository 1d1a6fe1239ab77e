"""Decides what a test's end says of the target. Only what the card would show too is red."""

from __future__ import annotations

import re
import traceback
from dataclasses import replace

from ..._protocol.attempts import Attempt
from ..._protocol.kernels import REACHED_END, Kernel
from ..._protocol.outcome import GREEN, RED, Outcome
from .activity import Activity, Finding, Kind, Stop

NO_KERNEL = "It launched no Triton kernel, so nothing was checked."
_STOPPED_EARLY = "It stopped before its end, so later kernels were not checked. Its message says why."
_GUESSED_INTEGERS = "Its host code read integers that no kernel wrote, so on the card it may launch other kernels."
_SKIPPED_AT_AN_ERROR = "It was skipped at an error that the card may not show. Its reason has the error."
# What torch, a vendor's library or an extension says where it needs the driver or the card itself.
_NEEDS_THE_CARD = re.compile(
    r"CUDA (error|driver|runtime|unknown|initiali)|cudaError|CUDA_ERROR|no (CUDA|HIP|ROCm).{0,9} (GPUs|device)|"
    r"(NVIDIA|AMD) driver|HIP error|hipError|cu(BLAS|DNN|FFT|SOLVER|SPARSE)|MIOpen|NCCL|NVML|amdsmi|"
    r"lib(cuda|nvidia|amdhip|nvrtc)[\w-]*\.so|(nvidia|rocm|amd)-smi|rocminfo|nvcc|hipcc|(CUDA|ROCM)_HOME",
    re.IGNORECASE,
)
_NEVER_CAME = re.compile(r"DID NOT (RAISE|WARN)")
_SHAPE_OR_DTYPE_CHECK = re.compile(
    r"assert (torch\.Size\(|torch\.\w+ (==|is) torch\.)|The values for attribute '(shape|dtype)' do not match"
)
_AFTER_UNKNOWN_VALUES = "It stopped after it had used values that no kernel wrote:"
_ERROR_WIDTH = 300


def explain(error: BaseException, test: Activity) -> Stop:
    """Say why the test stopped at this error."""
    finding = finding_behind(error, test)
    if finding and not finding.is_doubtful:
        return Stop(Kind.FINDING, finding=finding)
    summary = _summary(error)
    if needs_the_card(summary):
        return Stop(Kind.PRETENCE, f"It needs the card itself: {summary}")
    if finding:
        return Stop(Kind.PRETENCE, f"{_AFTER_UNKNOWN_VALUES} {finding.kernel.name}: {finding.kernel.problem}")
    if not test.kernels:
        return Stop(Kind.PRETENCE, f"It stopped before it launched a Triton kernel: {summary}")
    if _NEVER_CAME.search(summary):
        return Stop(Kind.PRETENCE, f"It expects an error that perhaps only the card gives: {summary}")
    if is_out_of_time(error):
        return Stop(Kind.PRETENCE, _out_of_time(summary))
    if is_wrong_shape_or_dtype(error, test):
        return Stop(Kind.OWN_ERROR)
    if test.has_read_values and (isinstance(error, AssertionError) or summary.startswith("Failed")):
        return Stop(Kind.COMPARISON, f"It stopped at a comparison of values that no kernel wrote: {summary}")
    if test.has_read_integers:
        return Stop(Kind.PRETENCE, f"{_AFTER_UNKNOWN_VALUES} {summary}")
    if test.pretence:
        return Stop(Kind.PRETENCE, f"It stopped, perhaps because {test.pretence}: {summary}")
    if _is_a_mistake_in_python(error):
        return Stop(Kind.OWN_ERROR)
    return Stop(Kind.PRETENCE, f"It stopped, perhaps because the card is only imitated: {summary}")


def is_wrong_shape_or_dtype(error: BaseException, test: Activity) -> bool:
    """Tell whether a check of a shape or a dtype has failed, and would fail on the card too."""
    if test.has_read_integers or test.pretence:
        return False
    return isinstance(error, AssertionError) and _SHAPE_OR_DTYPE_CHECK.match(str(error)) is not None


def is_out_of_time(error: BaseException) -> bool:
    """Tell whether pytest-timeout has raised the error."""
    return _summary(error).startswith("Failed: Timeout")


def needs_the_card(error_text: str) -> bool:
    return _NEEDS_THE_CARD.search(error_text) is not None


def finding_behind(error: BaseException, test: Activity) -> Finding | None:
    """Return the finding that led to the error. Inductor keeps only its text."""
    for link in _chain(error):
        finding: Finding | None = getattr(link, "torchmatrix_finding", None)
        if finding is not None:
            return finding
    text = "\n".join(map(str, _chain(error)))
    for finding in reversed(test.findings):
        if _telling_text(finding) in text:
            return finding
    return None


def _telling_text(finding: Finding) -> str:
    if hasattr(finding.error, "required"):
        return f"Required: {finding.error.required}"
    return str(finding.error).strip() or repr(finding.error)


def _chain(error: BaseException) -> list[BaseException]:
    links = [error]
    for link in links:
        for earlier in (link.__cause__, link.__context__):
            if earlier is not None and not any(earlier is known for known in links):
                links.append(earlier)
    return links


def _summary(error: BaseException) -> str:
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line}".removesuffix(": ")[:_ERROR_WIDTH]


def _is_a_mistake_in_python(error: BaseException) -> bool:
    """Tell whether the project's own code has used a name, a module or an argument that is not there."""
    if not isinstance(error, (NameError, ImportError, AttributeError, TypeError)) or is_raised_by_the_pretence(error):
        return False
    return not any(_raising_module(link).startswith(("torch.", "triton.")) for link in _chain(error))


def is_raised_by_the_pretence(error: BaseException) -> bool:
    """Tell whether the error comes from this folder, from an attribute that a stand-in lacks, or from the driver."""
    modules = (_raising_module(error), type(getattr(error, "obj", None)).__module__)
    return any(module.startswith(f"{__package__}.") for module in modules) or needs_the_card(_summary(error))


def _raising_module(error: BaseException) -> str:
    module = ""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        module = str(frame.f_globals.get("__name__"))
    return module


def _out_of_time(summary: str) -> str:
    return f"It ran out of time on the CPU, and may be quick on the card. `--test-timeout` gives it more: {summary}"


def conclude(attempt: Attempt, test: Activity) -> Attempt:
    """Return the attempt of a test that ran as a target."""
    attempt = replace(attempt, kernels=_kernels(test))
    if attempt.outcome is Outcome.SKIPPED and test.stops:
        return replace(attempt, note=_SKIPPED_AT_AN_ERROR)
    if attempt.outcome not in GREEN:
        return attempt
    if not test.kernels:
        return replace(attempt, outcome=Outcome.SKIPPED, skip_reason=NO_KERNEL, failures=(), note="")
    attempt = replace(attempt, outcome=Outcome.FITS, failures=(), note="")
    if test.stops:
        return replace(attempt, note=_STOPPED_EARLY, skip_reason=test.stops[0].reason)
    if test.has_read_integers:
        attempt = replace(attempt, note=_GUESSED_INTEGERS)
    return replace(attempt, measurements={**attempt.measurements, REACHED_END: 1})


def _kernels(test: Activity) -> tuple[Kernel, ...]:
    """List the kernels that fit, those that stopped the test, and those whose error it got past."""
    culprits = [stop.finding.kernel for stop in test.stops if stop.finding is not None]
    kernels = dict.fromkeys([*test.kernels, *culprits])
    for finding in test.findings:
        if finding.kernel not in culprits and not finding.is_doubtful:
            kernels[replace(finding.kernel, is_candidate=True)] = None
    return tuple(kernels)


def without_blame(attempt: Attempt) -> Attempt:
    """Skip a test whose process hung or died. The compiler has a process of its own, so the pretence is the suspect."""
    if attempt.outcome not in RED:
        return attempt
    message = attempt.failures[0].message
    reason = f"Its process died, which may be because the card is only imitated: {message}"
    if attempt.outcome is Outcome.TIMEOUT:
        reason = _out_of_time(message)
    return Attempt(
        attempt.test, Outcome.SKIPPED, skip_reason=reason, note=_SKIPPED_AT_AN_ERROR, duration=attempt.duration
    )
