"""The words in which an option is declared. The options themselves are in `model`."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from enum import Enum, auto
from typing import Any, Literal

from pydantic import BaseModel, GetJsonSchemaHandler


class Form(Enum):
    """How an option is written on the command line."""

    VALUE = auto()  # --label ID
    SWITCH = auto()  # --cold
    REPEATED = auto()  # --host A --host B
    COMMAS = auto()  # --torch A,B, which may be repeated too
    ARGUMENT = auto()  # one word, with no flag before it
    ARGUMENTS = auto()  # several such words
    AFTER_DASHES = auto()  # everything after the first `--`


class Sender(Enum):
    """Whether `repro` lets someone else choose an option's value."""

    NEVER = auto()
    WITH_TRUST = auto()  # from their column or their enclosed config, under --trust
    ALWAYS = auto()  # from their column


@dataclass(frozen=True)
class Flag:
    name: str  # empty for an argument
    metavar: str
    commands: tuple[str, ...]
    form: Form = Form.VALUE
    required: bool = False
    excludes: str = ""  # a flag that cannot be given together with this one

    @property
    def label(self) -> str:
        return self.name or self.metavar


def switch(name: str, commands: tuple[str, ...]) -> Flag:
    """Declare a flag that takes no value."""
    return Flag(name, "", commands, Form.SWITCH)


@dataclass(frozen=True)
class Stored:
    """An option's place in column.json. A column whose `selection` differs from the newest one's is stale."""

    part: Literal["invocation", "selection"]
    key: str = ""  # where it differs from the field's name
    convert: Callable[[Any], Any] | None = None  # to the type that format 1 has for this key
    masked: bool = False  # whether it may hold the value of a `pass-env` variable


@dataclass(frozen=True)
class Option:
    """What follows from a field, beside its type and default. It goes into the field's `Annotated`."""

    help: str
    flag: Flag | None = None
    _: KW_ONLY
    variable: bool = False  # TORCHMATRIX_NAME sets it
    agent: bool = False  # it travels in the job
    stored: Stored | None = None
    rerun: bool = False  # the rerun command repeats it, so it must be stored
    sender: Sender = Sender.NEVER
    ignored_with_suite: bool = False  # it is about the project's own tests, which --suite replaces
    ignored_for_sent_source: bool = False  # our value does not apply to a project that someone sent

    def __get_pydantic_json_schema__(self, core_schema: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        return {**handler(core_schema), "description": self.help}


@dataclass(frozen=True)
class Declared:
    """One option of a model, under each of its names."""

    name: str  # the field's
    option: Option
    default: Any

    @property
    def key(self) -> str:
        return key_of(self.name)

    @property
    def variable(self) -> str:
        return f"TORCHMATRIX_{self.name.upper()}"

    @property
    def help_with_default(self) -> str:
        """The help, with the default added where that is a plain value and the help does not describe it."""
        is_plain = self.default and isinstance(self.default, str | int | float)
        if not is_plain or "Default:" in self.option.help:
            return self.option.help
        return f"{self.option.help} Default: `{as_typed(self.default)}`."

    @property
    def stored_key(self) -> str:
        assert self.option.stored is not None
        return self.option.stored.key or self.name


def as_typed(value: object) -> str:
    """Write a value as a user would type it."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return str(value)


def key_of(field_name: str) -> str:
    """Spell a field's name as a config file does."""
    return field_name.replace("_", "-")


def agent_options(options: BaseModel) -> dict[str, Any]:
    """Return the options that reach the agent, as JSON values by field name."""
    names = {declared.name for declared in declared_in(type(options)) if declared.option.agent}
    return options.model_dump(mode="json", include=names)


def declared_in(model: type[BaseModel]) -> list[Declared]:
    """List a model's options, in the order of their declarations."""
    options = []
    for name, field in model.model_fields.items():
        default = field.get_default(call_default_factory=True, validated_data={})
        for item in field.metadata:
            if isinstance(item, Option):
                options.append(Declared(name, item, default))
    return options
