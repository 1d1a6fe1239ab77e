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


def test_out_of_memory_is_one_cause_whatever_the_figures_processes_and_frames():
    start = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate"
    cells = {
        "a": failed(f"{start} 12.00 GiB. Process 1 has 12.5 GiB memory in use.", "a.py:f"),
        "b": failed(f"{start} 20.00 MiB. Process 1 has 2 GiB memory in use. Process 2 has 9 GiB.", "b.py:g"),
        "c": failed(f"{start} 1.00 GiB. Including non-PyTorch memory, this process has 1 GiB.", "c.py:h"),
        "d": failed("ValueError: something else", "c.py:h"),
    }
    rocm = column("rocm", {"a": failed(cells["a"].message.replace("CUDA", "HIP"))})
    assert [len(cause.cells) for cause in matrix.build([column("cuda", cells), rocm]).causes] == [4, 1]


def test_only_new_causes_of_parallel_columns_suggest_one_worker():
    parallel = column("cuda", {"both": failed("A"), "known": "xfailed"}, workers=4)
    serial = column("xpu", {"both": failed("A"), "own": failed("B")}, workers=1)
    both, own, known = matrix.build([serial, parallel]).causes
    assert "--workers 1" in both.advice
    assert (own.advice, known.advice) == ("", "")
