"""The records that a vendor's `names.py` fills in. A pattern is a regular expression."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

# Advice for failures that each vendor words in its own way.
NO_KERNELS = "This build has no kernels for the GPU's architecture. Pick another release or index."
OUT_OF_MEMORY = "Workers share a GPU. Lower --workers, or mark the test `torchmatrix(memory_gib=...)` to run it alone."
KERNEL_FAULT = "A kernel faulted, often on an index out of range. Try the test with `--device cpu`."


@dataclass(frozen=True)
class ReadyImage:
    """A container image in which a vendor ships its own build of torch."""

    maker: str
    reference: str


@dataclass(frozen=True)
class PasteSigns:
    """How a vendor shows in the text that people paste. Labels are in lower case, and have no colon."""

    # Labels whose value is the version of the toolkit that torch was built with.
    build_labels: Sequence[str] = ()
    # A label whose value, if true, shows this vendor in a report that names no toolkit.
    available_label: str = ""
    driver_label: str = ""
    # Labels that every whole collect_env report has, and that a summary of one lacks.
    whole_report_labels: Sequence[str] = ()
    # Patterns for further labels. They are not read, but a paste on one line is cut before them.
    other_labels: Sequence[str] = ()
    # Values that mean that there is nothing to report.
    empty_values: Sequence[str] = ()
    # A pattern whose group is a GPU's name, for GPUs that are not listed as `GPU 0: NAME`.
    gpu_name: str = ""
    # Patterns for how a GPU's name starts where people type it with no label.
    gpu_name_starts: Sequence[str] = ()
    # Patterns for where a GPU's name ends.
    gpu_name_ends: Sequence[str] = ()
    # A pattern for the build string of conda's torch. It has the groups that `Names.build_format` needs.
    conda_build: str = ""
    # Packages whose version is the toolkit's.
    toolkit_packages: Sequence[str] = ()
    # Patterns for GPU names and package names that suggest this vendor where nothing else tells.
    hints: Sequence[str] = ()
    # Finds the image that a torch version comes from.
    ready_image: Callable[[str], ReadyImage | None] | None = None


@dataclass(frozen=True)
class Names:
    """What a vendor's builds, packages, devices and errors are called."""

    # The name of the toolkit, as it is written in a sentence.
    toolkit: str = ""
    # Words that name the device in a test's id or in a message, in lower case.
    device_words: Sequence[str] = ()

    # A pattern for the start of any build tag of this vendor. A build tag is a wheel's local version.
    build_prefix: str = ""
    # A pattern for the whole tags that the PyTorch index has folders for.
    index_build: str = ""
    # A pattern for the start of the tags that other packages on that index have. It defaults to `build_prefix`.
    package_build: str = ""
    # Makes a tag from the `major` and `minor` numbers of the toolkit's version.
    build_format: str = ""

    # Whether PyPI's torch, which has no tag, is this vendor's build on Linux.
    is_on_pypi: bool = False
    # A pattern for the start of the packages that show a torch with no tag to be this vendor's build.
    untagged_build_packages: str = ""
    triton_packages: Sequence[str] = ()
    # Patterns for the packages that torch is built against.
    torch_libraries: Sequence[str] = ()
    # Packages of a stack that have no wheel, and the variables that building them needs.
    sdist_packages: Sequence[str] = ()
    sdist_variables: Mapping[str, str] = field(default_factory=dict)
    has_xformers: bool = False

    # What to do about an error, by its pattern. The first is for tests, the second for builds and engines.
    failure_advice: Mapping[str, str] = field(default_factory=dict)
    setup_advice: Mapping[str, str] = field(default_factory=dict)

    paste: PasteSigns = PasteSigns()
