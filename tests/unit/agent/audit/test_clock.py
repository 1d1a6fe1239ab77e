from torchmatrix._agent.audit.clock import AuditClock


def test_a_long_check_is_announced_before_it_runs_and_again_at_its_end():
    announcements = []
    clock = AuditClock(lambda *announcement: announcements.append(announcement))
    with clock.running():
        clock.expect_long_check()
        clock.expect_long_check()
        assert announcements == [(0.0, True)]
    assert announcements[1:] == [(clock.seconds, False)]


def test_short_steps_are_announced_together():
    announcements = []
    clock = AuditClock(lambda seconds, is_growing: announcements.append(seconds))
    for _ in range(10_000):
        clock.count_dispatch()
    assert len(announcements) <= 10
    assert clock.seconds - announcements[-1] < 0.06
