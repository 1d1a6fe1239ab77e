"""How long the page takes to open and to answer a key, with 24 columns by 100,000 tests."""

import functools
import itertools
import random
import statistics

from playwright.sync_api import sync_playwright

from support.browser import chromium
from torchmatrix._protocol.attempts import Result
from torchmatrix._protocol.outcome import Outcome
from torchmatrix._report import html
from torchmatrix._results.analysis import matrix
from torchmatrix._results.model import Column

TESTS = 100_000
VENDORS = ("cpu", "cuda", "rocm", "xpu")


def make_column(vendor, release, numpy, count):
    """Make a column in which one test in 10 is skipped, and one in 200 fails with a traceback."""
    name = f"{vendor}@{release}+numpy@{numpy}"
    for_all, for_vendor, for_column = random.Random(0), random.Random(vendor), random.Random(name)
    results = {}
    for number in range(count):
        test = f"tests/test_ops_{number // 2000}.py::TestCommon::test_op{number // 8}[{vendor}-dtype{number % 8}]"
        result = Result(Outcome.PASSED, for_column.expovariate(5))
        if for_all.random() < 0.1:
            result = Result(Outcome.SKIPPED, message="needs another dtype")
        if for_vendor.random() < 0.005:
            trace = "".join(f"ops/kernel_{number % 40}.py:{line}: in call\n" for line in range(20))
            result = Result(Outcome.FAILED, 0.1, f"RuntimeError: {number} elements differ in op{number % 40}", trace)
        results[test] = result
    return Column(name, results, facts={"vendor": vendor, "torch": release}, invocation={"stack": name})


def make_columns(count):
    combinations = itertools.product(VENDORS, ("2.11.0", "2.13.0", "2.15.0"), ("old", "new"))
    return [make_column(*combination, count) for combination in combinations]


class MainThread:
    """Reads the CPU time of the page's main thread: scripts, style, layout and paint. Other load does not add to it."""

    def __init__(self, page):
        self._page = page
        self._session = page.context.new_cdp_session(page)
        self._session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def milliseconds(self):
        self._page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done, 100)))")
        metrics = self._session.send("Performance.getMetrics")["metrics"]
        return next(1000 * metric["value"] for metric in metrics if metric["name"] == "ThreadTime")

    def time_each(self, action, arguments):
        times = []
        for argument in arguments:
            start = self.milliseconds()
            action(argument)
            times.append(self.milliseconds() - start)
        return f"median {statistics.median(times):.0f} ms, slowest {max(times):.0f} ms, of {len(times)}"


def measure(folder, _options):
    path = folder / "report.html"
    path.write_text(html.render(matrix.build(make_columns(TESTS)), folder), encoding="utf-8")
    yield f"{TESTS:,} tests by 24: the page has {path.stat().st_size / 1e6:.1f} MB"
    yield from measure_in_browser(path)


def measure_in_browser(path):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium()).new_page()
        thread = MainThread(page)
        page.goto(f"{path.as_uri()}#view=tests", timeout=120_000)
        page.wait_for_selector("#lines .line", timeout=120_000)
        yield f"opening: {thread.milliseconds():.0f} ms"
        press = page.keyboard.press
        for folding in ("as it opens", "unfolded"):
            page.focus("#search")
            for text in ("test_op12", "elements differ"):
                keys = [*text, *["Backspace"] * len(text)]
                yield f"{folding}, typing and deleting {text!r}: {thread.time_each(press, keys)}"
            page.focus("#grid")
            keys = ["ArrowDown", "ArrowRight", "PageDown", "End", "Home"] * 3
            yield f"{folding}, a key in the grid: {thread.time_each(press, keys)}"
            page.click("#unfold")
        choose = functools.partial(page.select_option, "#show")
        yield f"a filter: {thread.time_each(choose, ['red', 'only', 'skipped', 'passed', ''])}"
