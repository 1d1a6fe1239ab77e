from support.columns import column, failed
from torchmatrix._results.analysis import matrix


def test_one_bug_on_two_vendors_reads_as_one():
    def failure(vendor, number):
        message = f"RuntimeError: {vendor} error: no kernel image is available at 0x7f{number:x} for size [{number}, 3]"
        return failed(message, "ops.py:launch")

    columns = [
        column(name, {f"t{n}": failure(word, n) for n in range(200)})
        for name, word in (("cuda", "CUDA"), ("rocm", "HIP"))
    ]
    columns[0].results["other"] = failed(failure("CUDA", 1).message, "other.py:launch")
    causes = matrix.build(columns).causes
    assert [len(cause.cells) for cause in causes] == [400, 1]
    assert "architecture" in causes[0].advice


def test_the_names_in_a_graph_do_not_split_a_cause():
    messages = [
        "AssertionError: n=copy_, from permute, placeholders={arg0_1}",
        "AssertionError: n=copy__1, from permute_2, placeholders={a, b}",
    ]
    cells = {message: failed(message) for message in messages}
    assert len(matrix.build([column("cpu", cells)]).causes) == 1
