"""The ONNX operator, inputs and attributes for each node of a legal graph."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
from onnx import helper

from outboard import prims
from outboard.export.convolution import TransposedConv
from outboard.export.onnx import conv_pool
from outboard.export.onnx.primitives import Operator, operands_of
from outboard.ir import Array, Dim, Node, Origin, Shape, Value, dims
from outboard.ir.types import BOOL, INT64
from outboard.passes.patterns import unbroadcast, uniform_value

# A tuple of dims stands for an int64 vector, and None for an input that is left out.
Input: TypeAlias = Value | Array | Shape | None

_FIRST, _LAST = int(np.iinfo(INT64).min), int(np.iinfo(INT64).max)
# The other functions have their own names, with a capital.
_FUNCTIONS = {
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "modulo": "Mod",
    "power": "Pow",
    "maximum": "Max",
    "minimum": "Min",
    "negative": "Neg",
    "invert": "Not",
    "rint": "Round",
    "less_equal": "LessOrEqual",
}


@dataclass(frozen=True)
class Call:
    op_type: str
    inputs: Sequence[Input]
    attributes: dict[str, Any] = field(default_factory=dict)
    output: int = 0
    # The Paddle operator to name it after, if that is not the node's own.
    origin: Origin | None = None

    def with_attributes(self, **attributes: Any) -> Call:
        return replace(self, attributes=self.attributes | attributes)


def element_type(dtype: np.dtype[Any]) -> int:
    return int(helper.np_dtype_to_tensor_dtype(dtype))


def call_of(node: Node) -> Call:
    operands, result = node.operands, node.result
    match primitive := node.primitive:
        case Operator(op_type, attributes, given, output):
            rest = iter(operands)
            inputs = [next(rest) if is_given else None for is_given in given]
            return Call(op_type, inputs, dict(attributes), output)
        case prims.Apply(function):
            return _function(function, result, *operands)
        case prims.Select():
            return Call("Where", _compact(operands, result.shape))
        case prims.Cast(dtype):
            return Call("Cast", operands, {"to": element_type(dtype)})
        case prims.Sigmoid():
            return Call("Sigmoid", operands)
        case prims.Softmax(axis):
            return Call("Softmax", operands, {"axis": axis})
        case prims.Matmul():
            return Call("MatMul", _factors(*operands))
        case prims.Conv() | TransposedConv():
            options = conv_pool.attributes(primitive, operands[1].shape[2:])
            options["group"] = primitive.groups
            if isinstance(primitive, prims.Conv):
                return Call("Conv", operands, options)
            return Call(
                "ConvTranspose", operands, options | {"output_padding": primitive.extension}
            )
        case prims.Accumulate("add", axis):
            return Call("CumSum", [*operands, np.array(axis, INT64)])
        case prims.Broadcast(shape):
            wanted = (
                1 if old == new else new for old, new in zip(operands[0].shape, shape, strict=True)
            )
            return Call("Expand", [*operands, tuple(wanted)])
        case prims.Reshape(shape):
            return _reshape(operands[0], shape)
        case prims.Transpose(order):
            return Call("Transpose", operands, {"perm": order})
        case prims.Slice(axis, _, _, step):
            start, end = _bounds(primitive, operands[0].shape[axis])
            return Call(
                "Slice", [*operands, (start,), (end,), (axis,), None if step == 1 else (step,)]
            )
        case prims.Concat(axis):
            return Call("Concat", operands, {"axis": axis})
        case prims.Pad(widths):
            pads = tuple(width for side in zip(*widths, strict=True) for width in side)
            return Call("Pad", [operands[0], pads, operands[1]])
    raise AssertionError(f"{primitive.name} from {node.origin} was not legalized")


def _function(function: str, result: Value, *operands: Value) -> Call:
    x = operands[0]
    compared = operands_of(x, "equal") if function == "invert" else ()
    if compared and compared[0] is compared[1] and compared[0].dtype.kind == "f":
        return Call("IsNaN", compared[:1])
    if function == "divide" and x.dtype.kind == "f" and uniform_value(x) == 1:
        return Call("Reciprocal", operands[1:])
    prefix = "Bitwise" if function in ("and", "or", "xor") and x.dtype != BOOL else ""
    op_type = prefix + _FUNCTIONS.get(function, function.capitalize())
    return Call(op_type, _compact(operands, result.shape))


def _broadcasts_to(shapes: Sequence[Shape], shape: Shape) -> bool:
    """Whether operands of these shapes, each known to fit `shape`, give all of it."""
    columns = zip(shape, *shapes, strict=True)
    return all(size in sizes or size == dims.broadcast(*sizes) for size, *sizes in columns)


def _compact(operands: Sequence[Value], shape: Shape) -> list[Input]:
    """The operands, less the broadcasting that the operator does by itself."""
    sources = list(map(unbroadcast, operands))
    if not _broadcasts_to([x.shape for x in sources], shape):
        sources[0] = operands[0]
    # One keeps the rank.
    whole = max(sources, key=lambda x: (sum(n != 1 for n in x.shape), prims.known(x) is None))
    return [x if x is whole else _without_leading_ones(x) for x in sources]


def _without_leading_ones(x: Value) -> Input:
    """Runtimes fuse a constant only if it is a scalar or a vector."""
    if isinstance(x.primitive, prims.Constant) and x.rank and x.size == x.shape[-1]:
        return x.primitive.array.reshape(() if x.size == 1 else -1)
    if isinstance(x.primitive, prims.Reshape):
        (source,) = x.operands
        if x.shape == (1,) * (x.rank - source.rank) + source.shape:
            return source
    return x


def _factors(*operands: Value) -> Sequence[Value]:
    sources = [x if unbroadcast(x).shape[-2:] != x.shape[-2:] else unbroadcast(x) for x in operands]
    batches = [x.shape[:-2] for x in sources if x.rank > 2]
    return sources if _broadcasts_to(batches, operands[0].shape[:-2]) else operands


def extra_ones(longer: Shape, shorter: Shape) -> tuple[int, ...] | None:
    """The axes of size 1 that `longer` has more, if the shapes differ in nothing else."""
    extra: list[int] = []
    for axis, size in enumerate(longer):
        if shorter[axis - len(extra) :][:1] != (size,):
            extra.append(axis)
    fits = len(longer) - len(extra) == len(shorter) and all(longer[axis] == 1 for axis in extra)
    return tuple(extra) if fits else None


def _reshape(x: Value, shape: Shape) -> Call:
    if axes := extra_ones(x.shape, shape):
        return Call("Squeeze", [x, axes])
    if axes := extra_ones(shape, x.shape):
        return Call("Unsqueeze", [x, axes])
    varying = [axis for axis, size in enumerate(shape) if not isinstance(size, int)]
    # 0 copies a size and -1 infers one, but not next to a size that may be 0.
    if 0 not in shape:
        if all(axis < x.rank and shape[axis] == x.shape[axis] for axis in varying):
            return Call("Reshape", [x, tuple(n if isinstance(n, int) else 0 for n in shape)])
        if len(varying) == 1:
            return Call("Reshape", [x, tuple(n if isinstance(n, int) else -1 for n in shape)])
    return Call("Reshape", [x, shape], {"allowzero": 1})


def _bounds(cut: prims.Slice, extent: Dim) -> tuple[Dim, Dim]:
    """ONNX counts a negative bound from the end, and an empty slice may start anywhere."""
    start, end = cut.start, cut.start + cut.size * cut.step
    if (start, end, cut.step) == (extent - 1, -1, -1):
        return -1, _FIRST
    if not dims.proven(cut.step > 0):
        start = dims.maximum(start, 0)
        return start, dims.choose(cut.size > 0, dims.choose(end >= 0, end, _FIRST), start)

    def relative(bound: Dim) -> Dim:
        offset = bound - extent
        is_shorter = isinstance(offset, int) and not isinstance(bound, int)
        return bound if not is_shorter else offset if dims.refuted(offset >= 0) else _LAST

    if dims.proven(start >= 0) or dims.proven(cut.size > 0):
        return relative(start), relative(end)
    return start, end
