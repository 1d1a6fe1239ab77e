"""Decides which stored columns and tests `run --failed` runs, and which red rows a run has answered for."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from torchmatrix._base.errors import UsageError
from torchmatrix._base.text import suggestion
from torchmatrix._options.model import Options
from torchmatrix._protocol.attempts import ROWS_WITHOUT_A_TEST
from torchmatrix._protocol.outcome import Outcome
from torchmatrix._results.model import Column, current_columns
from torchmatrix._results.storage import load
from torchmatrix._results.storage.folder import Part
from torchmatrix._results.storage.update import red_and_missing
from torchmatrix._run.workspace import Workspace
from torchmatrix._stacks.axes import read_choices
from torchmatrix._stacks.reference import Reference, parse_reference
from torchmatrix._vendors.targets import is_none


def chosen_columns(workspace: Workspace, out: Path) -> list[Column]:
    """Return the columns that were named, or else all that are not stale, less those that a flag leaves out."""
    stored = load.results_folder(out)
    if not stored:
        raise UsageError(
            f"--failed needs earlier results, and {out} has none. Run without it, or name them with --out."
        )
    columns = []
    for name in workspace.typed.stacks:
        columns += _columns_named(name, stored, out)
    choices = read_choices(workspace.config)
    chosen = [column for column in columns or current_columns(stored) if _has_values(column, choices)]
    if not chosen:
        ids = ", ".join(column.id for column in stored)
        raise UsageError(f"--axis leaves no column of {out}. Choose the values of one of these: {ids}.")
    if workspace.typed.targets:
        return _with_typed_targets(chosen, workspace, out)
    return chosen


def _with_typed_targets(columns: Sequence[Column], workspace: Workspace, out: Path) -> list[Column]:
    """Keep the columns that ran as one of the targets of `--as`. With `--as none`, keep those of real devices."""
    words = workspace.typed.targets
    if is_none(words):
        chosen = [column for column in columns if not column.target]
    else:
        names = {target.name for target in workspace.targets.named(words)}
        chosen = [column for column in columns if names.intersection(column.invocation.get("targets", ()))]
    if not chosen:
        ids = ", ".join(column.id for column in columns)
        raise UsageError(f"--as {','.join(words)} leaves none of these columns of {out}: {ids}. Leave --failed out.")
    return chosen


def _columns_named(name: str, columns: Sequence[Column], out: Path) -> list[Column]:
    """Find columns by their whole id, else by parts of their id, else by their stack."""
    wanted = parse_reference(name)
    matches = [column for column in columns if column.id == name]
    matches = matches or [column for column in columns if _stands_for(wanted, parse_reference(column.id))]
    matches = matches or [column for column in columns if _stands_for(wanted, stack_of(column))]
    if not matches:
        raise UsageError(f"{out} has no column `{name}`. {suggestion(name, [column.id for column in columns])}")
    return matches


def stack_of(column: Column) -> Reference:
    return parse_reference(column.invocation.get("stack", ""))


def _stands_for(wanted: Reference, stored: Reference) -> bool:
    release_without_tag = (stored.release or "").partition("+")[0]
    return (
        wanted.name == stored.name
        and wanted.release in (None, stored.release, release_without_tag)
        and wanted.values.items() <= stored.values.items()
        and set(wanted.endings) <= set(stored.endings)
    )


def _has_values(column: Column, choices: Mapping[str, Sequence[str]]) -> bool:
    axes = column.invocation.get("axes", {})
    return all(axes.get(axis) in values for axis, values in choices.items())


def must_run_whole(part: Part) -> bool:
    """Tell whether something is wrong with the column that belongs to no single test."""
    column = part.column
    rows = red_and_missing(column)
    has_unexplained_problem = bool(column.problems) and not column.count({Outcome.MISSING})
    has_no_test_to_blame = not rows or not ROWS_WITHOUT_A_TEST.isdisjoint(rows)
    return part.plan is None or part.is_damaged or has_unexplained_problem or has_no_test_to_blame


def rows_to_run(column: Column, only: Sequence[str]) -> list[str]:
    """List the red and missing rows. With `only`, list those that it names, or that lie in what it names."""
    rows = red_and_missing(column)
    if not only:
        return rows
    return [row for row in rows if not _scopes_of(row).isdisjoint(only)]


def leaves_its_device(column: Column, typed: Options) -> bool:
    """Tell whether `--device cpu` was typed for a column that was meant for a GPU, present or not."""
    was_on_cpu = "cpu" in (column.invocation.get("device"), column.facts.get("vendor"), stack_of(column).name)
    return typed.device == "cpu" and (column.target is not None or not was_on_cpu)


def may_deselect(typed: Options) -> bool:
    """Tell whether what was typed may keep pytest from collecting a test that still exists."""
    return bool(typed.typed_pytest_args or typed.suite)


@dataclass(frozen=True)
class Search:
    """One run for some red and missing rows."""

    name_by_row: Mapping[str, str]  # what runs for each row: itself, its function or its module
    tests_that_do_not_count: Collection[str] = ()

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(self.name_by_row.values()))

    def answered_by(self, fresh: Column) -> set[str]:
        """Return the rows for which the fresh column has a test, or the row of a module that was not collected."""
        scopes_with_a_test = set()
        for test in fresh.results.keys() - self.tests_that_do_not_count:
            scopes_with_a_test.update(_scopes_of(test))
        answered = set()
        for row, name in self.name_by_row.items():
            if name in scopes_with_a_test or not fresh.results.keys().isdisjoint(_scopes_of(row)):
                answered.add(row)
        return answered


def by_own_id(rows: Sequence[str], _stored: Column) -> Search:
    return Search({row: row for row in rows})


def by_function(rows: Sequence[str], _stored: Column) -> Search:
    """Look for rows whose parameters have other ids now."""
    return Search({row: _function_of(row) for row in rows if _function_of(row) != row})


def by_module(rows: Sequence[str], stored: Column) -> Search:
    """Look for renamed tests. If a module has no new test, the old one may have moved to another."""
    return Search({row: row.partition("::")[0] for row in rows if "::" in row}, stored.results.keys())


def _function_of(test: str) -> str:
    module, separator, name = test.partition("::")
    return module + separator + name.partition("[")[0]


def _scopes_of(test: str) -> set[str]:
    """Return the test's id, with those of its function, classes, module and folders."""
    scopes = {test}
    name = _function_of(test)
    for separator in ("::", "/"):
        while separator in name:
            scopes.add(name)
            name = name.rpartition(separator)[0]
    return scopes | {name}
