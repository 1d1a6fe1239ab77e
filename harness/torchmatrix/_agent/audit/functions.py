"""Holds the backward pass of a project's own `autograd.Function` against the derivative of its forward pass."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch

from ..._protocol.suspects import EAGER, Suspect
from ..compat import torch_compiler, torch_dispatch
from . import findings, parts, tensors, wording
from .bounds import is_multiple
from .eager import OperatorWatcher
from .findings import CannotCheckError, Findings
from .graphs import judging
from .graphs.program import GRADIENT, OUTPUT, Program, SavedTensor, Slot, Surroundings
from .isolation import is_working, require_undisturbed, working_on
from .sources import Source, SourceFinder
from .tape import Tape

# A gradient that is further than this share from the derivative may be meant to be, as a straight-through one is.
_LARGEST_SLIP = 0.3
# What a constant factor may leave unexplained of a distance, which is more than bfloat16's rounding.
_SHARE_BESIDE_A_FACTOR = 0.05


@dataclass(frozen=True)
class _ForwardPass:
    name: str
    program: Program
    outputs: dict[Slot, Any]
    source: Source
    wrong_calls_before: int


class FunctionWatcher:
    def __init__(self, operators: OperatorWatcher, sources: SourceFinder) -> None:
        self._operators = operators
        self._sources = sources

    def apply(self, function_class: type, apply: Callable[..., Any], args: tuple[Any, ...]) -> Any:
        """Stand in for `function_class.apply(*args)`."""
        __tracebackhide__ = True
        current = findings.current()
        if not self._is_wanted(function_class, args, current):
            return apply(*args)
        name = f"{function_class.__name__}.backward"
        surroundings = Surroundings(is_grad_enabled=True, autocast_dtypes={})  # autocast's casts are on the tape
        tape = Tape(args)
        program = None
        with working_on(name, current):
            program = Program(tape.replay, _saved_inputs(args), surroundings)
        if program is None:
            return apply(*args)
        wrong_calls = self._operators.wrong_calls
        with self._operators.recording_on(tape):
            returned = apply(*args)
        with working_on(name, current):
            outputs = tensors.leaves(returned)
            tape.finish(outputs)
            results = {Slot(OUTPUT, place): each for place, each in enumerate(outputs) if torch.is_tensor(each)}
            forward = _ForwardPass(name, program, tensors.copy_to_cpu(results), self._sources.of_caller(), wrong_calls)
            nodes = [output.grad_fn for output in results.values() if output.grad_fn is not None]
            if nodes:
                nodes[0].register_hook(functools.partial(self._check_backward, forward))
        return returned

    def _is_wanted(self, function_class: type, args: tuple[Any, ...], current: Findings) -> bool:
        if not current.is_open or is_working() or not torch.is_grad_enabled() or not self._operators.can_record():
            return False
        if torch_dispatch.is_torchs_own_function(function_class) or torch_dispatch.is_transformed():
            return False
        if torch_dispatch.is_tracing() or torch_compiler.is_compiling():
            return False
        if not any(torch.is_tensor(value) and value.requires_grad for value in args):
            return False
        return current.sampler.takes_rarely(function_class)

    def _check_backward(
        self, forward: _ForwardPass, input_gradients: tuple[Any, ...], output_gradients: tuple[Any, ...]
    ) -> None:
        current = findings.current()
        if not current.is_open or self._operators.wrong_calls > forward.wrong_calls_before:
            return  # an operator inside it may be to blame, and is named already
        with working_on(forward.name, current):
            require_undisturbed(forward.program.device_type)
            current.clock.expect_long_check()
            current.has_used_device_memory |= forward.program.device_type != "cpu"
            replayed = judging.judge(forward.program, forward.outputs)
            if replayed is None or replayed.comparison.is_wrong:
                raise CannotCheckError("its forward pass has a kernel of its own")
            gradients = {place: each for place, each in enumerate(output_gradients) if each is not None}
            actual = {Slot(GRADIENT, place): each for place, each in enumerate(input_gradients) if each is not None}
            program = replace(forward.program, output_gradients=tensors.copy_to_cpu(gradients))
            if not gradients:
                return
            verdict = judging.judge(program, tensors.copy_to_cpu(actual))
            if verdict is None or (verdict.comparison.is_wrong and _is_deliberate(verdict, forward)):
                raise CannotCheckError("it is not meant to be the derivative of its forward pass")
            current.add_checked(forward.name, verdict.comparison.error)
            if verdict.comparison.is_wrong:
                current.add_suspect(forward.name, EAGER, verdict.comparison.error, lambda: _suspect(forward, verdict))


def _saved_inputs(args: tuple[Any, ...]) -> list[Any]:
    inputs = [value for value in args if torch.is_tensor(value)]
    tensors.require_plain(inputs)
    parts.require_small_enough(tensors.count_elements(inputs))
    if len(set(map(id, inputs))) < len(inputs):
        raise CannotCheckError("it takes one tensor twice")
    for tensor in inputs:
        require_undisturbed(tensor.device.type)
    return [SavedTensor.of(tensor) for tensor in inputs]


def _is_deliberate(verdict: judging.Verdict, forward: _ForwardPass) -> bool:
    """Say whether a gradient is meant to differ. One that is slightly off, or lacks a factor or a sign, is not."""
    actual, expected = verdict.result.actual, verdict.result.expected
    if not expected.isfinite().all() or not expected.any() or not actual.any():
        return True
    pairs = _outputs_beside_inputs(forward)
    if any(torch.equal(output, values) for output, values in pairs):  # it exists only for its backward pass
        return True
    if not actual.isfinite().all() or (actual.to(expected.dtype) - expected).norm() <= _LARGEST_SLIP * expected.norm():
        return False
    if any(is_multiple(output, values, _SHARE_BESIDE_A_FACTOR) for output, values in pairs):  # it rescales one pass
        return True
    return expected.numel() == 1 or not is_multiple(actual, expected, _SHARE_BESIDE_A_FACTOR)


def _outputs_beside_inputs(forward: _ForwardPass) -> list[tuple[Any, Any]]:
    """Pair each output with each input that gets a gradient and has its shape and dtype."""
    pairs = []
    for output in forward.outputs.values():
        for saved in forward.program.saved_tensors:
            if saved.requires_grad and (saved.values.shape, saved.values.dtype) == (output.shape, output.dtype):
                pairs.append((output, saved.values))
    return pairs


def _suspect(forward: _ForwardPass, verdict: judging.Verdict) -> Suspect:
    reference = "the derivative of its forward pass"
    difference = wording.difference(str(verdict.slot), verdict.result, verdict.comparison, reference)
    return Suspect(
        forward.name,
        EAGER,
        findings.rounded(verdict.comparison.error),
        message=f"{difference} There is no script, since the function is the project's own.",
        inputs="\n".join(saved.describe() for saved in forward.program.saved_tensors),
        source=forward.source.user,
        library_source=forward.source.library,
    )
