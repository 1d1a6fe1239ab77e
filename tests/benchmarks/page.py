"""How long the page takes to open and to answer a key, with 24 columns by 100,000 tests."""

import itertools
import random
import time

from playwright.sync_api import sync_playwright

from support.browser import chromium
from torchmatrix._protocol.attempts import Result
from torchmatrix._protocol.outcome import Outcome
from torchmatrix._report import html
from torchmatrix._results.analysis import matrix
from torchmatrix._results.model import Column

TESTS = 100_000
VENDORS = ("cpu", "cuda", "rocm", "xpu")
# Times each key from its first handler to the end of the frame that shows its effect.
TIMER = """() => {
    window.times = [];
    addEventListener("keydown", () => {
        const start = performance.now();
        requestAnimationFrame(() => setTimeout(() => times.push(performance.now() - start)));
    }, true);
}"""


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


def key_times(page, keys):
    page.evaluate("times = []")
    for key in keys:
        page.keyboard.press(key)
        page.wait_for_timeout(300)
    times = sorted(page.evaluate("times"))
    return f"median {times[len(times) // 2]:.0f} ms, slowest {times[-1]:.0f} ms"


def measure(folder, _options):
    path = folder / "report.html"
    path.write_text(html.render(matrix.build(make_columns(TESTS)), folder), encoding="utf-8")
    yield f"{TESTS:,} tests by 24: the page has {path.stat().st_size / 1e6:.1f} MB"
    yield from measure_in_browser(path)


def measure_in_browser(path):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium()).new_page()
        start = time.monotonic()
        page.goto(f"{path.as_uri()}#view=tests")
        page.wait_for_selector("#lines .line", timeout=120_000)
        yield f"it opens in {time.monotonic() - start:.1f} s"
        page.evaluate(TIMER)
        page.focus("#search")
        yield f"a key in the search: {key_times(page, [*'test_op12', *['Backspace'] * 9])}"
        page.click("#unfold")
        page.focus("#grid")
        yield f"a key in the grid: {key_times(page, ['ArrowDown', 'ArrowRight', 'PageDown', 'End', 'Home'] * 3)}"
