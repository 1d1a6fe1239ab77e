"""Every config key. The JSON schema is generated from these classes."""

from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal

from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import InvalidVersion, Version
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

RUNTIMES = ("auto", "docker", "venv", "current", "slurm")
NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]*$"


def _requirement(text: str) -> str:
    try:
        Requirement(text)
    except InvalidRequirement:
        raise ValueError(f"`{text}` is not a requirement such as `scipy>=1.14`") from None
    return text


def _version(text: str) -> str:
    try:
        return str(Version(text))
    except InvalidVersion:
        raise ValueError(f"`{text}` is not a version such as 2.15.0") from None


def _inside_project(text: str) -> str:
    if not text or PurePosixPath(text).is_absolute() or ".." in PurePosixPath(text).parts:
        raise ValueError(f"`{text}` must be a path or pattern inside the project")
    return text


Name = Annotated[str, Field(pattern=NAME_PATTERN)]
Variable = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
PythonVersion = Annotated[str, Field(pattern=r"^3\.\d{1,2}$")]
RequirementText = Annotated[str, AfterValidator(_requirement)]
VersionText = Annotated[str, AfterValidator(_version)]
ProjectPath = Annotated[str, AfterValidator(_inside_project)]
AptPackage = Annotated[str, Field(pattern=r"^[a-z0-9][A-Za-z0-9.+:=~-]*$")]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Table(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        alias_generator=lambda name: name.replace("_", "-"),
        use_attribute_docstrings=True,
    )

    def given(self) -> dict[str, Any]:
        return self.model_dump(by_alias=True, exclude_unset=True)


class Slurm(Table):
    partition: str = ""
    gres: str = ""
    """For example `gpu:h100:1`. A GPU stack defaults to `gpu:1`."""
    time: str = ""
    account: str = ""
    cpus: int = Field(default=0, ge=0)
    shards: int = Field(default=1, ge=1, le=1000)
    """Split the tests over a job array of this size."""
    sif: str = ""
    """An Apptainer image of this stack, for a login node with no engine and no registry."""
    sbatch_args: list[str] = []
    apptainer_args: list[str] = []


class GitSource(Table):
    name: Name
    git: str = Field(pattern=r"^(https?|ssh|git|file)://\S+$")
    commit: str = Field(pattern=r"^[0-9a-f]{40}$")
    archs: list[Annotated[str, Field(pattern=r"^[A-Za-z0-9.+_-]+$")]] = []
    """The GPU architectures to compile for. A build sees no GPU, so a GPU stack must name them."""
    env: dict[Variable, str] = {}


class Settings(Table):
    """The keys that a stack's table may override."""

    pytest_args: list[str] = []
    install: bool = True
    """Install the project itself, with its requirements."""
    extras: list[Name] | None = None
    """Default: the project's `test`, `tests` or `testing` extra."""
    groups: list[Name] | None = None
    """Dependency groups. Default: `test`, `tests` or `testing`."""
    deps: list[RequirementText] = []
    apt: list[AptPackage] = []
    setup: list[str] = []
    """Shell commands, run in the project's copy before the tests."""
    env: dict[Variable, str] = {}
    """Values may hold {device}, {vendor} and {stack}."""
    pass_env: list[Variable] = []
    """Host variables that tests may see. Their values are masked in logs and reports."""
    caches: dict[Variable, Name] = {}
    """Variables that point at named folders, which persist between runs."""
    artifacts: list[ProjectPath] = []
    """Files that tests write, to be brought back into the column's folder."""
    network: bool | Name = True
    """false cuts the tests off. A name picks a container network."""
    workers: int = Field(default=0, ge=0, le=1024)
    """0 sizes the workers by cores, memory and GPUs."""
    test_timeout: Seconds = 600
    import_timeout: Seconds | None = None
    """The limit for importing one module. Default: `test-timeout`, and at least 30."""
    retries: int = Field(default=0, ge=0, le=100)
    hash_seed: int = Field(default=0, ge=0, lt=2**32)
    preload: bool = True
    """Import torch once, and fork the workers from that process."""
    require_device_use: bool = True
    """A GPU column in which no test allocated device memory is incomplete."""
    runtime: Literal["auto", "docker", "venv", "current", "slurm"] = "auto"
    host: str | list[str] = ""
    """A container engine's URL. Several give one column each."""
    shm_size: str = Field(default="8g", pattern=r"^\d+[kmg]$")
    nvidia_driver_dir: str = ""
    """A folder with the NVIDIA driver's `lib64`, on the engine's machine, for use without the toolkit."""
    small_cpu_wheel: bool = True
    """Let the cpu stack take a `+cpu` wheel where one is on offer."""
    base_image: str = ""
    build_args: dict[Variable, str] = {}
    slurm: Slurm = Slurm()


class StackTable(Settings):
    extends: Name = ""
    """The stack to start from. A new stack needs this or `vendor`."""
    vendor: Name = ""
    python: PythonVersion = ""
    torch: VersionText = ""
    index: str = ""
    """A folder of the PyTorch index (`cu128`), `pypi`, or a URL."""
    packages: list[RequirementText] | None = None
    """What is locked beside torch, in place of the stack's own xformers pins."""
    lock: str = ""
    """A lock file to install as it is."""
    image: str = ""
    """A ready image that has torch, in place of a lock."""
    source: list[GitSource] = []


class Config(Settings):
    stacks: list[str] = []
    suites: list[Name] = []
    """Run these bundled suites in place of the project's own tests."""
    include: list[ProjectPath] = []
    """Ignored files to copy all the same."""
    exclude: list[str] = []
    """Files to leave out of the copy, as .gitignore patterns."""
    out: str = "results"
    on_missing: Literal["skip", "fail"] | None = None
    known_failures: str = "known-failures.toml"
    locks: str = "torchmatrix-locks"
    index_url: str = ""
    """A mirror of PyPI. Default: pip's or uv's setting."""
    torch_index_url: str = "https://download.pytorch.org/whl"
    apt_mirror: str = ""
    ca_bundle: str = ""
    """Default: SSL_CERT_FILE, or pip's `cert`."""
    build_network: str = ""
    registry: str = ""
    """Where images are pulled from and pushed to, by their content tag."""
    stack: dict[Name, StackTable] = {}


def merged(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Later layers win. Tables merge key by key, and lists are replaced."""
    result: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            result[key] = merged(result.get(key, {}), value) if isinstance(value, dict) else value
    return result
