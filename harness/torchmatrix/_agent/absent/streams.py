"""Streams, events, graphs and generators of a GPU on which everything has happened when its call returns."""

from __future__ import annotations

from typing import Any

import torch

from . import activity, memory

CUDA_TYPE = 1  # c10::DeviceType::CUDA
# Benchmarks repeat a kernel until some milliseconds have passed, so a long time ends them soon.
_ELAPSED_MILLISECONDS = 1000.0


def do_nothing(*_arguments: Any, **_options: Any) -> None:
    pass


class Event(torch.Event):  # type: ignore[misc]
    def __new__(cls, *_arguments: Any, **_options: Any) -> Any:
        return super().__new__(cls, device="cpu")

    __init__ = record = wait = synchronize = do_nothing

    def query(self) -> bool:
        return True

    def elapsed_time(self, _end: Event) -> float:
        activity.current().note_timing()
        return _ELAPSED_MILLISECONDS


class Stream(torch.Stream):  # type: ignore[misc]
    cuda_stream = 0
    priority = 0

    def __new__(cls, *_arguments: Any, **_options: Any) -> Any:
        return super().__new__(cls, stream_id=0, device_index=0, device_type=CUDA_TYPE)

    __init__ = wait_event = wait_stream = synchronize = do_nothing

    def query(self) -> bool:
        return True

    def record_event(self, event: Event | None = None) -> Event:
        return event or Event()


class Graph:
    """Its kernels are checked while it is captured."""

    __init__ = capture_begin = capture_end = instantiate = reset = register_generator_state = do_nothing

    def replay(self) -> None:
        activity.current().pretence = "a CUDA graph is not replayed"

    def pool(self) -> tuple[int, int]:
        return (0, 0)


class _AnyGenerator(type(torch.Generator)):  # type: ignore[misc]
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, torch._C.Generator)


class Generator(torch._C.Generator, metaclass=_AnyGenerator):  # type: ignore[misc]
    """The CPU draws the random numbers, so a generator for the GPU is one of the CPU's."""

    def __new__(cls, device: Any = "cpu") -> Any:
        if torch.device(device).type != "cuda":
            return torch._C.Generator(device)
        return super().__new__(cls)

    @property
    def device(self) -> Any:
        return memory.DEVICE

    def get_offset(self) -> int:
        return 0

    set_offset = do_nothing
