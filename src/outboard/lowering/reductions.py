"""Reductions and running totals."""

import math
from collections.abc import Callable, Sequence

from outboard import prims
from outboard.ir import Dim, Shape, Value, dims
from outboard.ir.types import BOOL, INT32, INT64
from outboard.lowering.numeric import at_writers_rank, power, promoted, scalar
from outboard.ops.dispatch import lowers
from outboard.ops.records import reductions as ops
from outboard.ops.schema import Context

# Reduces some axes of a tensor, and keeps them with size 1.
Reducer = Callable[[Value, Sequence[int]], Value]


def _combining(combiner: prims.Combiner) -> Reducer:
    return lambda x, axes: prims.reduce(combiner, x, axes, keep=True)


_sum, _largest, _smallest = _combining("add"), _combining("maximum"), _combining("minimum")


def _mean(x: Value, axes: Sequence[int]) -> Value:
    return _largest(x, axes) if x.dtype == BOOL else prims.mean(x, axes, keep=True)


def _position(axis: Dim, rank: int) -> Dim:
    """An axis counted from the front. A 0-d tensor takes 0 and -1, as a vector does."""
    rank = max(rank, 1)
    if isinstance(axis, int):
        return prims.normalize_axis(axis, rank)
    message = "axis {} does not exist in a tensor of rank {}."
    prims.require(dims.all_of(axis + rank >= 0, axis < rank), message, axis, rank)
    return axis % rank


def _over_computed_axes(reducer: Reducer, x: Value, axes: Shape, keep: bool) -> Value:
    """Each axis becomes a pair, one to reduce and one to keep; the unwanted one has size 1."""
    hits = [dims.any_of(*(dims.equal(axis, i) for axis in axes)) for i in range(x.rank)]
    gone = [dims.choose(hit, size, 1) for hit, size in zip(hits, x.shape, strict=True)]
    left = [dims.choose(hit, 1, size) for hit, size in zip(hits, x.shape, strict=True)]
    paired = prims.reshape(x, (size for pair in zip(gone, left, strict=True) for size in pair))
    result = reducer(paired, range(0, paired.rank, 2))
    if keep:
        return prims.reshape(result, left)
    for i in reversed(range(x.rank)):
        left[i:-1] = [dims.choose(hits[i], left[j + 1], left[j]) for j in range(i, x.rank - 1)]
    return prims.reshape(result, left[: max(x.rank - len(axes), 0)])


def _reduced(
    reducer: Reducer, x: Value, context: Context, axes: Shape = (), keep: bool = False
) -> Value:
    """No axes stand for all of them."""
    positions = tuple(_position(axis, x.rank) for axis in axes)
    if x.rank == 0 or not axes:
        positions = tuple(range(x.rank))
    if dims.is_static(positions):
        fixed = sorted(set(dims.static_shape(positions)))
        result = reducer(x, fixed) if keep else prims.squeeze(reducer(x, fixed), fixed)
    else:
        result = _over_computed_axes(reducer, x, positions, keep)
    return at_writers_rank(result, context)


def _reduction(op: ops.Reduction, reducer: Reducer, x: Value) -> Value:
    return _reduced(reducer, x, op.context, () if op.reduce_all else op.axis, op.keepdim)


def _logsumexp(x: Value, axes: Sequence[int]) -> Value:
    largest = _largest(x, axes)
    return largest + prims.apply("log", _sum(prims.apply("exp", x - largest), axes))


def _norm(order: float) -> Reducer:
    def reducer(x: Value, axes: Sequence[int]) -> Value:
        if order == 0:
            return _sum(prims.cast(prims.cast(x, BOOL), x.dtype), axes)
        if order == 2:
            # The root's slope at 0 is infinite, but Paddle gives a zero vector no gradient.
            is_zero = prims.equal(squares := _sum(x * x, axes), 0)
            return prims.select(is_zero, 0, prims.apply("sqrt", prims.select(is_zero, 1, squares)))
        sizes = prims.apply("abs", x)
        if math.isinf(order):
            return (_largest if order > 0 else _smallest)(sizes, axes)
        total = _sum(power(sizes, scalar(order, x.dtype)), axes)
        return power(total, scalar(1 / order, x.dtype))

    return reducer


