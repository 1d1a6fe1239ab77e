import importlib
import importlib.util
import sys

from torchmatrix._agent.absent.import_hooks import after_import


def test_the_function_runs_once_after_the_import_and_not_at_a_search(tmp_path, monkeypatch):
    (tmp_path / "watched_module.py").write_text("VALUE = 1")
    monkeypatch.syspath_prepend(tmp_path)
    seen = []
    after_import("watched_module", lambda: seen.append(sys.modules["watched_module"].VALUE))
    assert importlib.util.find_spec("watched_module")
    assert seen == []
    importlib.reload(importlib.import_module("watched_module"))
    assert seen == [1]
