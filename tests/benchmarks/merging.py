"""`torchmatrix report` against `junitparser merge` plus `junit2html --report-matrix`."""

import os
import random
import subprocess

TESTS = 180_000
COLUMNS = ("cpu", "cuda", "rocm", "xpu")


def write_junit(folder, count):
    """One case in 200 fails with a traceback, and one in 10 is skipped."""
    folder.mkdir()
    for column in COLUMNS:
        draw = random.Random(column)
        with (folder / f"{column}.xml").open("w") as file:
            file.write('<testsuites><testsuite name="pytest">')
            for n in range(count):
                roll, child = draw.random(), ""
                if roll < 0.005:
                    trace = "".join(f"ops/kernel_{draw.randrange(50)}.py:{line}: in call\n" for line in range(20))
                    child = f'<failure message="AssertionError: {n} elements differ in op{n % 40}">{trace}</failure>'
                elif roll < 0.105:
                    child = '<skipped type="pytest.skip" message="needs another dtype"/>'
                names = (
                    f'classname="tests.test_ops_{n // 2000}.TestCommon" name="test_op{n // 8}[{column}-dtype{n % 8}]"'
                )
                file.write(f'<testcase {names} time="{draw.expovariate(5):.3f}">{child}</testcase>')
            file.write("</testsuite></testsuites>")
    return [f"{column}.xml" for column in COLUMNS]


def cost(folder, *command, status=0):
    """CPU seconds and peak MiB. CPU time, unlike the clock, changes little on a busy machine."""
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, ending, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(ending)
    assert process.returncode == status, command
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def measure(folder, _options):
    for count in (TESTS // 10, TESTS):
        files = write_junit(here := folder / str(count), count)
        ours, memory = cost(here, "torchmatrix", "report", *files, status=1)
        page = (here / "results/report.html").stat().st_size / 1e6
        yield f"{count:,} tests by 4: torchmatrix {ours:.1f} s, {memory:.0f} MiB, page {page:.1f} MB"
    merge = cost(here, "junitparser", "merge", *files, "merged.xml")
    render = cost(here, "junit2html", *files, "--report-matrix", "matrix.html")
    theirs = merge[0] + render[0]
    yield f"junitparser {merge[0]:.1f} s, {merge[1]:.0f} MiB; junit2html {render[0]:.1f} s, {render[1]:.0f} MiB"
    yield f"torchmatrix takes {ours / theirs:.2f} of their time"
