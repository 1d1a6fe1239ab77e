"""Writes a case as Python source. The test runs that source, and the standalone script quotes it."""

from __future__ import annotations

import math
from dataclasses import dataclass

from indexing.axes import SHAPES
from indexing.operators import Operator
from support.covering import Choice

Shape = tuple[int, ...]


class NotApplicableError(Exception):
    pass


def _require(condition: object) -> None:
    if not condition:
        raise NotApplicableError


@dataclass(frozen=True)
class Program:
    inputs: list[str]  # the source of `make_inputs`, for each size
    function: str  # the source of `fn`
    terms: int  # how many values may be added into one
    dynamic: bool
    backward: bool
    may_raise: bool  # eager may reject it, and the compiler then must
    faults_on_gpu: bool


def _with(shape: Shape, dim: int, size: int) -> Shape:
    return (*shape[:dim], size, *shape[dim + 1 :])


def _data(shape: Shape, dtype: str) -> str:
    if dtype == "bool":
        return f"to(torch.rand({shape}) < 0.5)"
    if "int" in dtype:
        return f"to(torch.randint({0 if dtype == 'uint8' else -4}, 5, {shape}, dtype=torch.{dtype}))"
    return f"to(torch.randn({shape}){'' if dtype == 'float32' else f'.to(torch.{dtype})'})"


def _layout(kind: str, shape: Shape, dim: int) -> tuple[Shape, str]:
    """The shape to allocate, and the view that turns it into `shape`."""
    swapped = (*shape[-1:], *shape[1:-1], *shape[:1])
    if kind in ("transposed", "stepped_transposed"):
        _require(len(shape) > 1)
        return (
            (swapped, ".transpose(0, -1)")
            if kind == "transposed"
            else ((*swapped[:-1], 2 * shape[0]), ".transpose(0, -1)[::2]")
        )
    if kind == "permuted":
        _require(len(shape) == 3)
        return (shape[1], shape[2], shape[0]), ".permute(2, 0, 1)"
    if kind == "stepped":
        return (*shape[:-1], 2 * shape[-1]), "[..., ::2]"
    if kind == "offset":
        return tuple(size + 1 for size in shape), f"[{', '.join(['1:'] * len(shape))}]"
    if kind == "expanded":
        _require(shape[dim] > 1)
        return _with(shape, dim, 1), f".expand({_with((-1,) * len(shape), dim, shape[dim])})"
    return shape, ""


