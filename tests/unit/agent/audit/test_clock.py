import pytest

from torchmatrix._agent.audit import clock as clock_module
from torchmatrix._agent.audit.clock import AuditClock


@pytest.fixture
def dispatching(monkeypatch):
    """Return a function that makes a clock, and counts 10,000 operators on it that are so many seconds apart."""
    now = 0.0
    monkeypatch.setattr(clock_module, "clock_gettime", lambda kind: now)

    def dispatch(seconds_apart, announce=lambda seconds, is_growing: None):
        nonlocal now
        clock = AuditClock(announce)
        for _ in range(10_000):
            now += seconds_apart
            clock.count_dispatch()
        return clock

    return dispatch


def test_a_long_check_is_announced_before_it_runs_and_again_at_its_end():
    announcements = []
    clock = AuditClock(lambda *announcement: announcements.append(announcement))
    with clock.running():
        clock.expect_long_check()
        clock.expect_long_check()
        assert announcements == [(0.0, True)]
    assert announcements[1:] == [(clock.seconds, False)]


def test_short_steps_are_announced_together(dispatching):
    announcements = []
    clock = dispatching(50e-6, lambda seconds, is_growing: announcements.append(seconds))
    assert len(announcements) <= 10
    assert clock.seconds - announcements[-1] < 0.06


def test_a_loop_of_quick_operators_keeps_some_of_its_time_so_that_it_can_time_out(dispatching):
    assert dispatching(10e-6).seconds == pytest.approx(0.09)


def test_the_time_of_slow_operators_stays_the_tests(dispatching):
    assert dispatching(1.0).seconds == pytest.approx(1.5)
