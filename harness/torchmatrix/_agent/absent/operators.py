"""Replaces torch's CUDA kernels in its dispatcher. Autograd, autocast and the compiler above it stay as they are."""

from __future__ import annotations

import functools
import re
import warnings
from typing import Any

import torch

from .call import Call
from .untraced import hide_from_dynamo

_KEYS_WITH_CUDA_CODE = ("CUDA", "CompositeExplicitAutograd", "CompositeExplicitAutogradNonFunctional")
# Like views, these only read or change a tensor's layout, so torch's own code serves.
_LAYOUT_ONLY = frozenset(
    {
        *("_unsafe_view", "unsafe_split", "unsafe_split_with_sizes", "as_strided_", "detach_", "squeeze_", "t_"),
        *("transpose_", "unsqueeze_", "is_same_size", "is_set_to", "_has_same_storage_numel", "is_pinned"),
        *("dense_dim", "sparse_dim", "is_coalesced", "_new_zeros_with_same_feature_meta", "_make_dual"),
    }
)
_PRODUCTS_WITH_A_DTYPE = ("mm", "bmm", "addmm", "baddbmm")
_ASKS_FOR_A_LIBRARY = re.compile(r"aten::_use_(cudnn|miopen)_ctc_loss")

_libraries: list[Any] = []  # a library's kernels go with it


def install() -> None:
    for name in torch._C._dispatch_get_all_op_names():
        if name.startswith("aten::") and _runs_cuda_code(name):
            register(name, "CUDA", functools.partial(_run, name))
    for name in _PRODUCTS_WITH_A_DTYPE:
        register(f"aten::{name}.dtype", "CUDA", functools.partial(_product_in_dtype, name))
        register(f"aten::{name}.dtype_out", "CUDA", functools.partial(_product_in_dtype, name))
    register("aten::record_stream", "CUDA", lambda tensor, stream: None)
    for name in filter(_ASKS_FOR_A_LIBRARY.match, torch._C._dispatch_get_all_op_names()):
        register(name, "CUDA", lambda *arguments: False)


def register(name: str, key: str, kernel: Any) -> None:
    if not _libraries:
        _libraries.append(torch._C._dispatch_library("IMPL", "aten", ""))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that a kernel is being replaced
        _libraries[0].impl(name, key, kernel)


def _runs_cuda_code(name: str) -> bool:
    base_name, _, overload = name.partition(".")
    if base_name.removeprefix("aten::") in _LAYOUT_ONLY:
        return False
    if not any(torch._C._dispatch_has_kernel_for_dispatch_key(name, key) for key in _KEYS_WITH_CUDA_CODE):
        return False
    results = torch._C._get_schema(base_name, overload).returns
    is_view = any(result.alias_info and not result.alias_info.is_write for result in results)
    return not is_view


@functools.cache
def _operator(name: str) -> Any:
    base_name, _, overload = name.removeprefix("aten::").partition(".")
    return getattr(getattr(torch.ops.aten, base_name), overload or "default")


@hide_from_dynamo
def _run(name: str, *arguments: Any, **options: Any) -> Any:
    with torch._C.DisableTorchFunction(), torch._C._DisableAutocast(), torch._C._AutoDispatchBelowADInplaceOrView():
        return Call(_operator(name), arguments, options).run()


@hide_from_dynamo
def _product_in_dtype(name: str, *arguments: Any, **options: Any) -> Any:
    """Widen the factors first, since only the GPU has a product whose result is wider than they are."""
    *factors, dtype = arguments
    return getattr(torch.ops.aten, name)(*[factor.to(dtype) for factor in factors], **options)