_REDUCERS: dict[type[ops.Reduction], Reducer] = {
    ops.Mean: _mean,
    ops.Prod: _combining("multiply"),
    ops.Max: _largest,
    ops.Min: _smallest,
    ops.Logsumexp: _logsumexp,
    ops.FrobeniusNorm: _norm(2),
}


@lowers(*_REDUCERS)
def reduction(op: ops.Reduction) -> Value:
    return _reduction(op, _REDUCERS[type(op)], op.x)


@lowers(ops.All, ops.Any)
def quantifier(op: ops.Reduction) -> Value:
    return _reduction(
        op, _smallest if isinstance(op, ops.All) else _largest, prims.cast(op.x, BOOL)
    )


@lowers(ops.Sum)
def sum_(op: ops.Sum) -> Value:
    widens = op.x.dtype == BOOL or (op.x.dtype == INT32 and op.context.writer >= (2, 3))
    dtype = (INT64 if widens else op.x.dtype) if op.dtype is None else op.dtype
    return _reduction(op, _largest if dtype == BOOL else _sum, prims.cast(op.x, dtype))


@lowers(ops.MeanAll)
def mean_all(op: ops.MeanAll) -> Value:
    return _reduced(_mean, op.x, op.context)


@lowers(ops.PNorm)
def p_norm(op: ops.PNorm) -> Value:
    axes = () if op.asvector else (op.axis,)
    norms = _reduced(_norm(op.porder), op.x, op.context, axes, op.keepdim)
    is_scalar = op.context.writer < (2, 1) and op.x.rank == 1 and not (op.keepdim or op.asvector)
    return prims.reshape(norms, ()) if is_scalar else norms


@lowers(ops.Dist)
def dist(op: ops.Dist) -> Value:
    x, y = promoted(op.x, op.y)
    return _reduced(_norm(op.p), x - y, op.context)


@lowers(ops.Norm)
def norm(op: ops.Norm) -> Value:
    return op.x / prims.apply("sqrt", _sum(op.x * op.x, [op.axis]) + op.epsilon)


def _running(op: ops.Running, x: Value, axis: int) -> Value:
    adds = isinstance(op, ops.Cumsum)
    if op.reverse:
        x = prims.flip(x, axis)
    if op.exclusive:
        widths = [(int(i == axis), 0) for i in range(x.rank)]
        shifted = prims.narrow(prims.pad(x, widths, 0 if adds else 1), axis, 0, x.shape[axis])
        copies_lone = adds and op.context.writer >= (2, 5) and not dims.proven(x.size >= 2)
        x = prims.select(prims.from_sizes(x.size) > 1, shifted, x) if copies_lone else shifted
    totals = prims.accumulate("add" if adds else "multiply", x, axis)
    return prims.flip(totals, axis) if op.reverse else totals


@lowers(ops.Cumsum, ops.Cumprod)
def running_total(op: ops.Running) -> Value:
    x = prims.reshape(op.x, (op.x.size,)) if op.flatten else op.x
    axis = _position(op.axis, x.rank)
    if isinstance(axis, int) and x.rank:
        return _running(op, x, axis)
    before = dims.product(dims.choose(axis > i, n, 1) for i, n in enumerate(x.shape))
    along = dims.product(dims.choose(dims.equal(axis, i), n, 1) for i, n in enumerate(x.shape))
    after = dims.product(dims.choose(i > axis, n, 1) for i, n in enumerate(x.shape))
    return prims.reshape(_running(op, prims.reshape(x, (before, along, after)), 1), x.shape)
