"""The kinds of report that are made of `label: value` lines. Each is a table of its labels.

A label is a regular expression in lower case. In a label, `{vendor}` stands for a flavour of torch, such as `rocm`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Format:
    name: str
    torch: str
    sign: str = ""  # a pattern that any text of this format has. By default, it is the label of torch
    python: Sequence[str] = ()
    system: Sequence[str] = ()
    gpu: Sequence[str] = ()
    driver: Sequence[str] = ()
    # Labels that show torch to be built for that vendor, unless their value is false.
    vendor: Sequence[str] = ()
    # A pattern for a whole line that has a GPU's `name`, and perhaps the `numbers` of the GPUs of that name.
    gpu_line: str = ""
    # A pattern for the start of a line that has a package's `name` and `version`.
    package_line: str = ""
    # The packages that the report calls by the name of their module.
    package_names: Mapping[str, str] = field(default_factory=dict)
    # These are not read, but a paste that has lost its line breaks is cut before them.
    other_labels: Sequence[str] = ()

    @property
    def labels(self) -> list[str]:
        return [self.torch, *self.python, *self.system, *self.gpu, *self.driver, *self.vendor, *self.other_labels]


# It needs more than its table, and has a module of its own.
COLLECT_ENV = Format(
    "collect_env",
    torch="pytorch version",
    python=["python version", "python"],
    system=["os", "python platform", "architecture"],
    gpu=["gpu models and configuration"],
    other_labels=["is debug build", r"is \w+ available", r"gpu \d{1,3}", "cpu", "versions of relevant libraries"],
)
XFORMERS_INFO = Format(
    "xformers_info",
    torch=r"pytorch\.version",
    python=[r"build\.python_version"],
    gpu=[r"gpu\.name"],
    package_line=r".*?\b(?P<name>xformers) (?P<version>\d\S*)",
    other_labels=[r"(?:pytorch|gpu|build|source|memory_efficient_attention)\.[\w.@-]{1,60}", "dcgm_profiler"],
)
SGLANG = Format(
    "sglang_check_env",
    sign=r"^sgl(ang|[_-]kernel) *:|^gpu [\d,]+ compute capability|sglang\.check_env",
    torch="pytorch",
    python=["python"],
    driver=["{vendor} driver versions?"],
    vendor=["{vendor} available", "{vendor}_home"],
    gpu_line=r"gpu (?P<numbers>\d[\d,]*): *(?P<name>.*)",
    package_line=r"(?P<name>(?-i:[a-z][\w-]*)): (?P<version>\d+\.\S+)$",
    package_names={"zmq": "pyzmq", "multipart": "python-multipart", "flashinfer": "flashinfer-python"},
    other_labels=[r"gpu \d[\d,]*(?: compute capability)?", "nvcc", "hipcc", r"(?-i:[a-z][\w-]{1,40})(?=: [\dM])"],
)
COMFYUI_LOG = Format(
    "comfyui_log",
    sign=r"total vram \d+ mb|set vram state to|comfyui (version|startup time)",
    torch="(?:py)?torch version",
    python=["python version"],
    system=["os", "platform"],
    vendor=["{vendor} version"],
    gpu_line=r"(?:device|name): *(?:[a-z]+:(?P<numbers>\d+)|xpu\b)(?P<name>.*?)(?: :.*| using .*)?",
    package_line=r"(?P<name>xformers) version: *(?P<version>\d\S*)",
    other_labels=["device", "name", "embedded python", "set vram state to"],
)
COMFYUI_ERROR_REPORT = replace(COMFYUI_LOG, name="comfyui_error_report", sign="^embedded python *:")
TRANSFORMERS = Format(
    "transformers_env",
    sign=r"^transformers'? version *:",
    torch=r"pytorch version(?: \([^()]{1,20}\))?",
    python=["python version"],
    system=["platform", "operating system"],
    gpu=["[gx]pu type"],
    vendor=["{vendor} type", "pytorch {vendor} available"],
    package_line=(
        r"(?P<name>accelerate|bitsandbytes|deepspeed|diffusers|huggingface_hub|numpy|peft|safetensors|transformers"
        r"|torchao|triton|trl|xformers)'? version: *(?P<version>\d\S*)"
    ),
    other_labels=[r"[\w-]{1,40}'? version", r"using [\w -]{1,40} in script\?"],
)
ACCELERATE = replace(
    TRANSFORMERS,
    name="accelerate_env",
    sign="accelerate (bash location|default config|config passed)|system ram *:",
)
DIFFUSERS = replace(
    TRANSFORMERS,
    name="diffusers_env",
    sign=r"^diffusers'? version *:",
    gpu_line=r"(?:accelerator: *)?(?P<name>[^:]*), \d+ mib(?: vram)?",
    gpu=["accelerator"],
)
# What people type themselves, and what other programs print in the same way.
SUMMARY = Format(
    "summary",
    torch=r"(?:py)?torch(?: version|\.__version__)?(?: \([^()]{1,20}\))?",
    python=["python(?: version)?"],
    system=[r"(?:os|operating system)(?: \([^()]{1,20}\))?", "platform", "arch(?:itecture)?"],
    gpu=["gpu(?: type| model| name)?"],
    driver=["(?:{vendor} )?driver(?: version)?"],
    vendor=["{vendor}(?: version)?"],
    package_line=(
        r"(?P<name>(?:pytorch[_-])?triton(?:[_-](?:rocm|xpu|windows))?|xformers|numpy|torchvision|torchaudio)"
        r"(?: version)?(?:: *| (?=\S+$))(?P<version>\d+\.\d+\.\S+)"
    ),
)

# A text is taken for the first of these whose sign it has. A report may mention the programs of those after it.
FORMATS = (XFORMERS_INFO, SGLANG, COMFYUI_ERROR_REPORT, COMFYUI_LOG, DIFFUSERS, ACCELERATE, TRANSFORMERS)
