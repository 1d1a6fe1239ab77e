from pathlib import Path

import pytest

from torchmatrix._agent.audit.sources import SourceFinder

SITE = "/job/project/.venv/lib/python3.12/site-packages"


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        (["/job/project/test_a.py", "/job/project/src/net.py", f"{SITE}/torch/nn/linear.py"], ("src/net.py:2", "")),
        (["/job/project/test_a.py", f"{SITE}/timm/vit.py", f"{SITE}/torch/nn/x.py"], ("test_a.py:1", "timm/vit.py:2")),
        (
            [f"{SITE}/_pytest/python.py", f"{SITE}/mine/test_a.py", "/usr/lib/python3.12/copy.py"],
            ("mine/test_a.py:2", ""),
        ),
    ],
)
def test_the_users_innermost_line_is_told_from_a_librarys(paths, expected):
    traceback = "\n".join(f'  File "{path}", line {number}, in f' for number, path in enumerate(paths, 1))
    assert SourceFinder("/job/project").in_traceback(traceback) == expected


def test_the_callers_line_is_relative_to_the_project():
    assert SourceFinder(str(Path(__file__).parent)).of_caller().user.startswith("test_sources.py:")
