"""Other people's JUnit, and our own."""

import json
from xml.etree import ElementTree

import junitparser
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.command import SHARED
from torchmatrix._results.junit import reader as junit_reader
from torchmatrix._results.junit import writer as junit_writer
from torchmatrix._results.model import OUTCOMES, Column, Result

SAMPLES = {
    "pytest-xunit1": {"failed": 1, "skipped": 1, "passed": 3},
    "pytest-xunit2-xfail": {"failed": 2, "xfailed": 1, "skipped": 1, "passed": 6},
    "pytest-xfail-xpass-ids": {"failed": 2, "xfailed": 2, "skipped": 1, "passed": 7},
    "pytest-teardown-errors": {"error": 4, "passed": 1},
    "pytest-collection-error": {"error": 1, "skipped": 1, "passed": 1},
    "pytest-reruns": {"failed": 1, "flaky": 1, "passed": 1},
    "pytest-interrupted": {"missing": 1, "passed": 1},
    "pytest-subtests": {"failed": 2, "error": 2, "xfailed": 1, "passed": 1},
    "unittest-xml-reporting": {"failed": 1, "error": 1, "xfailed": 1, "skipped": 1, "passed": 4},
    "gtest": {"failed": 2, "skipped": 1, "passed": 1},
    "ctest": {"failed": 2, "error": 1, "skipped": 2, "passed": 1},
    "surefire-flaky": {"flaky": 1},
    "surefire-rerun": {"failed": 1},
    "surefire-thousands-time": {"failed": 1},
    "duplicates-pass-fail-error": {"error": 1},
    "several-results-in-one-case": {"failed": 1, "error": 1, "skipped": 1, "passed": 1},
    "nested-suites": {"passed": 5},
    "bare-testsuite-root": {"failed": 1, "skipped": 1, "passed": 1},
    "no-attributes": {"error": 1},
    "suite-level-error": {"error": 1},
    "utf8-bom": {"passed": 2},
    "non-ascii": {"failed": 2, "error": 2, "skipped": 2, "passed": 1},
    "utf16le-cyrillic": {"passed": 1},
    "empty-but-claims-tests": {},
    "empty-testsuites": {},
    "truncated": None,
}
INCOMPLETE = {"pytest-interrupted", "empty-but-claims-tests", "empty-testsuites", "truncated"}
CLEAN = """<?xml version="1.0" encoding="UTF-8"?>
<testsuites><testsuite name="pytest" tests="99">
<testcase classname="tests.test_a.TestB" name="test_größe" time="1,234.5"/>
<testcase classname="tests.test_a" name="test_c[1]"><failure message="ValueError: no">trace</failure></testcase>
</testsuite></testsuites>
"""
READING = {"tests/test_a.py::TestB::test_größe": "passed", "tests/test_a.py::test_c[1]": "failed"}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("junit") / "file.xml"

    def read(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return junit_reader.read(path, "x")

    return read


def outcomes(column):
    return {test: result.outcome for test, result in column.results.items()}


@pytest.mark.skipif(not SHARED.exists(), reason="the public samples are not beside this checkout")
@pytest.mark.parametrize("name", SAMPLES)
def test_public_samples(name):
    assert set(json.loads((SHARED / "junit/expected.json").read_text())) == {f"{key}.xml" for key in SAMPLES}
    column = junit_reader.read(SHARED / "junit" / f"{name}.xml", name)
    assert SAMPLES[name] in (None, column.counts)
    assert (column.status == "incomplete") == (name in INCOMPLETE)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-be"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("UTF-8", "UTF-16").encode(),
        CLEAN.replace("UTF-8", "ISO-8859-1").encode("latin-1"),
        CLEAN.replace("\n", "\r\n\r\n").encode(),
        f"\n$ cat <junit.xml> & more\n<!-- <testsuite> -->{CLEAN}a < b && done\n".encode(),
        CLEAN.replace("testcase", "TestCase").replace("failure", "FAILURE").replace(" name=", " Name=").encode(),
        CLEAN.replace("<testsuites>", '<testsuites xmlns="urn:x">').encode(),
        CLEAN.replace("trace", "\x1b[31mtrace&#27;&#x0;").encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(read, saved):
    column = read(saved)
    assert (outcomes(column), column.problems) == (READING, [])
    assert column.results["tests/test_a.py::TestB::test_größe"].duration == 1234.5


def test_files_that_were_joined_are_read_whole(read):
    assert len(read(CLEAN + CLEAN.replace("test_a", "test_z")).results) == 4


@given(st.integers(0, CLEAN.rindex(">")))
def test_no_truncation_reads_as_whole(read, length):
    column = read(CLEAN[:length])
    assert column.status == "incomplete"
    assert outcomes(column).items() <= READING.items()


@given(st.integers(0, len(CLEAN)), st.binary(min_size=1, max_size=8))
def test_damage_never_turns_a_failure_green(read, place, noise):
    assert read(CLEAN.encode()[:place] + b"<" + noise + CLEAN.encode()[place:]).status != "passed"


@pytest.mark.parametrize("declaration", ['<!ENTITY e "boom">', '<!ENTITY e SYSTEM "file://{secret}">', ""])
def test_entities_are_never_expanded(read, tmp_path, declaration):
    (tmp_path / "secret").write_text("boom")
    doctype = f"<!DOCTYPE x [{declaration.format(secret=tmp_path / 'secret')}]>"
    column = read(f'{doctype}<testsuite><testcase name="a"><failure>&e;</failure></testcase></testsuite>')
    assert "entities" in column.problems[0]
    assert "boom" not in repr(column)


def test_deep_nesting_is_refused(read):
    assert "nested more than 200" in read("<testsuite>" * 100_000).problems[0]


def test_a_pass_clears_a_failure_only_as_a_retry_in_the_same_suite(read):
    failing, passing = '<testcase classname="c" name="t"><failure/></testcase>', '<testcase classname="c" name="t"/>'
    assert outcomes(read(f"<testsuite>{failing}{passing}</testsuite>")) == {"c::t": "flaky"}
    assert outcomes(read(f"<testsuite>{passing}{failing}</testsuite>")) == {"c::t": "failed"}
    assert outcomes(read(f"<testsuite>{failing}</testsuite><testsuite>{passing}</testsuite>")) == {"c::t": "failed"}


@given(st.lists(st.tuples(st.sampled_from(OUTCOMES), st.text(st.characters(codec=None))), min_size=1, max_size=8))
def test_what_is_written_reads_back(tmp_path_factory, results):
    path = tmp_path_factory.getbasetemp() / "written.xml"
    cells = {
        f"tests/test_a.py::TestB::test_c[{n}::<&>]": Result(outcome, 0.5, text, text, text)
        for n, (outcome, text) in enumerate(results)
    }
    column = Column("cuda", cells)
    junit_writer.write([column], path, merged=False)
    expected = {test: "passed" if found in ("flaky", "xpassed") else found for test, found in outcomes(column).items()}
    assert outcomes(junit_reader.read(path, "x")).items() >= expected.items()
    (suite,) = junitparser.JUnitXml.fromfile(str(path))
    stated = (suite.tests, suite.failures, suite.errors, suite.skipped)
    suite.update_statistics()
    assert stated == (suite.tests, suite.failures, suite.errors, suite.skipped)


def test_report_merges_files_of_one_name_and_survives_a_broken_one(desk):
    desk.write("cuda/junit.xml", CLEAN)
    desk.write("xpu/junit.xml", CLEAN.replace('<failure message="ValueError: no">trace</failure>', ""))
    desk.write("cut.xml", CLEAN[:170])
    finished = desk("report", "cuda/junit.xml", "xpu/junit.xml", "rocm=cut.xml")
    assert {name: column["status"] for name, column in finished.columns.items()} == {
        "cuda": "failed",
        "xpu": "passed",
        "rocm": "incomplete",
    }
    assert "truncated" in finished.columns["rocm"]["reason"]
    assert (finished.status, finished.report["tests"][0]["verdict"]["text"]) == (1, "vendor: only cuda")
    cases = list(ElementTree.parse(finished.out / "junit.xml").iter("testcase"))
    assert ("cuda.tests.test_a", "test_c[1] [cuda]") in {(case.get("classname"), case.get("name")) for case in cases}
