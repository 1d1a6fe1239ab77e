"""The entry point, and the one place where errors become messages and exit statuses."""

import os
import signal
import sys
import traceback
from collections.abc import Callable, Sequence

from torchmatrix._base.errors import Exit, StoppedError, TorchmatrixError, explain_os_error
from torchmatrix._cli.parser import parse, split_at_dashes
from torchmatrix._protocol.text import printable


def main(arguments: Sequence[str] | None = None) -> int:
    words = sys.argv[1:]
    if arguments is not None:
        words = list(arguments)
    return guarded(lambda: _run_command(words), words)


def _run_command(words: Sequence[str]) -> int:
    line = parse(words)
    from torchmatrix._cli.commands import dispatch  # late, so that --help is quick

    return dispatch(line)


def guarded(action: Callable[[], int], arguments: Sequence[str]) -> int:
    """Return the action's exit status. If it raises, print the error and return the status that goes with it."""
    try:
        return int(action())
    except BrokenPipeError:  # as in `torchmatrix list | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (Exception, KeyboardInterrupt) as error:
        own_words, _ = split_at_dashes(arguments)
        if "--debug" in own_words:
            traceback.print_exc()
        print(f"error: {printable(_message(error))}", file=sys.stderr)
        return _exit_status(error)


def _message(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt | StoppedError):
        return "interrupted."
    if isinstance(error, TorchmatrixError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return explain_os_error(error)
    return f"a fault in torchmatrix: {error!r}. Run again with --debug, and report the traceback."


def _exit_status(error: BaseException) -> int:
    if isinstance(error, KeyboardInterrupt | StoppedError):
        from torchmatrix._base.processes import interrupts  # late, so that --help is quick

        return 128 + (interrupts.signal_number or signal.SIGINT)
    if isinstance(error, TorchmatrixError):
        return error.exit_status
    return Exit.INCOMPLETE
