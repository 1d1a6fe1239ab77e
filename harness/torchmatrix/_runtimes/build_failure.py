"""Words the failure of a dependency's build, for a venv and for an image alike."""

from collections.abc import Sequence

from torchmatrix._base.errors import BuildError
from torchmatrix._project.layer import Layer, label_of
from torchmatrix._protocol import build_output


def build_failure(step: Layer, output: Sequence[str]) -> BuildError:
    """Return an error that names the package whose build code failed, and shows the compiler's complaint."""
    package = build_output.failed_requirement(output)
    if not package and step.source_pins:
        package = label_of(step.source_pins[0])
    return BuildError(
        f"building `{package}` against the stack's torch failed:\n{build_output.errors(output)}\n"
        "Add the system packages that it lacks to `apt`, or require a release that fits this torch. "
        "The column's build.log has the whole output."
    )
