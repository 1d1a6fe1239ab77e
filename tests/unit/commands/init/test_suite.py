import pytest

from torchmatrix._base.errors import UsageError

TEST = "def test_a(): pass"
CASE = "import unittest\nclass Solver(unittest.TestCase):\n    def test_a(self): pass"


@pytest.mark.parametrize(
    ("files", "arguments"),
    [
        ({"tests/test_a.py": TEST}, []),
        ({"mylib/a_test.py": TEST}, []),
        ({"tests/api_tests.py": CASE, "tests/problems.py": ""}, ["-o", "python_files=test_*.py *_test.py *_tests.py"]),
        ({"tests/test_a.py": TEST, "tests/tests.py": TEST}, ["-o", "python_files=test_*.py *_test.py tests.py"]),
        ({"test/my checks.py": TEST}, ["-o", "python_files=test_*.py *_test.py my?checks.py"]),
        ({"tests/test_a.py": TEST, "tests/base.py": CASE}, []),
        ({"tests/check_a.py": TEST, "tests/b_tests.py": TEST, "pytest.ini": "[pytest]\npython_files=check_*"}, []),
        ({"tests/test_a.py": TEST, "test.py": "import argparse\nargparse.ArgumentParser()\ndef test(): pass"}, []),
        ({"tests/test_a.py": TEST, "examples/test_model.py": TEST}, ["-o", "testpaths=tests"]),
        ({"tests/test_a.py": TEST, "src/mylib/test_utils.py": CASE}, ["-o", "testpaths=tests"]),
        ({"tests/test_a.py": TEST, "build/test_b.py": TEST}, []),
        ({"tests/test_a.py": TEST, "examples/test_b.py": TEST, "tox.ini": "[pytest]\ntestpaths = tests/"}, []),
        (
            {"tests/test_a.py": TEST, "demo.py": "", "pytest.ini": "[pytest]\naddopts = --doctest-modules"},
            ["-o", "testpaths=tests"],
        ),
    ],
)
def test_pytest_is_told_only_what_it_would_get_wrong(keys_for, files, arguments):
    assert keys_for(files).get("pytest-args", []) == arguments


def test_a_folder_with_no_tests_is_refused(proposal_for):
    with pytest.raises(UsageError, match=r"has no tests.*--project"):
        proposal_for({"tests/helpers.py": ""})


def test_a_file_that_does_not_parse_is_left_to_pytest(proposal_for):
    proposal = proposal_for({"tests/test_a.py": "def test_a(:", "tests/test_b.py": "\0"})
    assert proposal.reasons[0].startswith("The tests are 2 files")
