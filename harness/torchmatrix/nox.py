"""Gives a noxfile one session for each stack.

from torchmatrix.nox import add_sessions

add_sessions()
"""

import contextlib
import itertools
import logging
import shlex
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

import nox
from nox.command import CommandFailed

from torchmatrix._base.errors import Exit, UsageError
from torchmatrix._base.text import suggestion
from torchmatrix._cli.main import guarded, main
from torchmatrix._cli.parser import flags_of, parse, split_at_dashes
from torchmatrix._nox_compat import is_install_only, is_offered, offer_session, sessions_to_come
from torchmatrix._options.load import load
from torchmatrix._results.model import Column, exit_status
from torchmatrix._stacks import catalog

__all__ = ["add_sessions"]


def add_sessions(*, stacks: Sequence[str] | None = None, default: str | None = "matrix") -> None:
    """Add a session for each stack, and `matrix` and `report`. A session of the noxfile's own keeps its name.

    `stacks` names the stacks that get a session, and that `matrix` runs. Without it every stack gets one, and `matrix`
    runs the configured stacks, or else all that this machine can run.

    `default` is the one of these sessions that a bare `nox` runs, beside the noxfile's own. With None there is none.
    """
    for library in ("docker", "filelock", "urllib3"):  # nox shows every logger's debug lines
        logging.getLogger(library).setLevel(logging.WARNING)
    if isinstance(stacks, str):
        sys.exit(f'add_sessions: `stacks` takes a list. Write stacks=["{stacks}"].')
    names = stacks
    if names is None:
        names = _stack_names()
    shared_run = _SharedRun(names, matrix_stacks=stacks or [])

    sessions = {name: _session_of(shared_run, f"Run the tests on the {name} stack.") for name in names}
    sessions["matrix"] = _session_of(shared_run, "Run the tests on every stack that this machine can run.")
    if stacks:
        sessions["matrix"].__doc__ = f"Run the tests on {', '.join(stacks)}."
    sessions["report"] = _report
    if default and default not in sessions:
        sys.exit(f"add_sessions: there is no session `{default}` to be the default. {suggestion(default, sessions)}")
    for name, function in sessions.items():
        offer_session(name, function, is_default=name == default)


def _stack_names() -> list[str]:
    try:
        return catalog.names(load(Path.cwd()))
    except UsageError:  # the session will show what is wrong with the config
        return list(catalog.shipped())


def _session_of(shared_run: "_SharedRun", description: str) -> Callable[[nox.Session], None]:
    def run_session(session: nox.Session) -> None:
        shared_run.take_part(session)

    run_session.__doc__ = description
    return run_session


def _report(session: nox.Session) -> None:
    """Merge results folders and JUnit files into one report."""
    _fail_unless_zero(main(["report", *(session.posargs or ["results"])]))


class _SharedRun:
    """The first selected session runs all the selected stacks, and each session then answers for its own.

    So stacks on different machines run at the same time, the baseline is read before any column replaces it, and the
    report is printed once.
    """

    def __init__(self, stacks: Sequence[str], matrix_stacks: Sequence[str]) -> None:
        self._stacks = stacks
        self._matrix_stacks = matrix_stacks  # empty: those that `torchmatrix run` would choose
        self._status: int | None = None  # None until the stacks have run
        self._columns: dict[str, list[Column]] = {}  # by stack

    def take_part(self, session: nox.Session) -> None:
        later_sessions = [name for name in sessions_to_come(session) if name in self._stacks and is_offered(name)]
        if session.name == "matrix":
            self._run(session, self._matrix_stacks)
        elif is_install_only(session):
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

    def _run(self, session: nox.Session, stacks: Sequence[str]) -> None:
        self._columns = {}
        self._status = guarded(lambda: self._run_stacks(session, stacks), session.posargs)

    def _run_stacks(self, session: nox.Session, stacks: Sequence[str]) -> int:
        # Late, since nox reads the noxfile for every session, also for those that are not ours.
        from torchmatrix._commands.build import build
        from torchmatrix._commands.dry_run import dry_run
        from torchmatrix._run.main import run
        from torchmatrix._run.workspace import Workspace

        workspace = Workspace(_flags_of(session.posargs, stacks or [session.name]))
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
        from torchmatrix._report import headline

        own_columns = self._columns[session.name]
        if all(column.not_run and not column.required for column in own_columns):
            reason = own_columns[0].reasons[0]
            is_last = not any(name in self._columns for name in later_sessions)
            # nox would exit 0 if every session were skipped.
            if is_last and not self._any_column_ran():
                _fail(session, f"{reason} This session fails because no column ran.")
            session.skip(reason.removesuffix("."))
        if exit_status(own_columns):
            _fail(session, headline.of_columns(own_columns))

    def _any_column_ran(self) -> bool:
        columns = itertools.chain.from_iterable(self._columns.values())
        return any(not column.not_run for column in columns)


def _flags_of(posargs: Sequence[str], session_names: Sequence[str]) -> dict[str, Any]:
    """Parse what follows nox's `--`. If it has words that are meant for pytest, show where they go."""
    own_words, pytest_words = split_at_dashes(posargs)
    count = _count_run_options(own_words)
    stray_words = own_words[count:]
    if not stray_words:
        return parse(["run", *posargs]).flags

    if stray_words[0].partition("@")[0] in _stack_names():
        name = stray_words[0].partition("@")[0]
        raise UsageError(f"with nox, name stacks after -s, as in `nox -s {name}`. `-- --torch V` picks a release.")
    if stray_words[0].partition("=")[0] in [entry.flag.name for entry in flags_of("run")]:
        parse(["run", *own_words[: count + 2]])  # it raises, and says what the option lacks
    command = ["nox", "-s", *session_names, "--", *own_words[:count], "--", *stray_words, *pytest_words]
    raise UsageError(
        f"`{stray_words[0]}` is no option of `torchmatrix run`. With nox, options for pytest go after a second `--`: "
        f"{shlex.join(command)}"
    )


def _count_run_options(words: Sequence[str]) -> int:
    """Count the leading words that are options of `run`, with their values."""
    for count in range(len(words), 0, -1):
        with contextlib.suppress(UsageError):
            if "stacks" not in parse(["run", *words[:count]]).flags:
                return count
    return 0


def _fail_unless_zero(status: int) -> None:
    if status:
        raise CommandFailed(f"exit status {status}")


def _fail(session: nox.Session, reason: str) -> NoReturn:
    session.warn(reason)  # nox prints none for a failed session
    raise CommandFailed(reason)
