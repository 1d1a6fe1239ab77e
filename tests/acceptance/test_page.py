"""The page in a real browser."""

import re
import shlex

import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import expect, sync_playwright

from support.browser import chromium
from support.columns import NASTY, column, example_columns, failed, passing
from support.findings import columns_with_findings, launch, target_column
from torchmatrix._protocol.attempts import SESSION_ROW, Result
from torchmatrix._protocol.kernels import Kernel
from torchmatrix._protocol.outcome import Outcome
from torchmatrix._report import html, publish
from torchmatrix._results.analysis import matrix
from torchmatrix._results.junit import writer
from torchmatrix._results.model import MISSING, Column
from torchmatrix._results.storage import baselines, load

pytestmark = pytest.mark.xdist_group("browser")

DESKTOP = {"width": 1280, "height": 800}
PHONE = {"width": 390, "height": 800}
TEST_NAMES = "#lines .line:not([aria-expanded]) .name"
IS_UNCOVERED = """node => {
    const box = node.getBoundingClientRect();
    const x = box.left + box.width / 2;
    return [box.top + 2, box.bottom - 2].every(y => node.contains(document.elementFromPoint(x, y)));
}"""


@pytest.fixture(scope="module")
def shared_page():
    if chromium() is None:
        pytest.skip("no Chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium())
        yield browser.new_context(offline=True, permissions=["clipboard-read", "clipboard-write"]).new_page()


@pytest.fixture
def open_page(shared_page, tmp_path):
    page, surprises = shared_page, []

    def surprise(event):
        surprises.append(event)

    def check_request(request):
        if not request.url.startswith(("file:", "blob:", "data:")):
            surprises.append(request)

    listeners = {"dialog": surprise, "pageerror": surprise, "console": surprise, "request": check_request}
    for event, listener in listeners.items():
        page.on(event, listener)

    def open_page(columns, baseline=None, address="", size=DESKTOP):
        publish.write(matrix.build(columns, baseline), tmp_path)
        page.set_viewport_size(size)
        page.goto(f"{(tmp_path / 'report.html').as_uri()}#{address}")
        expect(page.locator("#count")).not_to_be_empty(timeout=30_000)
        return page

    yield open_page
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    assert surprises == []


def shown_tests(page):
    return page.locator(TEST_NAMES).evaluate_all("nodes => nodes.map(node => node.title)")


def not_run(name):
    return Column(
        name, problems=["no GPU. Try `--on-missing check`."], facts={"vendor": name}, not_run=True, required=False
    )


def junit_file(folder, name, cells):
    path = folder / f"{name}.xml"
    writer.write([Column(name, column("cpu", cells).results)], path, merged=False)
    return path


def twelve_columns(cells):
    columns = []
    for vendor in ("cpu", "cuda", "rocm"):
        for release in ("2.11.0", "2.15.0"):
            for value in ("old", "new"):
                made = column(f"{vendor}@{release}", cells)
                made.id = made.invocation["stack"] = f"{vendor}@{release}+numpy@{value}"
                columns.append(made)
    return columns


class TestAddresses:
    def test_a_view_opens_again_from_its_address_and_back_retraces_it(self, open_page):
        page = open_page(example_columns())
        page.select_option("#show", "red")
        page.locator("#search").press_sequentially("stride")
        page.click("#lines .line:not([aria-expanded]) .chip.failed")
        other = page.context.new_page()
        other.goto(page.url)
        expect(other.locator("#detail-title")).to_have_text("t.py::test_bug[xpu]")
        assert (other.input_value("#search"), shown_tests(other)) == ("stride", ["t.py::test_bug[{device}]"])
        other.close()
        page.go_back()
        expect(page.locator("#detail")).to_be_hidden()
        expect(page.locator("#count")).to_have_text("1 of 7 tests")
        page.go_back()
        expect(page.locator("#count")).to_have_text("2 of 7 tests")
        assert (page.input_value("#search"), page.input_value("#show")) == ("", "red")
        page.goto("about:blank")
        page.go_back()
        expect(page.locator("#count")).to_have_text("2 of 7 tests")
        expect(page.locator("#show")).to_have_value("red")

    def test_an_address_from_another_report_says_what_is_not_there(self, open_page):
        page = open_page(example_columns(), address="view=gone&cause=99&where=x&pair=a&order=x&test=gone&column=cuda")
        expect(page.locator("#detail")).to_contain_text("This report has no such test.")
        expect(page.locator("#chosen")).to_have_text("Cause: not in this report")


class TestFirstScreen:
    def test_the_headline_names_the_columns_that_did_not_run(self, open_page):
        page = open_page([column("cpu", passing(["t"])), *map(not_run, ["cuda", "rocm", "xpu"])])
        expect(page.locator("h1")).to_have_text("Partial: 1 of 4 columns passed, 3 did not run")
        expect(page.locator(".hero.passed")).to_have_count(0)
        expect(page.locator(".vendor .why").first).to_have_text("no GPU. Try --on-missing check.")

    def test_the_headline_names_incomplete_columns_beside_failed_ones(self, open_page):
        killed = [Column(f"cuda-{number}", problems=["it was killed."]) for number in range(4)]
        page = open_page([column("cpu", {"t": "failed"}), *killed])
        expect(page.locator("h1")).to_have_text("Failed: 1 problem in 1 of 5 columns; 4 are incomplete")

    def test_problems_are_counted_apart_from_known_failures(self, open_page):
        cells = {f"t.py::test_{letter}": failed(f"{letter.upper()}Error: no") for letter in "abcdefghijklmno"}
        cells |= {note: Result(Outcome.XFAILED, note=note) for note in ("upstream", "a driver")}
        page = open_page([column("cuda", passing(cells)), column("rocm", cells)])
        expect(page.locator(".hero")).to_be_in_viewport(ratio=1)
        expect(page.locator("h1")).to_contain_text("15 problems")
        expect(page.locator(".hero p")).to_have_text("Problems: 15 on rocm. Not counted: 2 known failures.")
        expect(page.locator("#problems .more > summary")).to_have_text(["7 more problems", "2 known failures"])

    def test_a_vendor_names_its_cards_and_its_column_says_why_tests_were_skipped(self, open_page):
        cells = {name: Result(Outcome.SKIPPED, message="It launched no kernel.") for name in "ab"}
        cells |= {"c": Result(Outcome.SKIPPED, message="needs two GPUs"), "d": launch("gfx942", "norm", 1024)}
        made = target_column("gfx942", cells)
        made.started = "2026-03-01T12:30:00+01:00"
        page = open_page([made])
        expect(page.locator(".hero")).to_contain_text("2026-03-01 11:30 UTC")
        expect(page.locator(".vendor .environment")).to_have_text("torch 2.15.0 · as MI300X")
        expect(page.locator("#show optgroup option")).to_have_text(["skip", "fits"])
        page.locator(".vendor").get_by_text("cpu+gfx942").click()
        expect(page.locator("#detail .skips dd")).to_have_text(["It launched no kernel.", "needs two GPUs"])
        page.get_by_role("link", name="2 tests").click()
        expect(page.locator(TEST_NAMES)).to_have_text(["a", "b"])

    def test_many_columns_of_no_vendor_leave_room_for_the_problems(self, open_page):
        page = open_page([Column(f"nightly-job-{number}", {"t": failed("KeyError")}) for number in range(24)])
        expect(page.locator(".vendor li")).to_have_count(24)
        expect(page.locator(".cause")).to_be_in_viewport(ratio=1)

    def test_a_column_that_cannot_start_shows_its_error_and_leads_to_its_log(self, open_page, tmp_path):
        frames = "".join(f"lib/step_{number}.py:3: in load\n    load()\n" for number in range(30))
        output = f"ImportError while loading conftest 'conftest.py'.\n{frames}E   ImportError: no flash_attn"
        log = tmp_path / "columns/cuda@2.11.0/run.log"
        log.parent.mkdir(parents=True)
        log.write_text("x\n" * 50_000 + "the last line")
        page = open_page([Column("cuda", problems=[f"pytest cannot start:\n{output}"], logs=[log])])
        expect(page.locator(".unfinished p")).to_have_text("pytest cannot start: ImportError: no flash_attn")
        expect(page.locator(".unfinished p")).to_be_in_viewport(ratio=1)
        page.get_by_role("link", name="Details").click()
        expect(page.locator("#detail pre").last).to_contain_text("the last line")
        assert page.locator("#detail a.log").evaluate("link => link.href") == log.as_uri()

    def test_advice_shows_its_code_without_backticks(self, open_page):
        page = open_page(
            [column("cpu", {"t": failed("ModuleNotFoundError: No module named 'x'")})], address="test=t&column=cpu"
        )
        expect(page.locator(".advice code")).to_have_text(["deps", "extras"])
        expect(page.locator("#detail")).to_contain_text("Add the package to deps, or its extra to extras.")

    def test_the_theme_follows_the_system_until_it_is_chosen_and_then_stays(self, open_page):
        page = open_page(example_columns())
        page.emulate_media(color_scheme="dark")
        expect(page.locator("body")).to_have_css("background-color", "rgb(15, 18, 23)")
        page.click("#theme")
        page.reload()
        expect(page.locator("body")).to_have_css("background-color", "rgb(245, 246, 248)")


class TestFilters:
    def test_red_on_one_vendor_and_nowhere_else(self, open_page):
        own = dict(zip("abcdef", ["failed", "error", "crashed", "timeout", "failed", "failed"], strict=True))
        shared = {"both": "failed", "cuda only": "passed", "fine": "passed"}
        cuda = column("cuda", passing(own) | shared | {"cuda only": "failed"})
        old_rocm = column("rocm@2.11.0", own | shared | {"f": "passed"})
        page = open_page([cuda, old_rocm, column("rocm", own | shared | {"g": "failed"})])
        page.select_option("#show", label="Red here and nowhere else")
        expect(page.locator("#count")).to_have_text("8 of 10 tests")
        page.select_option("#where", "group:rocm")
        assert sorted(shown_tests(page)) == list("abcdefg")
        page.select_option("#where", "column:rocm")
        assert sorted(shown_tests(page)) == ["f", "g"]
        page.click("#clear")
        page.fill("#search", "vendor: only cuda")
        assert shown_tests(page) == ["cuda only"]

    def test_by_an_axis_value_and_by_an_outcome_in_the_words_of_the_cells(self, open_page):
        columns = twelve_columns(passing(["a", "b", "c"]))
        columns[0].results["a"] = columns[1].results["b"] = failed("no")
        columns[2].results["c"] = Result(Outcome.XFAILED)
        page = open_page(columns, address="show=red")
        page.select_option("#where", label="numpy new")
        assert shown_tests(page) == ["b"]
        page.select_option("#where", "")
        page.select_option("#show", label="known")
        assert shown_tests(page) == ["c"]
        expect(page.locator("#show")).not_to_contain_text("xfailed")

    def test_a_cause_filter_names_its_cause(self, open_page):
        page = open_page(example_columns())
        page.get_by_role("link", name="ValueError: lost a stride").click()
        expect(page.locator("#chosen")).to_have_text("Cause: ValueError: lost a stride")
        assert shown_tests(page) == ["t.py::test_bug[{device}]"]

    def test_a_pasted_id_is_found_although_its_row_names_no_device(self, open_page):
        page = open_page(example_columns())
        page.keyboard.press("/")
        page.keyboard.insert_text("t.py::test_fine[xpu-3]")
        assert shown_tests(page) == ["t.py::test_fine[{device}-3]"]


class TestComparing:
    def test_any_pair_compares_and_a_column_that_did_not_run_differs_from_nothing(self, open_page):
        columns = twelve_columns(passing(["a", "b"]))
        for made in columns:
            made.packages = {f"package{number}": "1" for number in range(40)}
        columns[7].packages |= {f"package{number}": "2" for number in range(20)}
        columns[7].results["a"] = failed("no")
        columns[3].invocation["env"], columns[7].invocation["env"] = {}, {"FAST": "1"}
        page = open_page([*columns, not_run("xpu")], address="view=compare")
        page.select_option("#first", columns[3].id)
        page.select_option("#second", columns[7].id)
        page.reload()
        titles = [
            "Outcomes: 1 of 2 differ",
            "Facts: 2 of 3 differ",
            "Packages: 20 of 40 differ",
            "Variables: 1 of 1 differ",
        ]
        expect(page.locator("#comparison h2")).to_contain_text(titles)
        expect(page.locator("#compare summary").last).to_have_text("All columns: 40 packages, of which 20 differ")
        page.select_option("#second", "xpu")
        expect(page.locator("#comparison")).to_have_text("xpu did not run, so it differs from nothing")
        page.go_back()
        page.get_by_role("link", name="1 test", exact=True).click()
        expect(page.locator(TEST_NAMES)).to_have_text(["✕a"])


class TestBaselines:
    def test_a_killed_run_says_what_could_not_be_compared(self, open_page):
        tests = [f"t{number}" for number in range(13)]
        killed = column("cuda", dict.fromkeys(tests, MISSING) | passing(tests[:2]))
        page = open_page([killed], [column("cuda", passing(tests))])
        expect(page.locator("#baseline summary")).to_have_text("11 could not be compared")
        expect(page.locator("#baseline")).not_to_contain_text("no change")

    def test_each_column_meets_its_own_labelled_file(self, open_page, tmp_path):
        before = {"cuda": "passed", "rocm": "passed", "xpu": "failed"}
        arguments = []
        for name, outcome in before.items():
            arguments.append(f"{name}={junit_file(tmp_path, name[0], {'t.py::t': outcome})}")
        page = open_page([column(name, {"t.py::t": "passed"}) for name in before], baselines.load(arguments))
        expect(page.locator("#baseline .entry")).to_have_text(["xpu: 1 fixed", "cuda: no change", "rocm: no change"])

    def test_one_vendors_baseline_is_not_used_for_another(self, open_page):
        page = open_page(
            [column(name, {"t": "passed"}) for name in ("cuda", "rocm")], [column("cuda", {"t": "failed"})]
        )
        expect(page.locator("#baseline .entry")).to_contain_text(["cuda: 1 fixed", "rocm was not compared"])

    @pytest.mark.parametrize("name", ["", "junit.xml"])
    def test_an_earlier_merged_report_is_a_baseline(self, open_page, tmp_path, name):
        def columns(outcome):
            return [column(vendor, {f"tests/t.py::T::test_a[{vendor}]": outcome}) for vendor in ("cuda", "xpu@2.11.0")]

        (tmp_path / "earlier").mkdir()
        publish.write(matrix.build(columns("failed")), tmp_path / "earlier")
        page = open_page(columns("passed"), baselines.load([str(tmp_path / "earlier" / name)]))
        expect(page.locator("#baseline .entry")).to_have_text(["cuda: 1 fixed", "xpu@2.11.0: 1 fixed"])

    def test_every_new_failure_can_be_reached(self, open_page):
        tests = [f"t.py::test_a[{number}]" for number in range(450)]
        old = {"t.py::test_old": failed("KeyError")}
        page = open_page([column("cuda", dict.fromkeys(tests, "failed") | old)], [column("cuda", passing(tests) | old)])
        expect(page.locator(".hero p")).to_have_text("Since the baseline: 1 new problem.")
        page.get_by_role("link", name="All new failures").click()
        expect(page.locator("#count")).to_have_text("450 of 451 tests")
        page.go_back()
        page.get_by_role("link", name="450 new failures").click()
        expect(page.locator("#count")).to_have_text("450 of 451 tests")
        page.press("#grid", "End")
        page.keyboard.press("Enter")
        expect(page.locator("#detail-title")).to_have_text(tests[-1])


class TestGrid:
    LONG_NAMES = [
        f"tests/test_ops.py::test_{number}_of_a_long_name_that_goes_on[{'float32-' * 12}]" for number in range(300)
    ]

    @pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])
    def test_names_headings_and_verdicts_stay_in_view(self, open_page, size):
        columns = twelve_columns(passing(self.LONG_NAMES))
        for made in columns[8:]:
            made.results = dict.fromkeys(self.LONG_NAMES, failed("no"))
        page = open_page(columns, address="view=tests", size=size)
        line = page.locator("#lines [aria-rowindex='5']")
        assert line.bounding_box()["height"] <= 40
        assert line.locator(".red-sign").evaluate(IS_UNCOVERED)
        assert line.get_by_text("vendor: only rocm").evaluate(IS_UNCOVERED)
        page.locator("#grid").evaluate("grid => grid.scrollTo(9999, 99999)")
        assert page.locator("#lines [aria-rowindex='299'] .name").evaluate(IS_UNCOVERED)
        assert page.locator("#headings").get_by_text("rocm").evaluate(IS_UNCOVERED)
        assert page.evaluate("document.documentElement.scrollWidth") == size["width"]

    def test_the_cursor_stays_in_view_and_reaches_the_end(self, open_page):
        page = open_page(twelve_columns(passing(self.LONG_NAMES)), size=PHONE)
        page.focus("#grid")
        moves = [
            (["ArrowDown"] * 60, 61),
            (["ArrowUp"] * 20, 41),
            (["End"], 301),
            (["ArrowRight"] * 12, 301),
            (["Home"], 1),
        ]
        for keys, line in moves:
            for key in keys:
                page.keyboard.press(key)
            assert page.locator(f"[aria-rowindex='{line}'] #cursor").evaluate(IS_UNCOVERED), keys

    def test_tests_fold_by_file_and_function(self, open_page):
        cells = passing(f"{file}.py::test_x[{number}]" for file in "ab" for number in range(30))
        page = open_page([column("cpu", cells | {"b.py::test_x[7]": "failed"})], address="view=tests")
        expect(page.locator("#lines .line")).to_have_text(["✕b.py301 red", "✕test_x301 red", "a.py30✓"])
        page.get_by_title("b.py::test_x", exact=True).click()
        page.reload()
        expect(page.locator(TEST_NAMES).first).to_have_attribute("title", "b.py::test_x[7]")
        page.click("#fold")
        expect(page.locator("#lines .line")).to_have_count(2)

    def test_a_large_report_draws_only_what_is_in_view(self, open_page, monkeypatch):
        """How long a key takes is measured by `nox -s bench -- page`."""
        monkeypatch.setattr(html, "_PLAIN_DATA_LIMIT", 100_000)
        page = open_page(example_columns(5_000), address="view=tests&fold=none")
        expect(page.locator("#data")).to_have_attribute("type", "application/gzip")
        page.locator("#search").press_sequentially("fine")
        expect(page.locator("#count")).to_have_text("5,000 of 5,002 tests")
        page.press("#grid", "End")
        assert shown_tests(page)[-1] == "t.py::test_fine[{device}-4999]"
        assert page.locator("#lines .line").count() < 50
        page.select_option("#order", "slow")
        assert shown_tests(page)[0] == "t.py::test_fine[{device}-4999]"

    def test_a_column_that_did_not_run_does_not_look_like_an_uncollected_test(self, open_page):
        page = open_page([column("cpu", passing("ab")), column("cuda", passing("b")), not_run("xpu")])
        expect(page.locator("#lines .line").first.locator(".cell")).to_have_text(["pass", "·", "not run"])


