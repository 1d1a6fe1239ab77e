import itertools
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.columns import column, target_column
from torchmatrix._results.analysis import matrix, verdicts
from torchmatrix._results.analysis.verdicts import Verdict
from torchmatrix._results.model import Column


def verdict_of(columns):
    (row,) = matrix.build(columns).rows
    return row.verdict


@pytest.mark.parametrize(
    ("red", "green", "text", "next_run"),
    [
        ("cuda rocm", "", "everywhere that it ran", ""),
        ("cuda", "", "only cuda ran it", ""),
        ("rocm", "cuda xpu", "vendor: only rocm", ""),
        ("cpu@2.11.0 cuda@2.11.0", "cpu cuda", "version: only torch 2.11.0", ""),
        ("cuda+sm_90", "cuda+sm_80 rocm", "architecture: only sm_90", ""),
        (
            "rocm@2.11.0",
            "cuda xpu",
            "vendor or version: rocm, or torch 2.11.0",
            "torchmatrix run rocm@2.15.0 --out results/rerun",
        ),
        (
            "cuda@2.11.0+sm_90",
            "cuda+sm_80",
            "architecture or version: sm_90, or torch 2.11.0",
            "torchmatrix run cuda@2.15.0 --out results/rerun  # on sm_90",
        ),
        ("cuda@2.11.0", "cuda rocm@2.11.0", "vendor and version: only cuda with torch 2.11.0", ""),
        (
            "cuda@2.11.0+sm_90",
            "cuda+sm_90 cuda@2.11.0+sm_80",
            "architecture and version: only sm_90 with torch 2.11.0",
            "",
        ),
        (
            "cuda",
            "cuda",
            "only cuda, beside a like column that passes: flaky, or due to its machine or packages",
            "torchmatrix run cuda --retries 3 --out results/rerun",
        ),
    ],
)
def test_a_verdict_claims_only_what_the_columns_support(red, green, text, next_run):
    columns = [column(name, {"t": "failed"}) for name in red.split()]
    columns += [column(name, {"t": "passed"}) for name in green.split()]
    stale = column("xpu@2.9.1", {"t": "passed"})
    stale.stale = True
    verdict = verdict_of([*columns, column("xpu", {"t": "skipped"}), stale])
    assert (verdict.text, verdict.next_run) == (text, next_run)


@pytest.mark.parametrize("outcome", ["failed", "error", "crashed", "timeout", "xfailed"])
def test_a_flaky_column_does_not_hide_a_failing_one(outcome):
    columns = [column("cuda", {"t": "flaky"}), column("rocm", {"t": outcome})]
    assert verdict_of(columns) == Verdict("vendor", "vendor: only rocm")


def test_a_row_is_flaky_where_it_fails_nowhere():
    assert verdict_of([column("cuda", {"t": "flaky"}), column("rocm", {"t": "passed"})]).kind == "flaky"


def test_a_label_stands_in_for_facts_and_gets_no_command():
    def junit(label, outcome):
        return Column(label, column("cpu", {"t": outcome}).results)

    verdict = verdict_of([junit("ci-rocm@2.11.0", "failed"), junit("ci-cuda@2.15.0", "passed")])
    assert verdict == Verdict("vendor or version", "vendor or version: rocm, or torch 2.11.0")
    assert verdict_of([junit("cpu+py@3.9", "failed"), junit("cpu+py@3.14", "passed")]).text == "only with py 3.9"


def with_axes(stack, outcome):
    made = column(stack.partition("+")[0], {"t": outcome})
    made.id = made.invocation["stack"] = stack
    return made


GRID = list(itertools.product(["cuda", "rocm"], ["old", "new"], ["on", "off"]))


def grid_column(cell, outcome):
    return with_axes("{}+numpy@{}+fast@{}".format(*cell), outcome)


@pytest.mark.parametrize(
    ("failing_with", "text"),
    [
        (["old"], "only with numpy old"),
        (["rocm on"], "only rocm with fast on"),
        (["old on"], "only with numpy old and fast on"),
        (["rocm old on"], "only rocm with numpy old and fast on"),
        (["old", "on"], "only with fast on or with numpy old"),
        (["old", "rocm on"], "only with numpy old or rocm with fast on"),
    ],
)
def test_a_verdict_names_the_axis_values(failing_with, text):
    columns = []
    for cell in GRID:
        fails = any(set(words.split()) <= set(cell) for words in failing_with)
        columns.append(grid_column(cell, "failed" if fails else "passed"))
    assert verdict_of(columns) == Verdict("axis", text)


@pytest.mark.parametrize(
    ("red", "green", "text", "stack"),
    [
        ("rocm+fast@on", "cuda+fast@off", "either only rocm, or only with fast on", "rocm+fast@off"),
        ("cpu@2.11.0+np@1", "cpu+np@2", "either only torch 2.11.0, or only with np 1", "cpu@2.15.0+np@1"),
        ("cpu+a@x+b@x", "cpu+a@y+b@y", "either only with a x, or only with b x", "cpu+a@y+b@x"),
    ],
)
def test_where_either_would_explain_it_the_command_tells_them_apart(red, green, text, stack):
    verdict = verdict_of([with_axes(red, "failed"), with_axes(green, "passed")])
    assert verdict == Verdict("axis", text, f"torchmatrix run {stack} --out results/rerun")


def test_an_axis_of_releases_is_named_once():
    old, new = with_axes("cpu+torch@old", "failed"), with_axes("cpu+torch@new", "passed")
    old.facts["torch"] = "2.11.0"
    old.invocation["release_axis"] = "torch"
    assert verdict_of([old, new]) == Verdict("axis", "only with torch old")


