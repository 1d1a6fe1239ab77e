"""Makes `torch.cuda` describe the target. Mostly the layer below it is replaced, which Dynamo does not look up."""

from __future__ import annotations

import collections
import uuid
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch

from ..._protocol.target import Target
from . import activity, limits, streams
from .streams import CUDA_TYPE, do_nothing

# What a build of the other vendor says of its toolkit: the versions of the shipped 2.11.0 stacks.
_HIP_VERSION = "7.2.0"
_CUDA_VERSION = "13.0"

_IDLE_FUNCTIONS = (
    *("_cuda_init", "_cuda_setDevice", "_cuda_setStream", "_cuda_synchronize", "_cuda_sleep", "_cuda_emptyCache"),
    *("_cuda_ipc_collect", "_cuda_resetAccumulatedMemoryStats", "_cuda_resetPeakMemoryStats", "_host_emptyCache"),
    *("_cuda_setMemoryFraction", "_cuda_clearCublasWorkspaces", "_accelerator_synchronizeDevice"),
    *("_accelerator_emptyCache", "_accelerator_resetAccumulatedStats", "_accelerator_resetPeakStats"),
)


class _Properties(SimpleNamespace):
    __hash__ = object.__hash__  # type: ignore[assignment]


def install(target: Target) -> None:
    _set_toolkit(target)
    _replace_native_functions(target)
    _replace_classes()
    cuda = torch.cuda
    properties = _properties(target)
    cuda._initialized = True
    cuda._device_count_nvml = cuda._device_count_amdsmi = _returning(1)
    cuda._exchange_device = torch._C._cuda_exchangeDevice
    cuda._maybe_exchange_device = torch._C._cuda_maybeExchangeDevice
    cuda._get_device_properties = _returning(properties)
    cuda.default_generators = (torch.default_generator,)  # the CPU draws the numbers
    cuda.graphs._cuda_isCurrentStreamCapturing = torch._C._cuda_isCurrentStreamCapturing
    cuda.mem_get_info = cuda.memory.mem_get_info = torch._C._accelerator_getMemoryInfo


def _returning(value: Any) -> Callable[..., Any]:
    return lambda *_arguments, **_options: value


def _set_toolkit(target: Target) -> None:
    version = torch.version
    if target.vendor == "rocm":
        version.hip = version.hip or _HIP_VERSION
        version.rocm = getattr(version, "rocm", None) or _HIP_VERSION
        version.cuda = None
    else:
        version.cuda = version.cuda or _CUDA_VERSION
        version.hip = version.rocm = None


def _replace_native_functions(target: Target) -> None:
    answers = {
        "_cuda_getDeviceCount": 1,
        "_cuda_getDevice": 0,
        "_cuda_exchangeDevice": 0,
        "_cuda_maybeExchangeDevice": 0,
        "_cuda_getCurrentStream": (0, 0, CUDA_TYPE),
        "_cuda_getDefaultStream": (0, 0, CUDA_TYPE),
        "_cuda_getCurrentRawStream": 0,
        "_cuda_getArchFlags": target.arch,
        "_cuda_hasPrimaryContext": True,
        "_cuda_isCurrentStreamCapturing": False,
        "_cuda_isInBadFork": False,
        "_accelerator_getStream": streams.Stream(),
        "_accelerator_isAllocatorInitialized": False,
        "_accelerator_getMemoryInfo": (target.memory_bytes, target.memory_bytes),
    }
    for name, answer in answers.items():
        setattr(torch._C, name, _returning(answer))
    for name in _IDLE_FUNCTIONS:
        setattr(torch._C, name, do_nothing)
    torch._C._cuda_memoryStats = _memory_statistics
    # cuDNN and MIOpen would be asked which operator to take, and the CPU runs it either way.
    torch._C._set_cudnn_enabled(False)


def _memory_statistics(_device: int) -> dict[str, Any]:
    activity.current().pretence = "the use of memory is not measured"
    statistics = {}
    for name in ("allocated_bytes", "reserved_bytes", "active_bytes", "requested_bytes"):
        statistics[name] = {"all": collections.Counter(current=0, peak=0, allocated=0, freed=0)}
    return statistics


def _replace_classes() -> None:
    for module in (torch.cuda, torch.cuda.streams):
        module.Stream = module.ExternalStream = streams.Stream
        module.Event = streams.Event
    torch.cuda.CUDAGraph = torch.cuda.graphs.CUDAGraph = streams.Graph
    torch.Generator = streams.Generator


def _properties(target: Target) -> SimpleNamespace:
    major, minor = target.capability
    properties = _Properties(
        name=target.card,
        major=major,
        minor=minor,
        gcnArchName=target.card,
        total_memory=target.memory_bytes,
        warp_size=target.warp_size,
        multi_processor_count=target.processors,
        max_threads_per_block=limits.THREADS_PER_BLOCK,
        max_threads_per_multi_processor=target.threads_per_processor,
        regs_per_multiprocessor=limits.REGISTERS_PER_BLOCK,
        shared_memory_per_block=target.shared_bytes,
        shared_memory_per_multiprocessor=target.shared_bytes,
        is_integrated=0,
        is_multi_gpu_board=0,
        uuid=uuid.UUID(int=0),
        L2_cache_size=limits.NOMINAL_CACHE_BYTES,
        clock_rate=limits.NOMINAL_KILOHERTZ,
        memory_clock_rate=limits.NOMINAL_KILOHERTZ,
        memory_bus_width=limits.NOMINAL_BUS_BITS,
    )
    if target.vendor == "rocm":
        properties.gcnArchName = target.arch
        return properties
    properties.shared_memory_per_block = limits.NVIDIA_SHARED_BYTES_BY_DEFAULT
    properties.shared_memory_per_block_optin = target.shared_bytes
    if major >= 8:
        properties.shared_memory_per_multiprocessor += limits.NVIDIA_RESERVED_SHARED_BYTES
    return properties
