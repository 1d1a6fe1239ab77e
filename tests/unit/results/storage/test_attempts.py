import json

import pytest

from torchmatrix._results.storage import attempts


def read(*lines):
    return attempts.from_lines(json.dumps({"id": "t", **line}) for line in lines)


def test_lines_of_the_first_release_count_in_their_order():
    assert read({"outcome": "failed"}, {"outcome": "passed"}).results["t"].outcome == "flaky"
    assert read({"outcome": "crashed"}, {"outcome": "xfailed"}).results["t"].outcome == "crashed"


def test_two_lines_with_one_number_are_no_retry():
    both = read({"outcome": "failed", "attempt": 1}, {"outcome": "passed", "attempt": 1})
    assert both.results["t"].outcome == "failed"


@pytest.mark.parametrize("line", [{"outcome": "splendid"}, {"outcome": "passed", "duration": -1}, {"message": 1}, {}])
def test_a_line_that_makes_no_sense_is_damage(line):
    assert read(line) == ({}, 1)
