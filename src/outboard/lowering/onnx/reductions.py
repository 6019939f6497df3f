"""Reductions and searches."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from outboard import prims
from outboard.ir import Value
from outboard.ir.types import BOOL, FLOAT64, INT64
from outboard.lowering import searching
from outboard.lowering.onnx.precision import widened
from outboard.lowering.positions import flat, true_coordinates
from outboard.ops.dispatch import lowers
from outboard.ops.onnx import reductions as ops
from outboard.ops.records import searching as paddle
from outboard.passes.composites import likeliest

_Reducer = Callable[[Value, Sequence[int]], Value]


def _combining(combiner: prims.Combiner) -> _Reducer:
    return lambda x, axes: prims.reduce(combiner, x, axes, keep=True)


_sum = _combining("add")


def _real(function: str, x: Value) -> Value:
    wide = x if x.dtype.kind == "f" else prims.cast(x, FLOAT64)
    return prims.cast(prims.apply(function, wide), x.dtype)


def _log_sum_exp(x: Value, axes: Sequence[int]) -> Value:
    largest = prims.reduce("maximum", x, axes, keep=True)
    shift = prims.select(abs(largest) < math.inf, largest, 0)
    return shift + prims.apply("log", _sum(prims.apply("exp", x - shift), axes))


_REDUCERS: dict[type[ops.Reduction], _Reducer] = {
    ops.ReduceSum: _sum,
    ops.ReduceMean: lambda x, axes: prims.mean(x, axes, keep=True),
    ops.ReduceProd: _combining("multiply"),
    ops.ReduceMax: _combining("maximum"),
    ops.ReduceMin: _combining("minimum"),
    ops.ReduceL1: lambda x, axes: _sum(abs(x), axes),
    ops.ReduceL2: lambda x, axes: _real("sqrt", _sum(x * x, axes)),
    ops.ReduceSumSquare: lambda x, axes: _sum(x * x, axes),
    ops.ReduceLogSum: lambda x, axes: _real("log", _sum(x, axes)),
    ops.ReduceLogSumExp: _log_sum_exp,
}


@lowers(*_REDUCERS)
def reduction(op: ops.Reduction) -> Value:
    axes = op.axes or range(0 if op.noop_with_empty_axes else op.x.rank)
    result = prims.cast(_REDUCERS[type(op)](widened(op.x), axes), op.x.dtype)
    return result if op.keepdims else prims.squeeze(result, axes)


@lowers(ops.CumSum)
def cumulative_sum(op: ops.CumSum) -> Value:
    axis = prims.normalize_axis(op.axis, op.x.rank)
    x = prims.flip(op.x, axis) if op.reverse else op.x
    if op.exclusive:
        x = prims.pad_or_crop(x, axis, [(1, -1)])
    totals = prims.accumulate("add", x, axis)
    return prims.flip(totals, axis) if op.reverse else totals


@lowers(ops.ArgMax, ops.ArgMin)
def search(op: ops.Search) -> Value:
    x = prims.flip(op.x, op.axis) if op.select_last_index else op.x
    found = prims.arg_extreme("maximum" if isinstance(op, ops.ArgMax) else "minimum", x, op.axis)
    if op.select_last_index:
        found = (x.shape[op.axis] - 1) - found
    return found if op.keepdims else prims.squeeze(found, [op.axis])


@lowers(ops.TopK)
def top_k(op: ops.TopK) -> tuple[Value, Value]:
    axis = prims.normalize_axis(op.axis, op.x.rank)
    if op.k == 1 and op.largest and (best := likeliest(op.x, axis)):
        return best
    return searching.topk(paddle.Topk(op.context, op.x, k=op.k, axis=axis, largest=op.largest))


@lowers(ops.NonZero)
def non_zero(op: ops.NonZero) -> Value:
    return prims.stack(true_coordinates(prims.cast(op.x if op.x.rank else flat(op.x), BOOL)), 0)


@lowers(ops.Unique)
def unique(op: ops.Unique) -> tuple[Value | None, ...]:
    # Slices compare with their other axes in order. Only legacy files may leave them unsorted.
    x = op.x if op.axis is None else prims.move_axis(op.x, op.axis, 0)
    distinct, *rest = searching.unique(
        paddle.Unique(
            replace(op.context, is_legacy=True),
            x,
            return_index=True,
            return_inverse=True,
            return_counts=True,
            axis=() if op.axis is None else (0,),
            dtype=INT64,
            is_sorted=op.sorted,
        )
    )
    return distinct and prims.move_axis(distinct, 0, op.axis or 0), *rest
