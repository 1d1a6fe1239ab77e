"""Runs the probe in a process of its own, so that the tests' process imports nothing early."""

from __future__ import annotations

from ..job_folder import JobError
from ..processes.events import EventSender
from ..processes.records import Probed, Role, Round
from .launcher import Launcher

_OUTPUT_SHOWN = 2000


def run_probe(launcher: Launcher, events: EventSender) -> Probed:
    """Return the probe's answer. Raise JobError if it dies without one."""
    answer = None
    process = None
    for tick in launcher.follow(Role.PROBE, Round(), {}):
        for author, record in tick.new_records:
            process = author
            if isinstance(record, Probed):
                answer = record
    if process is None:
        raise JobError("the probe did not start. See run.log.")
    events.log(process.final_output())
    if answer is None:
        (failure,) = process.attempt_from_exit("", "importing torch and starting the device").failures
        raise JobError(f"{failure.message}:\n{failure.details[:_OUTPUT_SHOWN]}")
    return answer


def check_that_the_device_is_back(launcher: Launcher, events: EventSender) -> None:
    try:
        problem = run_probe(launcher, events).problem
    except JobError as error:
        problem = str(error)
    if problem:
        raise device_lost(problem)


def device_lost(reason: str) -> JobError:
    return JobError(f"the device is gone: a new process cannot use it ({reason}). Reset it, or reboot, and run again.")
