"""The page in a real browser."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from support.columns import column, example_columns
from torchmatrix._protocol.attempts import SESSION_ROW, Result
from torchmatrix._protocol.outcome import Outcome
from torchmatrix._report import publish
from torchmatrix._results.analysis import matrix


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if program is None:
        pytest.skip("no Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def open_page(browser, tmp_path):
    page, surprises = browser.new_page(offline=True), []
    page.on("dialog", surprises.append)
    page.on("pageerror", surprises.append)
    page.on("console", surprises.append)
    page.on("request", lambda request: request.url.startswith(("file:", "blob:")) or surprises.append(request))

    def open_page(columns):
        publish.write(matrix.build(columns), tmp_path)
        page.goto((tmp_path / "report.html").as_uri())
        return page

    yield open_page
    assert surprises == []
    page.close()


@pytest.mark.xdist_group("browser")
class TestPage:
    def test_search_filters_and_causes(self, open_page):
        page = open_page(example_columns())
        rows = page.locator("#grid tbody th")
        expect(rows).to_have_count(7)
        expect(rows.first).to_have_text("t.py::test_bug[{device}]")
        page.keyboard.press("/")
        page.keyboard.type("STRIDE")
        expect(rows).to_have_count(1)
        page.fill("#search", "")
        page.select_option("#show", "notable")
        expect(rows).to_have_count(2)
        page.get_by_role("button", name="1 test on xpu").click()
        expect(rows).to_have_text(["t.py::test_bug[{device}]"])
        expect(page.locator("#environments .differs th", has_text="torch").first).to_contain_text("differs")

    def test_a_cell_opens_by_keyboard_with_its_own_id_and_command(self, open_page):
        page = open_page(example_columns())
        page.focus("#order")
        for key in ("Tab", "ArrowRight", "Enter"):
            page.keyboard.press(key)
        detail = page.locator("#detail")
        expect(detail).to_contain_text("torchmatrix run xpu --out results/rerun --only='t.py::test_bug[xpu]'")
        expect(detail).to_contain_text("the traceback")
        expect(detail).to_contain_text("torchmatrix run xpu@2.15.0")
        page.keyboard.press("Escape")
        expect(detail).to_be_hidden()

    def test_a_cell_shows_its_note_and_a_row_without_a_test_reruns_them_all(self, open_page):
        cells = {
            "green": Result(Outcome.PASSED, note="It ran alone."),
            SESSION_ROW: Result(Outcome.XFAILED, note="An upstream bug."),
        }
        page = open_page([column("cuda", cells)])
        page.click("td .passed")
        expect(page.locator("#detail p").last).to_have_text("It ran alone.")
        page.keyboard.press("Escape")
        page.click("td .xfailed")
        expect(page.locator("#detail p").last).to_have_text("Known failure: An upstream bug.")
        expect(page.locator("#detail pre")).to_have_text("torchmatrix run cuda --out results/rerun")

    def test_other_peoples_text_stays_text(self, open_page):
        page = open_page(example_columns())
        page.get_by_role("button", name="ERROR").click()
        expect(page.locator("#detail pre").first).to_contain_text("</script><img src=x")
        expect(page.locator("img, #detail a")).to_have_count(0)

    def test_dark_follows_the_system_and_the_button(self, open_page):
        page = open_page(example_columns())
        page.emulate_media(color_scheme="dark")
        expect(page.locator("body")).to_have_css("background-color", "rgb(20, 23, 28)")
        page.click("#theme")
        expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")

    @pytest.mark.slow
    def test_a_large_report_is_compressed_and_drawn_a_page_at_a_time(self, open_page):
        page = open_page(example_columns(25_000))
        expect(page.locator("#data")).to_have_attribute("type", "application/gzip")
        expect(page.locator("#count")).to_have_text("25,002 of 25,002 tests", timeout=60_000)
        page.click("#more")
        expect(page.locator("#grid tbody tr")).to_have_count(400)
        page.select_option("#order", "slow")
        expect(page.locator("#grid tbody th").first).to_have_text("t.py::test_fine[{device}-24999]")
