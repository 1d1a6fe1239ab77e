"""Gives a noxfile one session for each stack.

from torchmatrix.nox import add_sessions

add_sessions()
"""

import contextlib
import logging
from pathlib import Path
from typing import NoReturn

import nox
from nox.command import CommandFailed

from torchmatrix._base.errors import Exit, UsageError
from torchmatrix._cli.main import guarded, main
from torchmatrix._cli.parser import parse
from torchmatrix._commands import tools
from torchmatrix._options.load import load
from torchmatrix._report import words
from torchmatrix._results.model import Column, exit_status
from torchmatrix._run import main as runner
from torchmatrix._run.workspace import Workspace
from torchmatrix._stacks import catalog

__all__ = ["add_sessions"]


def add_sessions() -> None:
    """Adds a session for each stack, and `matrix` and `report`.

    A bare `nox` runs only `matrix`: the configured stacks, or else all that this machine can run.
    """
    for library in ("docker", "filelock", "urllib3"):  # nox shows every logger's debug lines
        logging.getLogger(library).setLevel(logging.WARNING)
    names = list(catalog.shipped())
    with contextlib.suppress(UsageError):  # the session will show what is wrong with the config
        names = catalog.names(load(Path.cwd()))
    shared = _SharedRun(names)
    for name in (*names, "matrix"):

        def session_function(session: nox.Session) -> None:
            shared.conclude(session)

        session_function.__doc__ = (
            "Run the tests on every stack that this machine can run."
            if name == "matrix"
            else f"Run the tests on the {name} stack."
        )
        nox.session(name=name, python=False, default=name == "matrix", allow_parallel=False)(session_function)
    nox.session(name="report", python=False, default=False)(_report)


def _report(session: nox.Session) -> None:
    """Merge results folders and JUnit files into one report."""
    if status := main(["report", *(session.posargs or ["results"])]):
        raise CommandFailed(f"exit status {status}")


def _fail(session: nox.Session, reason: str) -> NoReturn:
    session.warn(reason)  # nox prints none for a failed session
    raise CommandFailed(reason)


class _SharedRun:
    """The first selected session runs all the selected stacks, for one display and one report."""

    def __init__(self, stacks: list[str]) -> None:
        self._stacks = stacks
        self._status: int | None = None
        self._columns: dict[str, list[Column]] = {}

    def _run(self, session: nox.Session, stacks: list[str]) -> int:
        typed = Workspace(parse(["run", *session.posargs]).flags)
        options = typed.typed
        if options.stacks:
            raise UsageError(
                f"with nox, name stacks after -s, as in `nox -s {options.stacks[0]}`. Options for pytest "
                "go after a second `--`."
            )
        workspace = typed.with_flags(stacks=stacks) if stacks else typed
        if session._runner.global_config.install_only:
            return tools.build(workspace)
        if options.dry_run:
            return tools.dry_run(workspace)
        outcome = runner.run(workspace)
        self._columns = outcome.columns
        return outcome.status

    def conclude(self, session: nox.Session) -> None:
        # nox has no public way to ask which sessions are still to come.
        to_come = [runner.name for runner, chosen in session._runner.manifest.list_all_sessions() if chosen]
        selected = [session.name, *to_come]
        if session.name == "matrix" or session._runner.global_config.install_only:
            self._status, selected = None, [session.name]
        if self._status is None:
            self._columns = {}
            stacks = [name for name in selected if name in self._stacks]
            self._status = guarded(lambda: self._run(session, stacks), session.posargs)
        if self._status > Exit.INCOMPLETE:
            raise KeyboardInterrupt
        own = self._columns.get(session.name)
        if own is None or self._status == Exit.USAGE:
            if self._status:
                raise CommandFailed(f"exit status {self._status}")
        elif all(column.not_run and not column.required for column in own):
            # nox would exit 0 if every session were skipped.
            is_last = not self._columns.keys() & set(to_come)
            nothing_ran = all(column.not_run for columns in self._columns.values() for column in columns)
            if is_last and nothing_ran:
                _fail(session, f"{own[0].reasons[0]} This session fails because no column ran.")
            session.skip(own[0].reasons[0].removesuffix("."))
        elif exit_status(own):
            _fail(session, words.headline(own))
