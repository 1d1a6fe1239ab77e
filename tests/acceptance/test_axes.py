"""Axes, in venvs that are really built."""


def test_a_failure_is_named_by_the_dependency_and_the_flag_that_cause_it(venv_desk, index):
    desk = venv_desk
    index.torch("whl/cpu", "2.13.0+cpu")
    desk.write(
        "torchmatrix.toml",
        f"""
        stack.cpu.python = "{desk.python}"
        axis.numpy = {{ old = {{ deps = ["numpy<2"] }}, new = {{}} }}
        axis.fast = {{ off = {{}}, on = {{ env = {{ FAST = "1" }} }} }}
        leave-out = [{{ numpy = "old", fast = "on" }}]
        """,
    )
    desk.write(
        "tests/test_it.py",
        """
        import os
        from importlib.metadata import version
        def test_numpy(): assert version("numpy") == "2.4.6"
        def test_flag(): assert "FAST" not in os.environ
        """,
    )
    finished = desk("run", "cpu@2.13.0")
    assert (finished.status, len(finished.columns)) == (1, 3), finished
    verdicts = {test["id"].rpartition("::")[2]: test["verdict"]["text"] for test in finished.report["tests"]}
    assert verdicts == {"test_numpy": "only with numpy old", "test_flag": "only with fast on"}
    venvs = desk.folder.with_name("cache").glob("venvs/*/lib/*/site-packages/torch")
    assert len(list(venvs)) == 1
