"""Our own JUnit files."""

import junitparser
from hypothesis import given
from hypothesis import strategies as st

from support.columns import column, outcomes, target_column
from torchmatrix._protocol.attempts import Result
from torchmatrix._protocol.outcome import GREEN, Outcome
from torchmatrix._results.junit import reader, writer
from torchmatrix._results.model import Column


def totals(element):
    return element.tests, element.failures, element.errors, element.skipped, element.time


@given(st.lists(st.tuples(st.sampled_from(Outcome), st.text(st.characters(codec=None))), min_size=1, max_size=8))
def test_what_is_written_reads_back(tmp_path_factory, results):
    path = tmp_path_factory.getbasetemp() / "written.xml"
    cells = {}
    expected = {}
    for number, (outcome, text) in enumerate(results):
        test = f"tests/test_a.py::TestB::test_c[{number}::<&>]"
        cells[test] = Result(outcome, 0.5, text, text, text)
        expected[test] = outcome
        if outcome in GREEN:
            expected[test] = Outcome.PASSED
    writer.write([column("cuda", cells)], path, merged=False)

    read_back = reader.read(path, "x")
    assert outcomes(read_back).items() >= expected.items()
    assert read_back.facts == {"vendor": "cuda", "torch": "2.15.0", "arch": "cuda-arch"}
    root = junitparser.JUnitXml.fromfile(str(path))
    (suite,) = root
    stated = totals(root), totals(suite)
    root.update_statistics()
    assert stated == (totals(root), totals(suite))


def test_a_test_that_is_named_like_its_file_keeps_its_id(tmp_path):
    writer.write([column("cuda", {"test_a.py::test_a": "passed"})], tmp_path / "a.xml", merged=False)
    assert list(reader.read(tmp_path / "a.xml", "x").results) == ["test_a.py::test_a"]


def test_a_column_without_results_does_not_look_green(tmp_path):
    columns = [
        Column("cuda", problems=["it broke"]),
        Column("rocm", problems=["no GPU"], not_run=True),
        Column("xpu", problems=["no GPU"], not_run=True, required=False),
    ]
    writer.write(columns, tmp_path / "junit.xml", merged=True)
    assert outcomes(reader.read(tmp_path / "junit.xml", "x")) == {
        "cuda.py::(column incomplete) [cuda]": "error",
        "rocm.py::(column not-run) [rocm]": "error",
        "xpu.py::(column not-run) [xpu]": "skipped",
    }


def test_a_target_is_skipped_to_other_tools_and_fits_to_us(tmp_path):
    path = tmp_path / "junit.xml"
    writer.write([target_column("cpu+gfx942", {"a.py::test_a": "fits"})], path, merged=False)
    ((case,),) = junitparser.JUnitXml.fromfile(str(path))
    assert case.is_skipped
    assert "Values were not checked" in case.result[0].message
    read_back = reader.read(path, "x")
    assert (read_back.status, read_back.target.arch, read_back.target.vendor) == ("fits", "gfx942", "rocm")
