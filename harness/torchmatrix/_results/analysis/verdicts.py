"""Says where a test fails, and no more than the columns can support."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from torchmatrix._results.model import Column
from torchmatrix._vendors import VENDORS

_VENDOR_IN_LABEL = re.compile(rf"(?<![a-z])({'|'.join(sorted(VENDORS, key=len, reverse=True))})(?![a-z])")


@dataclass(frozen=True)
class Verdict:
    kind: str
    text: str
    next_run: str = ""  # the run that would settle it


@dataclass(frozen=True)
class Traits:
    column: str
    vendor: str
    architecture: str
    version: str

    @classmethod
    def of(cls, column: Column) -> "Traits":
        """A JUnit file has no facts, but a label such as `rocm@2.11.0` tells as much."""
        in_label, release = _VENDOR_IN_LABEL.search(column.id.lower()), re.search(r"@(\d[\w.]*)", column.id)
        vendor = "cpu" if column.facts.get("device") == "cpu" else column.facts.get("vendor")
        version = str(column.facts.get("torch") or (release[1] if release else "")).partition("+")[0]
        return cls(
            column.id, str(vendor or (in_label[1] if in_label else "")), str(column.facts.get("arch") or ""), version
        )


def _values(traits: Sequence[Traits], *names: str) -> set[tuple[str, ...]]:
    return {tuple(getattr(one, name) for name in names) for one in traits}


def _separates(red: Sequence[Traits], green: Sequence[Traits], *names: str) -> bool:
    is_known = all(all(values) for values in _values([*red, *green], *names))
    return is_known and not _values(red, *names) & _values(green, *names)


def _listed(red: Sequence[Traits], *names: str) -> str:
    words = (
        " with ".join(
            f"torch {value}" if name == "version" else value for name, value in zip(names, values, strict=True)
        )
        for values in _values(red, *names)
    )
    return ", ".join(sorted(words))


def decide(red: Sequence[Traits], green: Sequence[Traits], flaky: bool) -> Verdict:
    if flaky:
        return Verdict("flaky", "flaky: it passed on a retry")
    if not green:
        if len(red) > 1:
            return Verdict("everywhere", "everywhere that it ran")
        return Verdict("undecided", f"only {red[0].column} ran it")
    kinds = [name for name in ("vendor", "version") if _separates(red, green, name)]
    # Vendors never share an architecture, so one counts only beside a passing column of the same vendor.
    if "vendor" not in kinds:
        peers = [one for one in green if (one.vendor,) in _values(red, "vendor")]
        if peers and red[0].vendor and _separates(red, peers, "architecture"):
            kinds.insert(0, "architecture")
    if len(kinds) == 1:
        return Verdict(kinds[0], f"{kinds[0]}: only {_listed(red, kinds[0])}")
    if kinds:
        place = f"  # on {red[0].architecture}" if kinds[0] == "architecture" else ""
        text = f"{' or '.join(kinds)}: {_listed(red, kinds[0])}, or {_listed(red, 'version')}"
        return Verdict(" or ".join(kinds), text, f"torchmatrix run {red[0].vendor}@{green[0].version}{place}")
    for pair in (("vendor", "version"), ("architecture", "version")):
        if _separates(red, green, *pair):
            return Verdict(" and ".join(pair), f"{' and '.join(pair)}: only {_listed(red, *pair)}")
    names = ", ".join(one.column for one in red)
    if all(all(values) for values in _values([*red, *green], "vendor", "version")):
        text = f"only {names}, beside a like column that passes: flaky, or due to its machine or packages"
        return Verdict("undecided", text, f"torchmatrix run {red[0].vendor}@{red[0].version} --retries 3")
    return Verdict("undecided", f"only {names}")
