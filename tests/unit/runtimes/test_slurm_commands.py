from torchmatrix._runtimes.slurm.commands import parse_task_states


def test_tasks_that_never_started_share_the_line_without_a_number():
    states = parse_task_states(["1 RUNNING None", "N/A CANCELLED Nodes are down", ""], [1, 2, 3])
    assert [str(state) for state in states.values()] == ["RUNNING", *["CANCELLED (Nodes are down)"] * 2]


def test_a_task_that_the_controller_forgot_has_no_state():
    assert list(parse_task_states(["2 PENDING Priority"], [1, 2])) == [2]
