"""What an audit says of an operator whose result is wrong."""

from __future__ import annotations

from dataclasses import dataclass

EAGER = "eager"
COMPILED = "compiled"
# No error is larger. A result that has no distance from the right one gets it: a NaN, an integer, a shape or a dtype.
LARGEST_ERROR = 1e9
SCRIPT_LIMIT = 2 * 1024 * 1024


@dataclass(frozen=True)
class Suspect:
    operator: str  # such as `aten.index_add`. Operators that are only wrong together are joined with ` + `
    stage: str  # EAGER or COMPILED
    error: float  # the distance from float64, in units of the dtype's epsilon times the value's scale
    message: str = ""  # what is wrong, in a few sentences
    inputs: str = ""  # their shapes, strides and dtypes, one on each line
    source: str = ""  # the user's line, as `path/file.py:LINE`
    cause: str = ""  # the likely one, where it is known
    script: str = ""  # needs only torch, and fails in this column
    library_source: str = ""  # the line in another package that called the operator, if the user's line did not
    script_file: str = ""  # where the column's folder holds the script
    calls: int = 1  # how many of the checked calls were wrong
