from hypothesis import given
from hypothesis import strategies as st

from torchmatrix._protocol.attempts import Result
from torchmatrix._protocol.coverage import FileCoverage, union
from torchmatrix._protocol.outcome import Outcome
from torchmatrix._report import coverage_words, publish
from torchmatrix._results.analysis import coverage, matrix
from torchmatrix._results.model import Column

LINES = set(range(1, 11))
executed_sets = st.lists(st.sets(st.sampled_from(sorted(LINES))), min_size=1, max_size=4)


def measured(lines):
    return {"lib.py": FileCoverage(tuple(sorted(lines)), tuple(sorted(LINES - set(lines))))}


def column(name, vendor, lines=None, **fields):
    files = {} if lines is None else measured(lines)
    return Column(name, {"t": Result(Outcome.PASSED)}, facts={"vendor": vendor}, coverage=files, **fields)


@given(executed_sets, st.randoms())
def test_the_union_runs_what_any_ran_in_any_order(executed, random):
    shuffled = random.sample(executed, len(executed))
    assert union(map(measured, shuffled)) == measured(set().union(*executed))


def test_lines_belong_to_a_vendor_if_any_of_its_columns_ran_them():
    columns = [column("a", "cuda", {1, 2}), column("b", "cuda", {1, 2, 3}), column("c", "rocm", {1})]
    assert coverage.combine(columns, None).exclusive_lines == {"cuda": {"lib.py": [2, 3]}}
    assert coverage.combine(columns[:2], None).exclusive_lines == {"b": {"lib.py": [3]}}


def test_a_stale_column_does_not_help_to_reach_the_threshold():
    columns = [column("a", "cuda", {1, 2, 3, 4, 5}), column("b", "rocm", LINES, stale=True)]
    assert (matrix.build(columns, None, 50).exit_status, matrix.build(columns, None, 51).exit_status) == (0, 1)


def test_a_threshold_with_nothing_measured_is_missed():
    built = matrix.build([column("a", "cuda")], None, 10)
    assert built.exit_status == 1
    assert "no column measured" in coverage_words.summary(built.coverage)


def test_lines_are_shown_as_ranges():
    assert list(coverage_words.places({"a.py": [1, 2, 3, 5, 8, 9]})) == ["a.py:1-3,5,8-9"]


def test_our_coverage_file_goes_with_the_coverage_and_another_tools_stays(tmp_path):
    with_coverage, without = matrix.build([column("a", "cpu", {1})]), matrix.build([column("a", "cpu")])
    publish.write(with_coverage, tmp_path)
    assert 'lines-covered="1"' in (tmp_path / "coverage.xml").read_text()
    publish.write(without, tmp_path)
    assert not (tmp_path / "coverage.xml").exists()
    (tmp_path / "coverage.xml").write_text("theirs")
    publish.write(with_coverage, tmp_path)
    assert (tmp_path / "coverage.xml").read_text() == "theirs"
    assert (tmp_path / "torchmatrix-coverage.xml").exists()
