from torchmatrix._results.analysis.dependency_notes import differing_dependencies
from torchmatrix._results.model import Column


def column(name, version, reason="", axes=""):
    invocation = {"dependencies": {"lib": reason}, "dependency_axes": axes}
    return Column(name, packages={"lib": version, "unneeded": name}, invocation=invocation)


def test_a_difference_is_named_with_what_forced_it():
    columns = [column("cuda", "2.0"), column("rocm", "1.5", "lib==2.0 depends on torch>=2.15"), column("xpu", "2.0")]
    assert differing_dependencies(columns) == [
        "lib differs: 2.0 on cuda, xpu, and 1.5 on rocm (lib==2.0 depends on torch>=2.15)."
    ]


def test_a_difference_that_nothing_forced_says_so():
    (note,) = differing_dependencies([column("a", "1.0", "lib<2 is required"), column("b", "1.1", "lib<2 is required")])
    assert note.startswith("lib differs: 1.0 on a, and 1.1 on b. No stack is known to force that.")


def test_builds_of_one_release_and_what_an_axis_asked_for_are_no_difference():
    columns = [column("cuda", "2.0"), column("rocm", "2.0+rocm7.2"), column("old", "1.0", axes="+lib@old")]
    assert differing_dependencies([*columns, Column("junit")]) == []
