"""`torchmatrix report` on other people's JUnit files."""

from xml.etree import ElementTree

CLEAN = """<?xml version="1.0" encoding="UTF-8"?>
<testsuites><testsuite name="pytest" tests="99">
<testcase classname="tests.test_a.TestB" name="test_größe" time="1,234.5"/>
<testcase classname="tests.test_a" name="test_c[1]"><failure message="ValueError: no">trace</failure></testcase>
</testsuite></testsuites>
"""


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
