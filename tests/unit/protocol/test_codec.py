import dataclasses
import typing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchmatrix._agent.processes.records import Record, Round
from torchmatrix._protocol import codec
from torchmatrix._protocol.events import Done, Event, Log, Plan, parse_event
from torchmatrix._protocol.job import Job

KINDS = [Job, Round, *Event.__subclasses__(), *Record.__subclasses__()]


def values_of(annotation):
    if dataclasses.is_dataclass(annotation):
        hints = typing.get_type_hints(annotation)
        return st.builds(annotation, **{name: values_of(hint) for name, hint in hints.items()})
    if typing.get_origin(annotation) is tuple:
        return st.lists(values_of(typing.get_args(annotation)[0]), max_size=2).map(tuple)
    if typing.get_origin(annotation) is dict:
        return st.dictionaries(st.text(max_size=3), values_of(typing.get_args(annotation)[1]), max_size=2)
    simple = {str: st.text(max_size=5) | st.just("\udc80"), float: st.floats(0, 1e6), typing.Any: st.integers()}
    return simple[annotation] if annotation in simple else st.from_type(annotation)


@given(st.sampled_from(KINDS).flatmap(values_of))
def test_every_message_survives_the_trip_on_one_line(message):
    line = codec.encode(message)
    assert line.isascii()
    assert "\n" not in line
    assert codec.decode(line, KINDS) == message


def test_no_two_kinds_share_a_tag():
    assert len({kind.__name__.lower() for kind in KINDS}) == len(KINDS)


def test_unknown_keys_are_ignored():
    assert parse_event('{"event": "plan", "tests": ["a"], "new": 1}') == Plan(("a",))
    assert parse_event(codec.encode(Done())) == Done()


@pytest.mark.parametrize(
    "line",
    [
        "Fatal Python error",
        "[1]",
        "7",
        '{"event": "frobnicate"}',
        '{"event": "plan"}',
        '{"event": "plan", "tests": "abc"}',
        '{"event": "attempted", "attempt": {"test": "a", "outcome": "splendid"}}',
        pytest.param("[" * 100_000, id="deep"),
    ],
)
def test_whatever_is_no_event_is_part_of_the_log(line):
    assert parse_event(line) == Log(line)
