"""Gives a noxfile one session for each stack.

from torchmatrix.nox import add_sessions

add_sessions()
"""

import itertools
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import nox
from nox.command import CommandFailed

from torchmatrix._base.errors import Exit, UsageError
from torchmatrix._cli.main import guarded, main
from torchmatrix._cli.parser import parse
from torchmatrix._nox_compat import is_install_only, sessions_to_come
from torchmatrix._options.load import load
from torchmatrix._results.model import Column, exit_status
from torchmatrix._stacks import catalog

__all__ = ["add_sessions"]


def add_sessions() -> None:
    """Add a session for each stack, and `matrix` and `report`.

    A bare `nox` runs only `matrix`: the configured stacks, or else all that this machine can run.
    """
    for library in ("docker", "filelock", "urllib3"):  # nox shows every logger's debug lines
        logging.getLogger(library).setLevel(logging.WARNING)
    stacks = _stack_names()
    shared_run = _SharedRun(stacks)
    for name in stacks:
        _add_session(name, f"Run the tests on the {name} stack.", shared_run)
    _add_session("matrix", "Run the tests on every stack that this machine can run.", shared_run)
    nox.session(name="report", python=False, default=False)(_report)


def _stack_names() -> list[str]:
    try:
        return catalog.names(load(Path.cwd()))
    except UsageError:  # the session will show what is wrong with the config
        return list(catalog.shipped())


def _add_session(name: str, description: str, shared_run: "_SharedRun") -> None:
    def run_session(session: nox.Session) -> None:
        shared_run.take_part(session)

    run_session.__doc__ = description
    nox.session(name=name, python=False, default=name == "matrix", allow_parallel=False)(run_session)


def _report(session: nox.Session) -> None:
    """Merge results folders and JUnit files into one report."""
    _fail_unless_zero(main(["report", *(session.posargs or ["results"])]))


class _SharedRun:
    """The first selected session runs all the selected stacks, and each session then answers for its own.

    So stacks on different machines run at the same time, the baseline is read before any column replaces it, and the
    report is printed once.
    """

    def __init__(self, stacks: Sequence[str]) -> None:
        self._stacks = stacks
        self._status: int | None = None  # None until the stacks have run
        self._columns: dict[str, list[Column]] = {}  # by stack

    def take_part(self, session: nox.Session) -> None:
        later_sessions = sessions_to_come(session)
        if session.name == "matrix" or is_install_only(session):
            self._run(session, [session.name])
        elif self._status is None:
            self._run(session, [session.name, *later_sessions])
        assert self._status is not None
        if self._status > Exit.INCOMPLETE:
            raise KeyboardInterrupt
        if session.name not in self._columns or self._status == Exit.USAGE:
            _fail_unless_zero(self._status)
        else:
            self._conclude(session, later_sessions)

    def _run(self, session: nox.Session, session_names: Sequence[str]) -> None:
        stacks = [name for name in session_names if name in self._stacks]
        self._columns = {}
        self._status = guarded(lambda: self._run_stacks(session, stacks), session.posargs)

    def _run_stacks(self, session: nox.Session, stacks: Sequence[str]) -> int:
        # Late, since nox reads the noxfile for every session, also for those that are not ours.
        from torchmatrix._commands.build import build
        from torchmatrix._commands.dry_run import dry_run
        from torchmatrix._run.main import run
        from torchmatrix._run.workspace import Workspace

        workspace = Workspace(parse(["run", *session.posargs]).flags)
        if workspace.typed.stacks:
            raise UsageError(
                f"with nox, name stacks after -s, as in `nox -s {workspace.typed.stacks[0]}`. Options for pytest "
                "go after a second `--`."
            )
        if stacks:
            workspace = workspace.with_flags(stacks=list(stacks))
        if is_install_only(session):
            return build(workspace)
        if workspace.options.dry_run:
            return dry_run(workspace)
        summary = run(workspace)
        self._columns = summary.columns
        return summary.status

    def _conclude(self, session: nox.Session, later_sessions: Sequence[str]) -> None:
        """Skip or fail the session, as its stack's columns say."""
        from torchmatrix._report import words

        own_columns = self._columns[session.name]
        if all(column.not_run and not column.required for column in own_columns):
            reason = own_columns[0].reasons[0]
            is_last = not any(name in self._columns for name in later_sessions)
            # nox would exit 0 if every session were skipped.
            if is_last and not self._any_column_ran():
                _fail(session, f"{reason} This session fails because no column ran.")
            session.skip(reason.removesuffix("."))
        if exit_status(own_columns):
            _fail(session, words.headline(own_columns))

    def _any_column_ran(self) -> bool:
        columns = itertools.chain.from_iterable(self._columns.values())
        return any(not column.not_run for column in columns)


def _fail_unless_zero(status: int) -> None:
    if status:
        raise CommandFailed(f"exit status {status}")


def _fail(session: nox.Session, reason: str) -> NoReturn:
    session.warn(reason)  # nox prints none for a failed session
    raise CommandFailed(reason)
