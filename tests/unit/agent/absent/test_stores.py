from hypothesis import given
from hypothesis import strategies as st

from torchmatrix._agent.absent.stores import written_pointers

HEADER = "module {\n  tt.func public @k(%a: !tt.ptr<f32> loc(#l), %n: i32, %b: !tt.ptr<f32>, %c: !tt.ptr<i32>) {\n"


def written(body):
    return [name for name, is_written in zip("abc", written_pointers(HEADER + body), strict=True) if is_written]


def test_only_the_address_of_a_store_is_written():
    assert written("    %0 = tt.load %a : f32\n    %1 = tt.addptr %b, %n\n    tt.store %1, %0 : f32\n") == ["b"]


def test_a_loaded_index_is_only_read():
    assert written("    %i = tt.load %c\n    %1 = tt.addptr %b, %i\n    tt.store %1, %n\n") == ["b"]


def test_an_atomic_writes():
    assert written("    %0 = tt.atomic_rmw add, acq_rel, gpu, %c, %n, %true\n") == ["c"]


def test_a_pointer_is_followed_through_a_loop():
    body = """\
    %r:2 = scf.for %i = %n to %n step %n iter_args(%p = %b, %q = %a) -> (!tt.ptr<f32>, !tt.ptr<f32>) {
      %v = tt.load %q
      tt.store %p, %v
      %p_1 = tt.addptr %p, %n
      %q_1 = tt.addptr %q, %n
      scf.yield %p_1, %q_1
    }
"""
    assert written(body) == ["b"]


def test_either_branch_may_choose_the_pointer():
    body = """\
    %p = scf.if %true -> (!tt.ptr<f32>) {
      scf.yield %a
    } else {
      scf.yield %b
    }
    tt.store %p, %n
"""
    assert written(body) == ["a", "b"]


def test_a_call_may_write_whatever_it_gets():
    assert written("    tt.call @helper(%a, %c) : ()\n") == ["a", "c"]


@given(st.sampled_from("abc"), st.lists(st.sampled_from(["tt.addptr", "tt.splat", "tt.bitcast", "tt.load"])))
def test_a_store_reaches_its_pointer_unless_a_load_lies_between(name, steps):
    lines, value = [], f"%{name}"
    for number, step in enumerate(steps):
        lines.append(f"    %v{number} = {step} {value}, %n\n")
        value = f"%v{number}"
    assert (written("".join(lines) + f"    tt.store {value}, %n\n") == [name]) == ("tt.load" not in steps)
