"""Known failures: which error is expected in which tests, and where."""

import functools
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from packaging.specifiers import SpecifierSet
from packaging.version import Version
from pydantic import AfterValidator, Field

from torchmatrix._base.text import suggestion
from torchmatrix._options.load import read_toml, validate
from torchmatrix._options.model import Table
from torchmatrix._protocol.outcome import RED
from torchmatrix._vendors import VENDORS


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"`{text}` is not a regular expression ({error})") from None
    return text


def _vendor(text: str) -> str:
    if text not in VENDORS:
        raise ValueError(f"there is no vendor `{text}`. {suggestion(text, VENDORS).rstrip('.')}")
    return text


class KnownFailure(Table):
    tests: list[str] = Field(min_length=1)
    error: Annotated[str, Field(min_length=1), AfterValidator(_pattern)]
    reason: str = Field(min_length=1)
    link: str = Field("", pattern=r"^(https?://\S+)?$")
    vendors: list[Annotated[str, AfterValidator(_vendor)]] = []
    archs: list[str] = []
    torch: Annotated[str, AfterValidator(lambda text: str(SpecifierSet(text)))] = ""
    sometimes: bool = False

    def applies_to(self, facts: Mapping[str, Any]) -> bool:
        vendor = "cpu" if facts.get("device") == "cpu" else facts.get("vendor")
        return (
            (not self.vendors or vendor in self.vendors)
            and (not self.archs or bool(set(self.archs) & set(facts.get("arch", "").split(", "))))
            # A nightly counts as the release that it leads to.
            and Version(facts["torch"]).base_version in SpecifierSet(self.torch)
        )

    @functools.cached_property
    def test_pattern(self) -> re.Pattern[str]:
        """Only `*` is special: test ids are full of brackets."""
        return re.compile("|".join(".*".join(map(re.escape, test.split("*"))) for test in self.tests), re.DOTALL)


class _File(Table):
    failure: list[KnownFailure] = []


def read(path: Path) -> list[KnownFailure]:
    return validate(_File, read_toml(path), path).failure


def judge(test: str, result: dict[str, Any], known: Sequence[KnownFailure]) -> dict[str, Any]:
    """`known` holds the entries that apply to this column."""
    for entry in known:
        if entry.test_pattern.fullmatch(test):
            label = {"note": entry.reason, "link": entry.link}
            # Not the traceback: it quotes the test's source, which may well mention the error.
            if result["outcome"] in RED and re.search(
                entry.error, f"{result.get('message', '')}\n{result.get('frame', '')}"
            ):
                return {**result, **label, "outcome": "xfailed"}
            if result["outcome"] == "passed" and not entry.sometimes:
                return {**result, **label, "outcome": "xpassed"}
    return result
