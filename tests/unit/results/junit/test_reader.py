"""Other people's JUnit files."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.columns import outcomes
from support.command import SHARED
from torchmatrix._results.junit import reader as junit_reader
from torchmatrix._results.model import exit_status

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
        if isinstance(content, str):
            content = content.encode()
        path.write_bytes(content)
        return junit_reader.read(path, "x")

    return read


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
        CLEAN.replace("UTF-8", "windows-1252").encode("cp1252"),
        CLEAN.replace("UTF-8", "ISO-8859-1").encode("utf-8-sig"),
        CLEAN.replace("UTF-8", "ISO-8859-1").encode("utf-16"),
        f"the log\n{CLEAN}".replace("UTF-8", "ISO-8859-1").encode("latin-1"),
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


def test_a_multibyte_encoding_is_read_as_declared(read):
    text = '<?xml version="1.0" encoding="Shift_JIS"?><testsuite><testcase name="試験"/></testsuite>'
    assert outcomes(read(text.encode("shift_jis"))) == {"試験": "passed"}


def test_a_byte_that_does_not_fit_the_declaration_costs_one_character(read):
    column = read(CLEAN.encode("cp1252"))
    assert (column.counts, column.problems) == ({"failed": 1, "passed": 1}, [])
    assert "tests/test_a.py::TestB::test_gr\ufffd\ufffde" in column.results


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (" \n", "it is empty"),
        ("<html/>", "not JUnit XML"),
        ("<testsuite/>", "holds no test case"),
        ('<testsuite><testcase name="a"/><testcase/></testsuite>', "interrupted run"),
        (CLEAN.replace("UTF-8", "klingon"), "unknown encoding klingon"),
    ],
)
def test_a_file_without_whole_results_says_why(read, content, complaint):
    column = read(content)
    assert column.status == "incomplete"
    assert complaint in column.problems[0]


def case(children="", attributes=""):
    return f'<testcase classname="c" name="t" {attributes}>{children}</testcase>'


@pytest.mark.parametrize(
    ("text", "outcome", "message"),
    [
        (case('<failure type="KeyError" message="k"/>'), "failed", "KeyError: k"),
        (case('<skipped/><failure message="a"/><error message="b"/>'), "error", "b"),
        (case('<error type="timeout" message="slow"/>'), "timeout", "slow"),
        (case('<skipped type="pytest.xfail" message="known"/>'), "xfailed", "known"),
        (case('<skipped message="Unable to find executable"/>'), "error", "Unable to find executable"),
        (case(attributes='status="notrun"'), "skipped", "not run"),
        (case("<system-out>text</system-out>", 'status="fail"'), "failed", ""),
        (case('<flakyFailure message="once"/>'), "flaky", "once"),
        (case('<flakyFailure message="once"/><failure message="again"/>'), "failed", "again"),
        (case('<flakyFailure message="once"/>', 'status="failed"'), "failed", ""),
        ('<error message="no fixture"/>', "error", "no fixture"),
    ],
)
def test_each_tools_way_to_state_an_outcome(read, text, outcome, message):
    (result,) = read(f"<testsuite>{text}</testsuite>").results.values()
    assert (result.outcome, result.message) == (outcome, message)


def test_the_frame_is_the_innermost_one_without_its_install_folder(read):
    traceback = 'File "t.py", line 1, in test\n  File "/env/lib/python3.12/site-packages/torch/x.py", line 2, in f'
    column = read(f"<testsuite>{case(f'<failure>{traceback}</failure>')}</testsuite>")
    assert column.results["c::t"].frame == "torch/x.py:f"


@pytest.mark.parametrize("suite", ["", 'name="pytest" tests="1"', 'name="pytest" tests="2"'])
@pytest.mark.parametrize("red", ["<failure/>", "<error/>"])
def test_a_pass_with_the_same_name_does_not_clear_a_failure(read, suite, red):
    for cases in (case(red) + case(), case() + case(red), case(red) + case() + case()):
        assert exit_status([read(f"<testsuite {suite}>{cases}</testsuite>")]) == 1


@given(st.lists(st.sampled_from(["", "<failure/>", "<error/>", "<skipped/>", "<flakyFailure/>"]), min_size=1))
def test_the_order_of_cases_with_one_name_does_not_matter(read, children):
    cases = [case(child) for child in children]
    forwards = read(f"<testsuite>{''.join(cases)}</testsuite>")
    backwards = read(f"<testsuite>{''.join(reversed(cases))}</testsuite>")
    assert outcomes(forwards) == outcomes(backwards)
    assert (forwards.status == "failed") == ("<failure/>" in children or "<error/>" in children)


@pytest.mark.parametrize(
    ("suite", "outcome"),
    [
        ('name="pytest" tests="1"', "flaky"),
        ('name="pytest" tests="2"', "passed"),
        ('name="pytest"', "passed"),
        ('name="other" tests="1"', "passed"),
    ],
)
def test_a_repeated_pass_is_a_retry_only_where_pytest_did_not_count_it(read, suite, outcome):
    (result,) = read(f"<testsuite {suite}>{case()}{case()}</testsuite>").results.values()
    assert result.outcome == outcome


def test_a_failure_and_its_teardown_error_keep_both_tracebacks(read):
    cases = case('<failure message="a">in the test</failure>') + case('<error message="b">in teardown</error>')
    assert read(f"<testsuite>{cases}</testsuite>").results["c::t"].details == "in teardown\n\nin the test"
