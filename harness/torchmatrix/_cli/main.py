"""The entry point, and the one place where errors become messages and exit statuses."""

import errno
import os
import signal
import sys
import traceback
from collections.abc import Callable, Sequence

from torchmatrix._base.errors import Exit, StoppedError, TorchmatrixError
from torchmatrix._base.processes import interrupts
from torchmatrix._cli.parser import parse
from torchmatrix._protocol.text import printable


def guarded(action: Callable[[], int], arguments: Sequence[str]) -> int:
    debug = "--debug" in (arguments[: arguments.index("--")] if "--" in arguments else arguments)
    try:
        return int(action())
    except BrokenPipeError:  # as in `torchmatrix list | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (Exception, KeyboardInterrupt) as error:
        if debug:
            traceback.print_exc()
        message, status = _explain(error)
        print(f"error: {printable(message)}", file=sys.stderr)
        return status


def _explain(error: BaseException) -> tuple[str, int]:
    if isinstance(error, KeyboardInterrupt | StoppedError):
        return "interrupted.", 128 + (interrupts.signal_number or signal.SIGINT)
    if isinstance(error, TorchmatrixError):
        return str(error), error.exit_status
    if isinstance(error, OSError) and error.strerror:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        fix = "Free some space; `torchmatrix clean` helps." if is_full else "Check the path and its permissions."
        return f"{error.filename or 'a file'} cannot be used: {error.strerror}. {fix}", Exit.INCOMPLETE
    return f"a fault in torchmatrix: {error!r}. Run again with --debug, and report the traceback.", Exit.INCOMPLETE


def main(arguments: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if arguments is None else arguments

    def act() -> int:
        line = parse(words)
        from torchmatrix._cli.commands import dispatch  # late, so that --help is quick

        return dispatch(line)

    return guarded(act, words)
