"""Statistics."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Shape, Value, dims
from outboard.ir.types import BOOL, FLOAT32, FLOAT64, INT32, INT64, MOST_ELEMENTS
from outboard.lowering.checking import require_all
from outboard.lowering.numeric import at_writers_rank, is_finite, power, scalar
from outboard.lowering.positions import flat
from outboard.ops.dispatch import lowers
from outboard.ops.records import statistics as ops
from outboard.prims.complex_numbers import root


def _axes(x: Value, given: Sequence[int]) -> list[int]:
    """None stand for all. A 0-d tensor takes 0 and -1, as a vector does."""
    chosen = {prims.normalize_axis(axis, max(x.rank, 1)) for axis in given}
    return [axis for axis in range(x.rank) if axis in chosen or not chosen]


def _samples(x: Value, given: Sequence[int], keep: bool) -> tuple[Value, Shape]:
    """The elements of each statistic as a row, and the shape that the statistics have."""
    axes = _axes(x, given)
    others = [axis for axis in range(x.rank) if axis not in axes]
    rows, length = (dims.product(x.shape[axis] for axis in group) for group in (others, axes))
    prims.require(length > 0, "an empty axis has no such statistic.")
    shape = tuple(1 if a in axes else n for a, n in enumerate(x.shape) if keep or a in others)
    return prims.reshape(prims.transpose(x, others + axes), (rows, length)), shape


def _taken(rows: Value, places: Value) -> Value:
    return prims.gather(rows, *prims.indices_along(places, 1))


@lowers(ops.Median, ops.Nanmedian)
def median(op: ops.Middle) -> tuple[Value, Value]:
    rows, shape = _samples(op.x, op.axis, op.keepdim)
    length, order = rows.shape[1], prims.argsort(rows)
    count = prims.reduce("add", prims.cast(prims.equal(rows, rows), INT64), [1], keep=True)
    middles = prims.concat([prims.maximum(count - 1, 0) / 2, count / 2], 1)
    if isinstance(op, ops.Median):  # The first NaN follows the numbers.
        middles = prims.select(count < length, count, middles)
    places = _taken(order, middles)
    low, high = (_taken(rows, places[:, side : side + 1]) for side in range(2))
    if isinstance(op, ops.Nanmedian):
        places = prims.select(count > 0, places, -1)
    if op.mode == "min":
        return prims.reshape(low, shape), prims.reshape(places[:, 0], shape)
    if op.x.dtype.kind == "f":
        middle = prims.reshape(low * 0.5 + high * 0.5, shape)
    else:
        middle = prims.reshape((low + high) / 2, shape)
    return at_writers_rank(middle, op.context), prims.reshape(places, (*shape, 2))


def _run_starts(rows: Value) -> Value:
    """For each row of a matrix, whether it differs from the one before."""
    steps = prims.iota(rows.shape[0])
    previous = prims.gather(rows, prims.maximum(steps - 1, 0))
    return prims.reduce("maximum", ~prims.equal(rows, previous), [1]) | prims.equal(steps, 0)


@lowers(ops.Mode)
def mode(op: ops.Mode) -> tuple[Value, Value]:
    rows, shape = _samples(op.x, [op.axis], op.keepdim)
    ranked, steps = _taken(rows, order := prims.argsort(rows)), prims.iota(rows.shape[1])
    continues = prims.equal(ranked, prims.gather(ranked, prims.maximum(steps - 1, 0), axis=1))
    lengths = steps - prims.accumulate("maximum", prims.select(continues, 0, steps), 1)
    places = _taken(order, prims.arg_extreme("maximum", lengths, 1))
    return prims.reshape(_taken(rows, places), shape), prims.reshape(places, shape)


@lowers(ops.Var, ops.Std, ops.Variance)
def spread(op: ops.Var | ops.Std | ops.Variance) -> Value:
    prims.require_kind(op.x, "f")
    axes = _axes(op.x, op.axis)
    count = prims.as_value(dims.product(op.x.shape[axis] for axis in axes), FLOAT64)
    freedom = prims.maximum(count - (0 if isinstance(op, ops.Variance) else op.correction), 0)
    x = prims.cast(op.x, max(op.x.dtype, FLOAT32))
    centred = x - prims.mean(x, axes, keep=True)
    squares = prims.reduce("add", centred * centred, axes, keep=op.keepdim)
    variance = squares / prims.cast(freedom, x.dtype)
    return prims.cast(root(variance) if isinstance(op, ops.Std) else variance, op.x.dtype)


def _summable(x: Value) -> Value:
    return prims.cast(x, INT64) if x.dtype in (BOOL, INT32) else x


@lowers(ops.Nansum)
def nansum(op: ops.Nansum) -> Value:
    x = prims.select(prims.is_nan(op.x), 0, op.x)
    x = _summable(x) if op.dtype is None else prims.cast(x, op.dtype)
    return prims.reduce("add", x, _axes(x, op.axis), keep=op.keepdim)


@lowers(ops.ReduceAs)
def reduce_as(op: ops.ReduceAs) -> Value:
    x, shape = _summable(op.x), op.target.shape
    if x.rank < len(shape):
        raise OperandError(f"the target has rank {len(shape)}, which exceeds that of x, {x.rank}.")
    prims.broadcast_to(op.target, x.shape)  # For its guards.
    # Each axis becomes a pair, one to sum and one to keep, as a varying size may turn out to be 1.
    pairs = [
        (1, size) if size == kept else (dims.choose(dims.equal(kept, 1), size, 1), kept)
        for size, kept in zip(x.shape, (1,) * (x.rank - len(shape)) + shape, strict=True)
    ]
    paired = prims.reshape(x, (size for pair in pairs for size in pair))
    return prims.reshape(prims.reduce("add", paired, range(0, paired.rank, 2)), shape)


def _total(x: Value) -> Value:
    return prims.reduce("add", x, range(x.rank))


@lowers(ops.L1Norm)
def l1_norm(op: ops.L1Norm) -> Value:
    return at_writers_rank(_total(abs(op.x)), op.context)


@lowers(ops.SquaredL2Norm)
def squared_l2_norm(op: ops.SquaredL2Norm) -> Value:
    return flat(_total(op.x * op.x))


def _capped(x: Value, norm: Value, most: float) -> Value:
    is_within = norm <= most
    return x * prims.select(is_within, 1, most / prims.select(is_within, 1, norm))


@lowers(ops.ClipByNorm)
def clip_by_norm(op: ops.ClipByNorm) -> Value:
    return _capped(op.x, root(_total(op.x * op.x)), op.max_norm)


@lowers(ops.Renorm)
def renorm(op: ops.Renorm) -> Value:
    prims.require_kind(op.x, "f")
    if not op.p > 0:
        raise OperandError(f"`p` is {op.p}, but must be positive.")
    others = set(range(op.x.rank)) - {prims.normalize_axis(op.axis, op.x.rank)}
    sums = prims.reduce("add", power(abs(op.x), scalar(op.p, op.x.dtype)), others, keep=True)
    is_zero = prims.equal(sums, 0)
    norms = power(prims.select(is_zero, 1, sums), scalar(1 / op.p, op.x.dtype))
    return _capped(op.x, prims.select(is_zero, 0, norms), op.max_norm)


@lowers(ops.Cummax, ops.Cummin)
def running_extreme(op: ops.RunningExtreme) -> tuple[Value, Value]:
    x = op.x if op.x.rank else flat(op.x)
    axis = prims.normalize_axis(op.axis, x.rank)
    extremes = prims.accumulate("maximum" if isinstance(op, ops.Cummax) else "minimum", x, axis)
    leads = prims.equal(x, extremes) | prims.is_nan(x)
    places = prims.select(leads, prims.iota(x.shape[axis], axis, x.rank), 0)
    indices = prims.cast(prims.accumulate("maximum", places, axis), op.dtype)
    return prims.reshape(extremes, op.x.shape), prims.reshape(indices, op.x.shape)


def _running_logsumexp(x: Value, axis: int) -> Value:
    """Each sum is relative to the maximum so far, so no early term underflows."""
    size, largest = x.shape[axis], float(np.finfo(x.dtype).max)
    # Any shift near the maximum will do. A whole number has no derivative to carry.
    shifts = prims.accumulate(
        "maximum", prims.clip(prims.apply("floor", x), -largest, largest), axis
    )

    def widen(reach: Value | int, sums: Value) -> Value:
        sources = prims.iota(size) - reach
        earlier, shift = (
            prims.gather(v, prims.maximum(sources, 0), axis=axis) for v in (sums, shifts)
        )
        longer = sums + earlier * prims.apply("exp", shift - shifts)
        return prims.select(prims.along(sources >= 0, axis, x.rank), longer, sums)

    sums = prims.apply("exp", x - shifts)
    if isinstance(size, int):
        for bit in range(max(size - 1, 0).bit_length()):
            sums = widen(1 << bit, sums)
    else:
        sums = prims.doubling(size, sums, widen)
    return shifts + prims.apply("log", sums)


@lowers(ops.Logcumsumexp)
def logcumsumexp(op: ops.Logcumsumexp) -> Value:
    prims.require_kind(op.x, "f")
    x = flat(op.x) if op.flatten or op.x.rank == 0 else op.x
    axis = prims.normalize_axis(op.axis, x.rank)
    totals = _running_logsumexp(prims.flip(x, axis) if op.reverse else x, axis)
    if op.exclusive:
        widths = [(int(a == axis), 0) for a in range(x.rank)]
        padded = prims.pad(totals, widths, float(np.finfo(x.dtype).min))
        totals = prims.narrow(padded, axis, 0, x.shape[axis])
    totals = prims.flip(totals, axis) if op.reverse else totals
    return totals if op.flatten else prims.reshape(totals, op.x.shape)


@lowers(ops.Bincount)
def bincount(op: ops.Bincount) -> Value:
    prims.require_rank(op.x, 1)
    prims.require_kind(op.x, "i")
    prims.require(op.minlength >= 0, "`minlength` is {}, but cannot be negative.", op.minlength)
    top = prims.clip(prims.reduce("maximum", prims.cast(op.x, INT64), [0]), -1, MOST_ELEMENTS)
    (needed,) = prims.to_sizes(top + 1, "bins", counts=True)
    weights = prims.constant(1, INT64)
    if op.weights:
        weights = prims.conform(op.weights, op.x.shape, "`weights`")
        weights = weights if weights.dtype == FLOAT32 else prims.cast(weights, FLOAT64)
    empty = prims.full([dims.maximum(needed, op.minlength)], 0, weights.dtype)
    return prims.scatter("add", empty, weights, op.x)


def _histogram_range(op: ops.Histogram, x: Value) -> tuple[Value, Value]:
    if op.bins < 1 or not -math.inf < op.min <= op.max < math.inf:
        raise OperandError(f"{op.bins} bins cannot divide the range from {op.min} to {op.max}.")
    low, high = (scalar(end, x.dtype) for end in (op.min, op.max))
    if op.min == op.max and x.size != 0:
        is_empty = prims.equal(prims.from_sizes(x.size), 0)
        low = prims.select(is_empty, 0, prims.reduce("minimum", x, [0]))
        high = prims.select(is_empty, 0, prims.reduce("maximum", x, [0]))
        if x.dtype.kind == "f":
            require_all(is_finite(high - low), "the range is not finite. Give `min` and `max`.")
    margin = prims.cast(prims.equal(low, high), x.dtype)
    return low - margin, high + margin


@lowers(ops.Histogram)
def histogram(op: ops.Histogram) -> Value:
    x = flat(op.x) if op.x.dtype.kind == "f" else prims.cast(flat(op.x), INT64)
    low, high = _histogram_range(op, x)
    is_inside = (x >= low) & (x <= high)
    bins = prims.clip(prims.cast((x - low) * op.bins / (high - low), INT64), 0, op.bins - 1)
    weights = prims.cast(is_inside, FLOAT32 if op.weight or op.density else INT64)
    if op.weight:
        given = flat(prims.conform(op.weight, op.x.shape, "`weight`"))
        weights = prims.select(is_inside, prims.cast(given, FLOAT32), 0)
    totals = prims.scatter("add", prims.full([op.bins], 0, weights.dtype), weights, bins)
    if not op.density:
        return totals
    return totals * (op.bins / prims.cast(high - low, FLOAT32) / _total(totals))


@lowers(ops.UniqueConsecutive)
def unique_consecutive(op: ops.UniqueConsecutive) -> tuple[Value | None, ...]:
    if len(op.axis) > 1:
        raise OperandError(f"`axis` is {list(op.axis)}, but must be one axis or none.")
    x, axis = (op.x, op.axis[0]) if op.axis else (flat(op.x), 0)
    slices = prims.move_axis(x, axis, 0)
    starts = _run_starts(prims.reshape(slices, (slices.shape[0], dims.product(slices.shape[1:]))))
    firsts = prims.true_positions(starts)
    runs = prims.accumulate("add", prims.cast(starts, INT64), 0) - 1
    counts = prims.scatter("add", prims.full_like(firsts, 0), prims.constant(1, INT64), runs)
    return (
        prims.gather(x, firsts, axis=axis),
        prims.cast(runs, op.dtype) if op.return_inverse else None,
        prims.cast(counts, op.dtype) if op.return_counts else None,
    )
