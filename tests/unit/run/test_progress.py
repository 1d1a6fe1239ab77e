from torchmatrix._run.progress import Display


def test_a_slow_test_gets_a_plain_line_off_a_terminal(capsys, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "0")
    with Display().shown() as display:
        display.still_running("cuda", "t.py::a[bold]", 125.2)
    assert capsys.readouterr().err == "cuda: still running after 2 min 5 s: t.py::a[bold]\n"


def test_a_slow_test_is_named_beside_the_bar_on_a_terminal(capsys, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "120")
    with Display().shown() as display:
        display.planned("cuda", 3)
        display.still_running("cuda", "t.py::a[bold]", 45)
    assert "0 of 3 tests; still running after 45 s: t.py::a[bold]" in capsys.readouterr().err
