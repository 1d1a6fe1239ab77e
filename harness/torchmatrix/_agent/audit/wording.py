"""Says in words, and as an assertion, how a result differs from its reference."""

from __future__ import annotations

from ..._protocol.suspects import LARGEST_ERROR
from .bounds import Comparison, Result
from .tensors import dtype_name, is_inexact, widest


def difference(subject: str, result: Result, comparison: Comparison, reference: str = "float64") -> str:
    """Return a sentence or two about a wrong result, such as "its output"."""
    actual, expected = result.actual, result.expected
    if actual.shape != expected.shape:
        return f"The shape of {subject} is {list(actual.shape)}, and should be {list(expected.shape)}."
    index = comparison.index
    actual_value = actual[index].to(widest(actual.dtype)).item()
    expected_value = expected[index].item()
    count = f"{comparison.wrong_elements:,} of {actual.numel():,} checked elements"
    where = f"Wrong in {count} of {subject}: element {list(index)}"
    if not index:
        where = f"The value of {subject}"
    if not is_inexact(actual.dtype):
        return f"{where} is {actual_value}, and should be {expected_value}."
    text = f"{where} is {actual_value:.8g}, where {reference} gives {expected_value:.8g}."
    if comparison.error >= LARGEST_ERROR:
        return text
    tolerance = result.tolerance
    return (
        f"{text} That is an error of {comparison.error:,.0f} times the epsilon of {dtype_name(tolerance.dtype)}, "
        f"and rounding explains {tolerance.allowed_error:,.0f}."
    )


def assertion(result: Result, comparison: Comparison, has_real_inputs: bool) -> str:
    """Return the lines of a script that fail unless `actual` is close to `expected`."""
    actual, expected = result.actual, result.expected
    lines = "actual, expected = actual.cpu().to(expected.dtype), expected.cpu()\n"
    if not is_inexact(actual.dtype) or actual.shape != expected.shape:
        return f"{lines}torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)"
    share = result.tolerance.allowed_error * result.tolerance.epsilon
    if not has_real_inputs:
        lines += "largest = expected.abs().nan_to_num(0, 0, 0).max().item()\n"
        return (
            f"{lines}torch.testing.assert_close(actual, expected, rtol=0, atol={share:.3g} * largest, equal_nan=True)"
        )
    index = comparison.index
    distance = abs(actual[index].to(expected.dtype) - expected[index]).item()
    tolerances = f"rtol={share:.3g}, atol={comparison.tolerance_anywhere:.3g}"
    if distance <= 1.1 * (comparison.tolerance_anywhere + share * abs(expected[index].item())):
        # A tolerance that suits the worst-conditioned element would let this one pass.
        lines += f"actual, expected = actual[{index}], expected[{index}]\n"
        tolerances = f"rtol=0, atol={comparison.tolerance_there:.6g}"
    return f"{lines}torch.testing.assert_close(actual, expected, {tolerances}, equal_nan=True)"
