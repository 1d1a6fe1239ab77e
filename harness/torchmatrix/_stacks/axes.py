"""Multiplies a stack by the values of the axes, less those that cannot apply and those that are left out."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from packaging.version import Version

from torchmatrix._base.errors import UsageError
from torchmatrix._base.text import suggestion
from torchmatrix._options.declaration import declared_in
from torchmatrix._options.load import LoadedConfig
from torchmatrix._options.model import AxisValue, Options
from torchmatrix._stacks import catalog
from torchmatrix._stacks.model import Stack
from torchmatrix._stacks.reference import Reference, parse_reference

MOST_COLUMNS = 256  # as many as a GitHub Actions matrix takes

_LOCK_KEYS = ("torch", "index", "packages")
_IMAGE_KEYS = ("base-image", "build-args")
_STACK_KEYS = ("python", *_LOCK_KEYS, "lock", *_IMAGE_KEYS)
_INSTALLING_KEYS = ("deps", "extras", "groups", "apt", "source", "image", *_STACK_KEYS)


class NoColumnError(UsageError):
    """Nothing is left of a stack's combinations."""


def check_count(count: int) -> None:
    if count > MOST_COLUMNS:
        raise UsageError(
            f"that makes {count:,} columns, and the limit is {MOST_COLUMNS}. Name fewer stacks, or choose values "
            "with --axis."
        )


def needs_an_image(stack: Stack) -> str:
    """Say which of the stack's axis values changes its image, and so needs a container. Return nothing if none does."""
    for key in _IMAGE_KEYS:
        for axis, value in stack.axes_that_set(key).items():
            return f"`{axis}@{value}` sets `{key}`, and a venv has no image. Use `--runtime docker`."
    return ""


class Axes:
    """The axes of one command. Creating it checks `--axis` and `leave-out`."""

    def __init__(self, config: LoadedConfig, warn: Callable[[str], None]) -> None:
        self._config = config
        self._warn = warn
        self._tables = config.values.axis
        self._chosen = read_choices(config)
        for rule in config.values.leave_out:
            _check_rule(rule, config)

    def expand(self, reference: Reference) -> list[Stack]:
        """Return the stack with each combination of values that the reference stands for."""
        catalog.get(reference, self._config)  # it refuses a wrong name, release or value
        choices = {}
        for axis in self._tables:
            if names := self._values_of(axis, reference):
                choices[axis] = names
        check_count(math.prod(map(len, choices.values())))
        is_named_in_full = bool(choices) and reference.values.keys() == choices.keys()
        stacks = []
        for combination in itertools.product(*choices.values()):
            values = dict(zip(choices, combination, strict=True))
            stack = catalog.get(replace(reference, values=values), self._config)
            if is_named_in_full or not self._is_left_out(stack):
                self._check_combination(stack, reference)
                stacks.append(stack)
        if not stacks:
            raise NoColumnError(
                f"`leave-out` leaves no column of `{reference}`. Narrow its entries, or name a column by its whole id."
            )
        return stacks

    def _values_of(self, axis: str, reference: Reference) -> list[str]:
        """List the values that a stack takes on one axis. There are none where the axis does not apply."""
        obstacles = {}
        for value in self._tables[axis]:
            stack = catalog.get(replace(reference, values={axis: value}), self._config)
            obstacles[value] = self._obstacle(self._tables[axis][value], stack, reference)
        usable = [value for value in obstacles if not obstacles[value]]
        if not any(self._tables[axis][value].changed_keys() for value in usable) and any(obstacles.values()):
            # An empty value, such as `new = {}`, means something only beside the others.
            obstacles = dict.fromkeys(obstacles, max(obstacles.values()))
            usable = []

        if wanted := self._wanted(axis, reference):
            for value in wanted:
                if obstacles[value]:
                    raise NoColumnError(f"`{reference.without_axes}` cannot take `{axis}@{value}`: {obstacles[value]}")
            return wanted
        is_expected = self._config.values.suite or reference.name in self._config.saved_stacks
        if any(obstacles.values()) and not is_expected:
            unusable = ", ".join(f"`{axis}@{value}`" for value in obstacles if obstacles[value])
            self._warn(f"{unusable} cannot be applied: {max(obstacles.values())}")
        return usable

    def _wanted(self, axis: str, reference: Reference) -> list[str]:
        """List the values of an axis that the id or `--axis` asks for."""
        chosen = self._chosen.get(axis, [])
        if axis not in reference.values:
            return chosen
        value = reference.values[axis]
        if chosen and value not in chosen:
            raise NoColumnError(f"--axis {axis}={','.join(chosen)} leaves no column of `{reference}`. Name one value.")
        return [value]

    def _obstacle(self, value: AxisValue, stack: Stack, reference: Reference) -> str:
        """Say why a value would not take effect on a stack. Return nothing if it would."""
        keys = set(value.changed_keys())
        options = stack.settings
        if stack.name in self._config.saved_stacks:
            return "axes do not change a stack that `repro` saved. Use one of your own."
        if options.suite and keys:
            keys -= _keys_ignored_with_suite()
            if not keys:
                return "it concerns the project, and --suite runs without that. Leave --suite out."
        if (options.runtime == "current" or options.interpreter) and keys.intersection(_INSTALLING_KEYS):
            return "the current runtime installs nothing. Use `--runtime venv` or `--runtime docker`."
        if stack.image and keys.intersection(_STACK_KEYS):
            return f"stack `{stack.name}` is fixed by its `image`. Use a stack without one."
        if stack.lock_file and keys.intersection(_LOCK_KEYS):
            return f"stack `{stack.name}` is fixed by its `lock`. Use a stack without one."
        if reference.release is not None and keys.intersection(["torch", "lock", "image"]):
            return "a release that is named takes its place. Name the stack without a release."
        return ""

    def _check_combination(self, stack: Stack, reference: Reference) -> None:
        """Refuse values that undo each other, since the column would claim both."""
        setters: dict[str, str] = {}
        settings: dict[str, object] = {}
        for axis, name in stack.axes.items():
            value = self._tables[axis][name]
            if obstacle := self._obstacle(value, stack, reference):
                raise UsageError(f"`{stack.reference}` cannot take `{axis}@{name}`: {obstacle}")
            for key, setting in _single_settings(value).items():
                if settings.setdefault(key, setting) != setting:
                    raise UsageError(
                        f"`{setters[key]}` and `{axis}@{name}` set `{key}` differently. Set it on one axis only, "
                        "or add that pair to `leave-out`."
                    )
                setters[key] = f"{axis}@{name}"
                if self._config.overrides.get(key, setting) not in (setting, [setting]):
                    self._warn(f"a flag or a variable overrides the `{key}` of `{axis}@{name}`.")

    def _is_left_out(self, stack: Stack) -> bool:
        for rule in self._config.values.leave_out:
            if all(self._matches(key, wanted, stack) for key, wanted in rule.items()):
                return True
        return False

    def _matches(self, key: str, wanted: str, stack: Stack) -> bool:
        if key in self._tables:
            return stack.axes.get(key) == wanted
        if key == "torch":
            return _has_release(stack, wanted)
        reference = parse_reference(wanted)
        return stack.name == reference.name and (reference.release is None or _has_release(stack, reference.release))


