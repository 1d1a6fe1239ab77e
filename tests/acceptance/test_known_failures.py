"""Known failures and masking, in real runs. tests/unit/protocol has their rules."""

import pytest

KNOWN = """
    [[failure]]
    tests = ["*::test_known*"]
    error = "kernel \\\\d is wrong"
    reason = "upstream"
    link = "https://example.org/1"
"""


def test_a_known_error_hides_no_other(desk, tmp_path, either_mode):
    desk.write("known-failures.toml", KNOWN)
    desk.write(
        "test_it.py",
        f"""
        import os, pathlib, pytest, torch
        def known(): raise ValueError("kernel 7 is wrong")
        def test_known():
            with open("{tmp_path}/runs", "a") as file: file.write("x")
            known()
        def test_known_now_passes(): pass
        def test_known_then_teardown(request):
            request.addfinalizer(lambda: 1 / 0)
            known()
        def test_known_then_subtest(subtests):
            with subtests.test(): known()
            with subtests.test(): raise KeyError("new")
        def test_known_in_each_subtest(subtests):
            for _ in range(2):
                with subtests.test(): known()
        def test_known_after_a_crash():
            tried = pathlib.Path("{tmp_path}/tried")
            if not tried.exists(): tried.touch(); os.abort()
            known()
    """,
    )
    finished = desk("run", "cpu", "--retries", "1")
    assert finished.outcomes() == {
        "test_known": "xfailed",
        "test_known_now_passes": "xpassed",
        "test_known_then_teardown": "error",
        "test_known_then_subtest": "failed",
        "test_known_in_each_subtest": "xfailed",
        "test_known_after_a_crash": "crashed",
    }
    cells = finished.cells()
    assert "ZeroDivisionError" in cells["test_known_then_teardown"]["message"]
    assert "SIGABRT" in cells["test_known_after_a_crash"]["message"]
    assert cells["test_known"]["message"] == "ValueError: kernel 7 is wrong"
    assert cells["test_known"]["link"] == "https://example.org/1"
    assert (finished.status, (tmp_path / "runs").read_text()) == (1, "x")
    assert "1 known failure passed" in finished.stdout


def test_stopping_at_the_first_failure_passes_over_known_ones(desk, either_mode):
    other_kinds = """
        [[failure]]
        tests = ["test_broken.py", "*::test_aborts"]
        error = "No module named|SIGABRT"
        reason = "upstream too"
    """
    desk.write("known-failures.toml", KNOWN + other_kinds)
    desk.write("test_broken.py", "import absent_module")
    desk.write(
        "test_it.py",
        """
        import os, pytest
        def test_known(): raise ValueError("kernel 7 is wrong")
        def test_aborts(): os.abort()
        @pytest.mark.parametrize("n", range(9))
        def test_passes(n): pass
    """,
    )
    finished = desk("run", "cpu", "--", "-x")
    assert (finished.status, finished.column["counts"]) == (0, {"xfailed": 3, "passed": 9}), finished


def test_a_known_failure_does_not_explain_a_failed_session(desk):
    desk.write("known-failures.toml", KNOWN)
    desk.write("conftest.py", "def pytest_sessionfinish(session): session.exitstatus = 1")
    desk.write("test_it.py", "def test_a(): pass\ndef test_known(): raise ValueError('kernel 7 is wrong')")
    finished = desk("run", "cpu")
    assert (finished.status, finished.outcomes()["(pytest session)"]) == (1, "failed")


def test_an_entry_holds_only_for_its_vendor_release_and_architecture(gpu_desk):
    scopes = {
        "all": "vendors = ['cuda']\ntorch = '>=2.15'\narchs = ['sm_90']",
        "vendor": "vendors = ['rocm']",
        "release": "torch = '<2.15'",
        "arch": "archs = ['sm_80']",
    }
    entries = [f"[[failure]]\nreason = 'r'\nerror = 'E'\ntests = ['*{name}]']\n{scopes[name]}" for name in scopes]
    gpu_desk.write("known-failures.toml", "\n".join(entries))
    gpu_desk.write("test_it.py", f"import pytest\n@pytest.mark.parametrize('n', {list(scopes)})\ndef test(n): 1 / 0")
    finished = gpu_desk("run", "cuda")
    assert (finished.outcomes()["test[all]"], finished.column["counts"]) == ("xfailed", {"failed": 3, "xfailed": 1})


@pytest.mark.slow
def test_masking_keeps_ids_apart_and_leaves_facts_and_outcomes_alone(desk, either_mode):
    secrets = {"A": "resnet50", "B": "resnet18", "TORCH_VERSION": "2.15.0", "STATE": "failed"}
    desk.write("torchmatrix.toml", f"pass-env = {list(secrets)}")
    desk.write("known-failures.toml", KNOWN + "    torch = '>=2'")
    desk.write(
        "test_it.py",
        """
        import os, pytest
        @pytest.mark.parametrize("model", [os.environ["A"], os.environ["B"]])
        def test_m(model): assert model == os.environ["B"]
    """,
    )
    finished = desk("run", "cpu", "--", "--junitxml=own.xml", env=secrets)
    assert finished.outcomes() == {"test_m[***A***]": "failed", "test_m[***B***]": "passed"}
    assert (finished.status, finished.column["facts"]["torch"]) == (1, "2.15.0")
    stored = "".join(path.read_text() for path in finished.out.rglob("*") if path.is_file())
    assert "resnet50" not in stored + finished.text