class _Writer:
    def __init__(self, operator: Operator, case: Choice, shape: Shape) -> None:
        self.operator, self.case, self.shape = operator, case, shape
        self.inputs: dict[str, str] = {}
        self.prelude: list[str] = []
        self.body: list[str] = []
        self.dim = {"first": 0, "middledim": 1, "lastdim": len(shape) - 1}[case["dim"]]
        self.inplace = case["variant"] == "inplace" or not operator.functional
        self.terms = 1

    def write(self) -> None:
        self._check_applicable()
        self._destination()
        selected = self._index()
        if self.operator.source != "none":
            self._source(self._source_shape(selected))
        self._operation(selected)

    def _check_applicable(self) -> None:
        operator, case = self.operator, self.case
        is_float, has_source = "float" in case["dtype"], operator.source != "none"
        _require(case["variant"] != "inplace" or (operator.inplace and operator.functional))
        _require(case["variant"] != "out" or (operator.out and case["autograd"] == "none"))
        _require(is_float or operator.dtypes == "all" or (operator.dtypes == "numbers" and case["dtype"] != "bool"))
        # These templates hold a negative constant, and the steps around the operator do arithmetic.
        _require(case["dtype"] != "uint8" or "-" not in (operator.functional + operator.inplace).replace(", -1)", ""))
        _require(case["dtype"] != "bool" or case["before"] in ("nothing", "zeros_before"))
        _require(case["dim"] == "first" or ("{" in operator.functional + operator.inplace and len(self.shape) > 1))
        _require(case["dim"] != "middledim" or len(self.shape) == 3)
        _require(case["index"] == "unique" or operator.index != "none")
        _require(has_source or (case["source"] == "input" and "src" not in case["after"] + case["invalid"]))
        _require("index" not in case["invalid"] or (operator.index != "none" and case["index"] == "unique"))
        _require(
            case["autograd"] == "none"
            or (is_float and case["before"] != "zeros_before" and "mutated" not in case["after"])
        )
        _require(case["autograd"] == "none" or case["source"] not in ("src_int64", "src_float64"))
        writes_to_destination = self.inplace or case["after"] == "dest_mutated_after"
        _require("expanded" not in case["layout"] or not writes_to_destination)
        _require(case["layout"] != "expanded_input" or case["before"] != "mutated_before")
        _require(case["source"] != "src_expanded" or case["after"] != "src_mutated_after")
        _require(case["source"] != "src_view" or not (self.inplace or "expanded" in case["layout"]))

    def _destination(self) -> None:
        case = self.case
        kind, _, where = case["layout"].rpartition("_")
        allocated, view = _layout(kind, self.shape, self.dim)
        if case["source"] == "src_sibling":  # two inputs in one allocation, which do not overlap
            _require(where != "graph" and case["autograd"] == "none")
            self.prelude.append(f"both = {_data((2, *allocated), case['dtype'])}")
            self.inputs["x"] = f"both[0]{view}"
        else:
            self.inputs["x"] = _data(allocated, case["dtype"]) + (view if where == "input" else "")
        if case["autograd"] != "none" and (self.inplace or case["before"] == "mutated_before"):
            self.body.append("x = x.clone()")  # a leaf cannot be changed in place
        steps = {
            "pointwise_before": "x = x * 2",
            "mutated_before": "x.mul_(2)",
            "zeros_before": "x = torch.zeros_like(x)",
        }
        self.body += [steps[case["before"]]] if case["before"] in steps else []
        self.body += [f"x = x{view}"] if where == "graph" else []

    def _index(self) -> Shape:
        """Returns the shape of what the index selects."""
        kind, form, shape = self.operator.index, self.case["index"], self.shape
        if kind == "none":
            return shape
        if kind == "mask":
            return self._mask()
        _require(kind != "table" or len(shape) == 2)
        _require(kind != "pair" or len(shape) > 1)
        _require(
            {
                "duplicate": self.operator.repeats,
                "negative": self.operator.wraps,
                "int32": self.operator.int32,
                "0d": self.operator.scalar_index,
            }.get(form, True)
        )
        extent = math.prod(shape) if kind == "flat" else shape[self.dim]
        count = {"empty": 0, "single": 1, "0d": 1, "duplicate": extent + 1}.get(form, max(1, extent - extent // 3))
        self.terms = count if form == "duplicate" else 2
        index_shape = _with(shape, self.dim, count) if kind == "full" else (count,)
        self._positions("i", index_shape, extent, self.dim if kind == "full" else 0)
        if kind == "pair":
            second: Shape = () if form == "0d" else (count,)
            leading = second
            if form == "broadcast":
                second = (2, 1) if self.operator.repeats else (1,)
                leading = (2, count) if self.operator.repeats else (count,)
            self.inputs["j"] = f"to(torch.randint({shape[1]}, {second}))"
            return (*leading, *shape[2:])
        _require(form != "broadcast" or (kind == "full" and len(shape) > 1))
        if kind == "flat":
            return () if form == "0d" else index_shape
        drops_dimension = form == "0d" and "{at}" in self.operator.inplace
        return (*shape[: self.dim], *shape[self.dim + 1 :]) if drops_dimension else _with(shape, self.dim, count)

    def _positions(self, name: str, shape: Shape, extent: int, dim: int) -> None:
        form, invalid, count = self.case["index"], self.case["invalid"], shape[dim]
        if form in ("constant", "computed"):
            values = f"torch.arange({count}, device=x.device)"
            if form == "constant":
                _require(count <= 30)
                values = f"torch.tensor({[extent - 1 - place for place in range(count)]}, device=x.device)"
            spread = f".view({_with((1,) * len(shape), dim, -1)}).expand({shape})" if len(shape) > 1 else ""
            self.body.append(f"{name} = {values}{spread}")
            return
        drawn = _with((1,) * len(shape), dim, count) if form == "broadcast" else shape
        if form == "duplicate":
            values = f"torch.randint({max(1, extent // 2)}, {drawn})"
        elif len(shape) == 1:
            values = f"torch.randperm({extent})[{0 if form == '0d' else f':{count}'}].clone()"
        else:
            values = f"torch.rand({_with(drawn, dim, extent)}).argsort({dim}).narrow({dim}, 0, {count}).clone()"
        _require(invalid != "bad_index_negative" or not self.operator.wraps)
        changes = {
            "negative": f" - {extent}",
            "bad_index_negative": f" - {extent}",
            "bad_index_high": f" + {extent}",
            "int32": ".int()",
            "bad_index_dtype": ".float()",
            "strided": ".repeat_interleave(2, -1).clone()",  # or it is a view, whose base only the CPU would keep
        }
        views = {"strided": "[..., ::2]", "broadcast": f".expand({shape})" if len(shape) > 1 else ""}
        self.inputs[name] = f"to({values}{changes.get(form, '')}{changes.get(invalid, '')}){views.get(form, '')}"

    def _mask(self) -> Shape:
        """Every third element is selected, so the count is known without looking at the data."""
        form, invalid, shape = self.case["index"], self.case["invalid"], self.shape
        _require(
            form in ("unique", "empty", "broadcast", "strided", "computed")
            and invalid not in ("bad_index_high", "bad_index_negative")
        )
        own = shape
        rest: Shape = ()
        if form == "broadcast":  # indexing aligns a mask with the first dimensions, and masked_* with the last
            _require(len(shape) > 1)
            own, rest = (shape[:1], shape[1:]) if "index_put" in self.operator.name else (shape[-1:], ())
        total = math.prod(own)
        if form == "computed":
            self.body.append("i = torch.arange(x.numel(), device=x.device).view(x.shape) % 3 == 0")
        else:
            allocated, view = _layout("transposed" if form == "strided" else "", own, 0)
            test = "< 0" if form == "empty" else "% 3 == 0"
            cast = ".float()" if invalid == "bad_index_dtype" else ""
            self.inputs["i"] = f"to(torch.randperm({total}).view({allocated}) {test}){view}{cast}"
        return (0 if form == "empty" else (total + 2) // 3, *rest)

    def _source_shape(self, selected: Shape) -> Shape:
        kind, shape, dim = self.operator.source, self.shape, self.dim
        _require(kind != "slice" or shape[dim] >= 3)
        _require(kind != "diagonal" or (len(shape) > 1 and shape[1] > 1))
        found = {
            "selected": selected,
            "spare": shape,
            "slice": _with(shape, dim, 2),
            "stepped": _with(shape, dim, (shape[dim] + 1) // 2),
            "row": (*shape[:dim], *shape[dim + 1 :]),
            "diagonal": (*shape[2:], min(shape[0], shape[1:2][0] - 1) if len(shape) > 1 else 0),
        }[kind]
        if self.case["invalid"] == "bad_src_width":  # it would broadcast
            _require(kind != "spare" and found and found[-1] > 1)
            return _with(found, len(found) - 1, 1)
        if self.case["invalid"] == "bad_src_length":
            _require(kind != "spare" and found and found[0] > 2)
            return _with(found, 0, found[0] - 1)
        return found

    def _source(self, shape: Shape) -> None:
        kind, dtype = self.case["source"].removeprefix("src_"), self.case["dtype"]
        if kind in ("view", "copy", "sibling"):
            _require(all(shape) and math.prod(shape) <= math.prod(self.shape))
            fits = len(shape) == len(self.shape) and all(own <= whole for own, whole in zip(shape, self.shape))
            part = (
                f"[{', '.join(f'-{size}:' for size in shape)}]"
                if fits
                else f".flatten()[-{math.prod(shape)}:].view({shape})"
            )
            if kind == "sibling":
                _require("expanded" not in self.case["layout"])
                self.inputs["s"] = f"both[1].flatten()[:{math.prod(shape)}].view({shape})"
            else:
                _require(fits or kind == "copy" or self.case["layout"] == "contiguous")
                self.body.append(f"s = x{part}{'.clone()' * (kind == 'copy')}")
        elif kind == "constant":
            self.body.append(f"s = x.new_full({shape}, 3)")
        elif kind in ("int64", "float64"):
            _require(dtype in ("float32", "bfloat16"))
            self.inputs["s"] = _data(shape, kind)
        else:
            _require(kind == "input" or (shape and all(shape)))
            allocated, view = _layout(kind, shape, len(shape) - 1)
            self.inputs["s"] = _data(allocated, dtype) + view

    def _operation(self, selected: Shape) -> None:
        operator, after = self.operator, self.case["after"]
        fields = {"d": -1 if self.case["dim"] == "lastdim" else self.dim, "at": ":, " * self.dim}
        if self.inplace:
            self.body += [operator.inplace.format(**fields)] * (2 if after == "twice" else 1) + ["y = x"]
        elif self.case["variant"] == "out":
            writes = operator.source != "none" or operator.inplace
            self.inputs["out"] = _data(self.shape if writes else selected, self.case["dtype"])
            self.body.append(f"y = {operator.out.format(**fields)}, out=out)")
        else:
            self.body.append(f"y = {operator.functional.format(**fields)}")
        _require(after != "twice" or self.inplace)
        _require(after != "dest_read_after" or (not self.inplace and self.case["autograd"] in ("none", "backward")))
        _require(after != "pointwise_after" or self.case["dtype"] != "bool")
        if after == "sum_after":
            self.terms *= max(self.shape)
        steps = {
            "sum_after": "y = y.sum(0)" if self.dim == 0 else f"y = y.sum(min({self.dim}, y.dim() - 1))",
            "pointwise_after": "y = (y * 2 + 1).contiguous()",
            "dest_mutated_after": "x.fill_(1)",
            "dest_read_after": "y = y, x.flip(0)",  # so the operator must not reuse its memory
            "src_mutated_after": "s.fill_(1)",
            "result_mutated_after": "y.fill_(1)" if self.case["dtype"] == "bool" else "y.add_(1)",
        }
        _require(after != "dest_mutated_after" or not self.inplace)
        _require(after != "result_mutated_after" or "expanded" not in self.case["layout"])
        self.body += [steps[after]] if after in steps else []


def _indented(lines: list[str]) -> str:
    return "".join(f"    {line}\n" for line in lines)


def _function(writer: _Writer) -> str:
    names, transform = list(writer.inputs), writer.case["autograd"]
    header = f"def fn({', '.join(names)}):\n"
    if transform in ("none", "backward"):
        return header + _indented([*writer.body, "return y"])
    floats = ", ".join(name for name in names if name in ("x", "s"))
    each = floats.split(", ")
    calls = {
        "grad": f"torch.func.grad(lambda {floats}: (inner({floats}) ** 2).sum(), {tuple(range(len(each)))})({floats})",
        "vmap": f"torch.func.vmap(inner)({', '.join(f'torch.stack([{name}, -{name}])' for name in each)})",
        "jvp": f"torch.func.jvp(inner, ({floats},), ({', '.join(f'{name} * 2' for name in each)},))",
    }
    inner = [f"def inner({floats}):", *_indented([*writer.body, "return y"]).splitlines()]
    return header + _indented([*inner, f"return {calls[transform]}"])


def _inputs(writer: _Writer) -> str:
    lines = [*writer.prelude, *(f"{name} = {text}" for name, text in writer.inputs.items())]
    return "def make_inputs(to):\n" + _indented(
        ["torch.manual_seed(0)", *lines, f"return [{', '.join(writer.inputs)}]"]
    )


def applies(operator: Operator, case: Choice) -> bool:
    try:
        _Writer(operator, case, SHAPES[case["size"]][0]).write()
    except NotApplicableError:
        return False
    return True


def program(operator: Operator, case: Choice) -> Program:
    first, second = (_Writer(operator, case, shape) for shape in SHAPES[case["size"]])
    first.write()
    writers = [first]
    if case["shapes"] == "dynamic":
        try:
            second.write()
            writers += [second] if _function(second) == _function(first) else []
        except NotApplicableError:
            pass
    return Program(
        inputs=[_inputs(writer) for writer in writers],
        function=_function(first),
        terms=max(writer.terms for writer in writers) * (max(first.shape) if case["autograd"] != "none" else 1),
        dynamic=case["shapes"] == "dynamic",
        backward=case["autograd"] == "backward",
        may_raise=case["invalid"] != "valid" or case["source"] in ("src_int64", "src_float64"),
        faults_on_gpu=case["invalid"] in ("bad_index_high", "bad_index_negative"),
    )