class TestCells:
    def test_a_cell_opens_by_keyboard_with_its_own_id_and_commands(self, open_page):
        page = open_page(example_columns())
        page.focus("#unfold")
        for key in ("Tab", "ArrowDown", "ArrowRight", "ArrowRight", "Enter"):
            page.keyboard.press(key)
        detail = page.locator("#detail")
        expect(detail).to_contain_text("torchmatrix run xpu --out results/rerun --only='t.py::test_bug[xpu]'")
        expect(detail).to_contain_text("torchmatrix debug xpu 't.py::test_bug[xpu]'")
        expect(detail).to_contain_text("torchmatrix run xpu@2.15.0")
        expect(detail).to_contain_text("the traceback")
        page.keyboard.press("Escape")
        expect(detail).to_be_hidden()
        expect(page.locator("#grid")).to_be_focused()

    def test_a_junit_cell_says_why_it_has_no_command_of_ours(self, open_page, tmp_path):
        path = junit_file(tmp_path, "theirs", {"t.py::test_a[1]": failed("no")})
        page = open_page(load.load([str(path)]))
        page.click(TEST_NAMES)
        expect(page.locator("#detail")).to_contain_text("came from a JUnit file, which does not say how its tests were")
        expect(page.locator("#detail pre").last).to_have_text("pytest 't.py::test_a[1]'")

    def test_a_cell_shows_its_note_and_a_row_without_a_test_reruns_them_all(self, open_page):
        cells = {
            "green": Result(Outcome.PASSED, note="It ran alone."),
            SESSION_ROW: Result(Outcome.XFAILED, note="An upstream bug."),
        }
        page = open_page([column("cuda", cells)])
        page.click("#lines .passed")
        expect(page.locator("#detail")).to_contain_text("It ran alone.")
        page.click("#close")
        page.click("#lines .xfailed")
        expect(page.locator("#detail")).to_contain_text("Known failure: An upstream bug.")
        expect(page.locator("#detail pre").last).to_have_text("torchmatrix run cuda --out results/rerun")

    def test_other_peoples_text_stays_text_in_the_page_its_commands_and_its_bug_report(self, open_page):
        page = open_page(example_columns())
        page.click("#lines .error")
        expect(page.locator("#detail pre:visible").first).to_contain_text("</script><img src=x")
        expect(page.locator("img, a[href^=javascript]")).to_have_count(0)
        command = page.locator(".block", has_text="Debug it").locator("pre").text_content()
        assert shlex.split(command) == ["torchmatrix", "debug", "cuda", NASTY]
        rendered = MarkdownIt("commonmark").render(page.locator("#bug-report").text_content())
        assert not re.search("<img|</script|<a |<strong>|<h1>", rendered)

    def test_a_suspect_leads_to_its_script_and_a_bug_report(self, open_page):
        page = open_page(columns_with_findings(), address="view=audit")
        expect(page.locator("#audit")).to_contain_text("Green all the same: 1 test on cuda.")
        expect(page.locator("#audit")).to_contain_text("Peak device memory: 256 MiB on cpu, 1,024 MiB on cuda.")
        page.locator("#audit").get_by_text("t.py::test_sum").click()
        expect(page.locator("#detail")).to_contain_text("0.5 eps on cpu")
        page.get_by_role("button", name="Copy bug report").click()
        expect(page.get_by_role("button", name="Copied")).to_be_visible()
        copied = page.evaluate("navigator.clipboard.readText()")
        wanted = ["`aten.index_add`, 120 eps", "import torch  # shows it", "--only=t.py::test_sum", "torch: 2.15.0"]
        assert [text for text in wanted if text not in copied] == []

    def test_the_kernel_table_leads_to_the_test_that_launched_a_kernel(self, open_page):
        page = open_page(columns_with_findings(), address="view=kernels")
        cells = ["fits 96 of 227 KiB", "FAIL 96 of 64 KiB", "fits 62 of 227 KiB", "near miss 62 of 64 KiB"]
        expect(page.locator(".kernels td span")).to_have_text(cells)
        page.click(".kernels .fails a")
        expect(page.locator("#detail")).to_contain_text("it needs 98304 bytes of shared memory, and gfx942 has 65536")
        expect(page.locator("#detail")).to_contain_text("Not checked: values, vendor libraries, C++ extensions.")

    def test_a_kernel_that_fails_for_another_reason_than_memory_says_so_also_on_a_phone(self, open_page):
        kernel = Kernel("softmax", "ops.py:7", shared_bytes=128, registers=31, problem="it needs 2048 threads")
        red = target_column("gfx942", {"t": Result(Outcome.FAILED, message=kernel.problem, kernels=(kernel,))})
        fitting = target_column("sm_90", {"t": launch("sm_90", "softmax", 128)})
        page = open_page([red, fitting], address="view=kernels", size=PHONE)
        expect(page.locator(".kernels .fails")).to_have_text("FAIL it needs 2048 threads")
        assert page.locator(".kernels .red-sign").evaluate(IS_UNCOVERED)
