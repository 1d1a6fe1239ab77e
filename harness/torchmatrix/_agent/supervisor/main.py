"""The job from start to end. This process runs no test and never imports torch, so nothing a test does can stop it."""

from __future__ import annotations

import errno
import os
import shutil
import signal
import traceback
from typing import NoReturn

from ..._protocol.events import Done
from ..._protocol.job import Purpose
from ..job_folder import JobError, JobFolder, PytestRefusedError
from ..prepare.describe import describe
from ..processes import family, network
from ..processes.events import EventSender
from . import artifacts, terminal
from .column import ColumnTests

_FULL_DISK_BYTES = 1024**2


def supervise(folder: JobFolder) -> int:
    if folder.job.purpose in (Purpose.SHELL, Purpose.DEBUG):
        return terminal.hand_over(folder)
    events = EventSender(folder.masker)
    family.adopt_orphans()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, _terminate)
    try:
        _do_the_job(folder, events)
    except Exception as error:
        if not isinstance(error, JobError):
            events.log(traceback.format_exc())
        events.problem(_explain(error, folder), is_usage_error=isinstance(error, PytestRefusedError))
    finally:
        family.kill_descendants()
    if folder.job.purpose is Purpose.TEST:
        artifacts.send_configured_artifacts(folder, events)
    events.send(Done())
    return 0


def _do_the_job(folder: JobFolder, events: EventSender) -> None:
    if folder.job.offline:
        network.cut_off()
    events.start_heartbeat()
    if folder.job.purpose is Purpose.DESCRIBE:
        describe(folder, events)
    else:
        ColumnTests(folder, events).run()


def _terminate(number: int, _frame: object) -> NoReturn:
    signal.signal(number, signal.SIG_IGN)
    family.kill_descendants()
    os._exit(128 + number)


def _explain(error: Exception, folder: JobFolder) -> str:
    is_full = getattr(error, "errno", None) == errno.ENOSPC
    if is_full or shutil.disk_usage(folder.root).free < _FULL_DISK_BYTES:
        return f"the disk that holds {folder.root.parent} is full where the tests run. Free some space there."
    if isinstance(error, JobError):
        return str(error)
    return f"the agent failed: {error!r}. See run.log."
