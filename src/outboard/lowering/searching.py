"""Searching and sorting."""

from typing import Literal

import numpy as np

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Dim, Value, dims
from outboard.ir.types import BOOL, INT32, INT64
from outboard.lowering.positions import flat, true_coordinates
from outboard.ops.dispatch import lowers
from outboard.ops.records import searching as ops
from outboard.prims.reduction import identity


@lowers(ops.Argmax, ops.Argmin)
def arg_extreme(op: ops.ArgExtreme) -> Value:
    everywhere = op.flatten or op.axis is None
    x, axis = (flat(op.x), 0) if everywhere or op.x.rank == 0 else (op.x, op.axis or 0)
    combiner: Literal["maximum", "minimum"] = "maximum" if isinstance(op, ops.Argmax) else "minimum"
    if x.dtype.kind == "f":
        x = prims.select(prims.is_nan(x), identity(combiner, x.dtype), x)
    found = prims.arg_extreme(combiner, x, axis)
    if everywhere and op.context.writer < (2, 5):
        return prims.cast(found, op.dtype)
    if not op.keepdim:
        found = prims.squeeze(found, [axis])
    elif everywhere:
        found = prims.reshape(found, (1,) * op.x.rank)
    return prims.cast(found, op.dtype)


def _ranked(x: Value, axis: int, count: Dim | None, *, descending: bool) -> tuple[Value, Value]:
    """The first `count` elements in sorted order, or all of them, and their positions."""
    if x.rank == 0:
        return x, prims.constant(0, INT64)
    size = x.shape[prims.normalize_axis(axis, x.rank)]
    count = size if count is None else count
    prims.require(count <= size, "k is {}, but the axis has size {}.", count, size)
    if count == 1 and descending:
        order = prims.arg_extreme("maximum", x, axis)
    else:
        order = prims.narrow(prims.argsort(x, axis, descending=descending), axis, 0, count)
    return prims.gather(x, *prims.indices_along(order, axis)), order


@lowers(ops.Argsort)
def argsort(op: ops.Argsort) -> tuple[Value, Value]:
    return _ranked(op.x, op.axis, None, descending=op.descending)


@lowers(ops.Topk)
def topk(op: ops.Topk) -> tuple[Value, Value]:
    return _ranked(op.x, op.axis, op.k, descending=op.largest)


@lowers(ops.Kthvalue)
def kthvalue(op: ops.Kthvalue) -> tuple[Value, ...]:
    smallest = _ranked(op.x, op.axis, op.k, descending=False)
    if op.x.rank == 0:
        return smallest
    last = (prims.narrow(x, op.axis, op.k - 1, 1) for x in smallest)
    return tuple(x if op.keepdim else prims.squeeze(x, [op.axis]) for x in last)


@lowers(ops.Searchsorted)
def searchsorted(op: ops.Searchsorted) -> Value:
    table, size = op.sorted_sequence, op.sorted_sequence.shape[-1]
    common = np.promote_types(table.dtype, op.values.dtype)
    values = prims.cast(op.values, common)
    if table.rank > 1:
        values = prims.conform(values, table.shape[:-1] + values.shape[-1:], "`values`")

    def any_open(low: Value, high: Value) -> Value:
        return prims.reduce("maximum", low < high, range(values.rank))

    def bisect(low: Value, high: Value) -> list[Value]:
        middle = prims.minimum((low + high) / 2, size - 1)
        places = prims.indices_along(middle, -1) if table.rank > 1 else [middle]
        met = prims.cast(prims.gather(table, *places), common)
        is_beyond = met <= values if op.right else met < values
        low, high = prims.select(is_beyond, middle + 1, low), prims.select(is_beyond, high, middle)
        return [any_open(low, high), low, high]

    bounds = [prims.full(values.shape, end, INT64) for end in (0, size)]
    found = prims.while_loop(any_open(*bounds), bounds, bisect)[0]
    if common.kind == "f":
        found = prims.select(prims.apply("abs", values) < np.inf, found, size)
    return prims.cast(found, INT32 if op.out_int32 else INT64)


@lowers(ops.Nonzero)
def nonzero(op: ops.Nonzero) -> Value:
    found = prims.stack(true_coordinates(prims.cast(op.x, BOOL)), 1)
    return prims.narrow(found, 1, 0, op.x.rank)


@lowers(ops.MaskedSelect)
def masked_select(op: ops.MaskedSelect) -> Value:
    prims.require_kind(op.mask, "b")
    x, mask = map(flat, prims.broadcast_together(op.x, op.mask))
    return prims.gather(x, prims.true_positions(mask))


def _row_order(rows: Value) -> Value:
    """The stable order that sorts a matrix's rows: by each column in turn, from the last."""
    count, width = rows.shape
    if width == 1:
        return prims.argsort(flat(rows))

    def refine(trip: Value, order: Value) -> list[Value]:
        return [prims.gather(order, prims.argsort(prims.gather(rows, order, -trip + (width - 1))))]

    return prims.repeat(width, [prims.iota(count)], refine)[0]


def distinct_rows(rows: Value) -> tuple[Value, Value, Value]:
    """For the distinct rows, in sorted order: first positions, each row's group, and counts."""
    order, steps = _row_order(rows), prims.iota(rows.shape[0])
    ranked = prims.gather(rows, order)
    previous = prims.gather(ranked, prims.maximum(steps - 1, 0))
    is_first = prims.reduce("maximum", ~prims.equal(ranked, previous), [1]) | prims.equal(steps, 0)
    firsts = prims.gather(order, prims.true_positions(is_first))
    groups = prims.accumulate("add", prims.cast(is_first, INT64), 0) - 1
    counts = prims.scatter("add", prims.full_like(firsts, 0), prims.constant(1, INT64), groups)
    return firsts, prims.scatter("set", steps, groups, order), counts


@lowers(ops.Unique)
def unique(op: ops.Unique) -> tuple[Value | None, ...]:
    if len(op.axis) > 1:
        raise OperandError(f"`axis` is {list(op.axis)}, but must be one axis or none.")
    x, axis = (op.x, op.axis[0]) if op.axis else (flat(op.x), 0)
    axis = prims.normalize_axis(axis, x.rank)
    # Swapping the axes, rather than moving one, decides how Paddle orders the slices.
    slices = prims.transpose(x, [{0: axis, axis: 0}.get(a, a) for a in range(x.rank)])
    rows = prims.reshape(slices, (slices.shape[0], dims.product(slices.shape[1:])))
    firsts, inverse, counts = distinct_rows(rows)
    if by_occurrence := op.context.is_legacy and not op.is_sorted:
        order = prims.argsort(firsts)
        firsts, counts = prims.gather(firsts, order), prims.gather(counts, order)
        inverse = prims.gather(prims.argsort(order), inverse)
    return (
        prims.gather(x, firsts, axis=axis),
        prims.cast(firsts, op.dtype) if op.return_index else None,
        prims.cast(inverse, op.dtype) if op.return_inverse or by_occurrence else None,
        prims.cast(counts, op.dtype) if op.return_counts else None,
    )