def _has_release(stack: Stack, text: str) -> bool:
    release = catalog.parse_release(text)
    return Version(stack.torch) == Version(release.public) and release.local in (None, stack.build)


def _keys_ignored_with_suite() -> set[str]:
    keys = {declared.key for declared in declared_in(Options) if declared.option.ignored_with_suite}
    return keys | {"install"}


def _single_settings(value: AxisValue) -> dict[str, object]:
    """Return what a value sets that a later value would replace, by its dotted key. Lists only add."""
    settings = {}
    for key, setting in value.given().items():
        if isinstance(setting, dict):
            for name, inner in setting.items():
                settings[f"{key}.{name}"] = inner
        else:
            settings[key] = setting
    return {key: setting for key, setting in settings.items() if not isinstance(setting, list)}


def read_choices(config: LoadedConfig) -> dict[str, list[str]]:
    """Read each `--axis`. A word with no `=`, as in `numpy=old,new`, is another value of the axis before it."""
    chosen: dict[str, list[str]] = {}
    axis = None
    for word in config.values.chosen_values:
        value = word
        if "=" in word:
            axis, _, value = word.partition("=")
        if axis is None:
            raise UsageError(f"--axis {word} is not NAME=VALUE. Write one such as `--axis numpy=old`.")
        catalog.axis_value(axis, value, config)
        values = chosen.setdefault(axis, [])
        if value not in values:
            values.append(value)
    return chosen


def _check_rule(rule: Mapping[str, str], config: LoadedConfig) -> None:
    try:
        for key, wanted in rule.items():
            _check_condition(key, wanted, config)
    except UsageError as error:
        raise UsageError(f"`leave-out`: {error}") from None


def _check_condition(key: str, wanted: str, config: LoadedConfig) -> None:
    if key in config.values.axis:
        catalog.axis_value(key, wanted, config)
    elif key == "torch":
        catalog.parse_release(wanted)
    elif key == "stack":
        _check_stack(wanted, catalog.names(config))
    else:
        raise UsageError(f"there is no axis `{key}`. {suggestion(key, ['stack', 'torch', *config.values.axis])}")


def _check_stack(text: str, names: Sequence[str]) -> None:
    reference = parse_reference(text)
    if reference.name not in names:
        raise UsageError(f"there is no stack `{reference.name}`. {suggestion(reference.name, names)}")
    if reference.values or reference.endings:
        raise UsageError(f'write `stack = "{reference.without_axes}"`, and give each axis a key of its own.')
    if reference.release is not None:
        catalog.parse_release(reference.release)