def test_no_other_release_is_suggested_for_a_given_interpreter():
    red = column("rocm@2.11.0", {"t": "failed"})
    red.invocation["runtime"] = "current"
    assert verdict_of([red, column("cuda", {"t": "passed"})]).next_run == ""


@pytest.mark.parametrize(
    ("failing", "text"),
    [
        ("np2 np2-fast", "only with numpy 2.4.6"),
        ("np2-fast", "only with MYLIB_FAST=1"),
        ("np1 np2", "only without MYLIB_FAST"),
        ("np2", "only with numpy 2.4.6 without MYLIB_FAST"),
    ],
)
def test_stacks_that_differ_in_a_package_or_a_variable(failing, text):
    columns = {}
    for name in ("np1", "np2", "np2-fast"):
        columns[name] = column("cpu", {"t": "failed" if name in failing.split() else "passed"})
        columns[name].packages |= {"numpy": "2.4.6", "scipy": "1.17.0"}
        columns[name].invocation |= {"stack": name, "env": {}, "requested": {"scipy": ""}}
    columns["np1"].packages |= {"numpy": "1.26.4", "scipy": "1.15.0"}
    columns["np1"].invocation["requested"]["numpy"] = "<2"
    columns["np2-fast"].invocation["env"] = {"MYLIB_FAST": "1"}
    assert verdict_of(list(columns.values())) == Verdict("undecided", text)


def test_a_variable_is_not_blamed_alone_where_a_package_differs_too():
    red, green = column("cpu", {"t": "failed"}), column("cpu", {"t": "passed"})
    red.invocation["env"], green.invocation["env"] = {"FAST": "1"}, {}
    red.packages["six"] = "1.0"
    assert verdict_of([red, green]).text == "either only with six 1.0, or only with FAST=1"


@settings(max_examples=300)
@given(st.dictionaries(st.sampled_from(GRID), st.booleans(), min_size=2), st.booleans())
def test_the_words_cover_every_failing_column_and_no_passing_one(fails, has_axes):
    columns = []
    for cell, does_fail in fails.items():
        made = grid_column(cell, "failed" if does_fail else "passed")
        if not has_axes:
            made.packages["numpy"] = cell[1]
            made.invocation |= {"stack": "own", "env": {"FAST": cell[2]}}
        columns.append(made)
    verdict = verdict_of(columns)
    if len(set(fails.values())) == 1 or (not has_axes and "like column" in verdict.text):
        return
    for explanation in verdict.text.split(", or "):
        places = [set(re.split("[ =]", place)) & set().union(*GRID) for place in re.split(" or |, ", explanation)]
        for cell, does_fail in fails.items():
            assert any(place <= set(cell) for place in places) == does_fail, verdict.text


def traits_by_id(ids):
    """Read ids of targets, such as `cpu+sm_75`, and of real devices, such as `cuda+sm_90`."""
    traits = []
    for name in ids.split():
        if name.startswith("cpu") and "+" in name:
            traits.append(verdicts.traits_of(target_column(name, {})))
        else:
            traits.append(verdicts.traits_of(column(name, {})))
    return traits


@pytest.mark.parametrize(
    ("red", "green", "fitting", "text"),
    [
        ("cpu+sm_75", "", "cpu+sm_90 cpu+gfx942", "architecture: only sm_75"),
        ("cpu+sm_75", "cuda+sm_90", "", "architecture: only sm_75"),
        ("cpu+gfx90a cpu+gfx942", "cpu", "cpu+sm_86", "vendor: only rocm (as gfx90a, gfx942)"),
        ("cpu@2.11.0+sm_75", "", "cpu+sm_75", "version: only torch 2.11.0"),
        ("cpu+sm_75 cpu+gfx942", "", "", "everywhere that it ran"),
        ("cuda+sm_75 cpu+sm_75", "", "cpu+sm_90", "architecture: only sm_75"),
        ("cuda+sm_90", "", "cpu+gfx942", "only cuda+sm_90 checked its values"),
        ("cuda+sm_90 cpu", "", "cpu+gfx942", "everywhere that its values were checked"),
        ("cuda+sm_90", "rocm", "cpu+sm_90 cpu+sm_75", "vendor: only cuda"),
        (
            "cpu+sm_90",
            "cuda+sm_90",
            "",
            "only cpu+sm_90: it passes on the real GPU, so check the target before the kernel",
        ),
    ],
)
def test_fits_speaks_only_against_failures_that_show_without_values(red, green, fitting, text):
    assert verdicts.for_failure(*map(traits_by_id, (red, green, fitting))).text == text


def test_targets_that_fail_with_the_same_value_name_it_once():
    def traits(arch, dtype):
        made = target_column(f"cpu+{arch}", {})
        made.invocation["stack"] = f"cpu+dtype@{dtype}"
        return verdicts.traits_of(made)

    failing = [traits("gfx942", "fp32"), traits("sm_86", "fp32")]
    fitting = [traits("sm_90", "fp32"), *(traits(arch, "fp16") for arch in ("gfx942", "sm_86", "sm_90"))]
    assert verdicts.for_failure(failing, [], fitting).text == "only gfx942 or sm_86, with dtype fp32"


def test_one_red_target_of_a_vendor_calls_for_its_others():
    verdict = verdict_of([target_column("cpu+sm_75", {"t": "failed"}), target_column("cpu+gfx942", {"t": "fits"})])
    assert verdict == Verdict(
        "vendor", "vendor: only cuda (as sm_75)", "torchmatrix run cpu --as cuda --out results/rerun"
    )
