"""Repeating and reordering."""

import functools
from collections.abc import Sequence

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Dim, Value, dims
from outboard.ir.types import INT64, replaced
from outboard.lowering.numeric import scalar
from outboard.lowering.positions import flat, unless_negative
from outboard.ops.dispatch import lowers
from outboard.ops.records import repeating as ops


def _expand(x: Value, shape: Sequence[Dim]) -> Value:
    added = max(len(shape) - x.rank, 0)
    return prims.broadcast_to(x, (*shape[:added], *map(unless_negative, shape[added:], x.shape)))


@lowers(ops.Expand)
def expand(op: ops.Expand) -> Value:
    return _expand(op.x, op.shape)


@lowers(ops.ExpandAs)
def expand_as(op: ops.ExpandAs) -> Value:
    return _expand(op.x, op.target_shape if op.y is None else op.y.shape)


@lowers(ops.BroadcastTensors)
def broadcast_tensors(op: ops.BroadcastTensors) -> tuple[Value, ...]:
    return tuple(prims.broadcast_together(*op.x))


def _repeat(x: Value, axis: int, times: Dim, *, whole: bool) -> Value:
    """Repeats an axis as a whole, or each of its slices in turn."""
    if times == 1:
        return x
    shape, new = replaced(x.shape, axis, x.shape[axis] * times), axis if whole else axis + 1
    if x.shape[axis] == 1:
        return prims.broadcast_to(x, shape)
    x = prims.unsqueeze(x, new)
    return prims.reshape(prims.broadcast_to(x, replaced(x.shape, new, times)), shape)


@lowers(ops.Tile)
def tile(op: ops.Tile) -> Value:
    x = prims.reshape(op.x, (1,) * (len(op.repeat_times) - op.x.rank) + op.x.shape)
    for axis, times in enumerate(op.repeat_times, x.rank - len(op.repeat_times)):
        x = _repeat(x, axis, times, whole=True)
    return x


def repeated_positions(counts: Value) -> Value:
    """Each position of `counts`, as many times as it says."""
    (fewest,) = prims.to_sizes(prims.reduce("minimum", prims.minimum(counts, 0), [0]), "count")
    prims.require(fewest >= 0, "a slice cannot be repeated {} times.", fewest)
    (total,) = prims.to_sizes(prims.reduce("add", counts, [0]), "count", counts=True)
    ends = prims.accumulate("add", counts, 0)
    ended = prims.scatter("add", prims.full([total + 1], 0, INT64), prims.constant(1, INT64), ends)
    return prims.accumulate("add", prims.narrow(ended, 0, 0, total), 0)


@lowers(ops.RepeatInterleave)
def repeat_interleave(op: ops.RepeatInterleave) -> Value:
    x = flat(op.x) if op.axis is None else op.x
    axis = prims.normalize_axis(op.axis or 0, x.rank)
    if op.repeats is None:
        return _repeat(x, axis, op.times, whole=False)
    prims.require_kind(op.repeats, "if")  # A plain number arrives in the dtype of x.
    counts = prims.cast(flat(op.repeats), INT64)
    if counts.size == 1:
        return _repeat(x, axis, *prims.to_sizes(counts, "repeats"), whole=False)
    return prims.gather(
        x, repeated_positions(prims.conform(counts, [x.shape[axis]], "`repeats`")), axis=axis
    )


@lowers(ops.Flip)
def flip(op: ops.Flip) -> Value:
    if op.x.rank == 0:
        return op.x
    axes = sorted({prims.normalize_axis(axis, op.x.rank) for axis in op.axis})
    return functools.reduce(prims.flip, axes, op.x)


@lowers(ops.Roll)
def roll(op: ops.Roll) -> Value:
    x, axes = (op.x, op.axis) if op.axis else (flat(op.x), (0,))
    if len(axes) != len(op.shifts):
        raise OperandError(f"there are {len(op.shifts)} shifts for {len(axes)} axes.")
    for axis, shift in zip(axes, op.shifts, strict=True):
        size = x.shape[prims.normalize_axis(axis, x.rank)]
        if (moved := shift % dims.maximum(size, 1)) != 0:
            kept = size - moved
            x = prims.concat(
                [prims.narrow(x, axis, kept, moved), prims.narrow(x, axis, 0, kept)], axis
            )
    return prims.reshape(x, op.x.shape)


@lowers(ops.Tril, ops.Triu, ops.TrilTriu)
def triangle(op: ops.Triangle) -> Value:
    rows, columns = (op.x.shape[prims.normalize_axis(axis, op.x.rank)] for axis in (-2, -1))
    above = prims.iota(columns) - prims.iota(rows, 0, 2)
    lower = op.lower if isinstance(op, ops.TrilTriu) else isinstance(op, ops.Tril)
    return prims.select(above <= op.diagonal if lower else above >= op.diagonal, op.x, 0)


def offset_diagonal(x: Value, offset: int) -> Value:
    """A diagonal of the last two axes."""
    row, column = max(-offset, 0), max(offset, 0)
    steps = prims.iota(dims.maximum(dims.minimum(x.shape[-2] - row, x.shape[-1] - column), 0))
    return prims.gather(x, steps + row, steps + column, axis=-2)


@lowers(ops.Diagonal)
def diagonal(op: ops.Diagonal) -> Value:
    pair = [prims.normalize_axis(axis, op.x.rank) for axis in (op.axis1, op.axis2)]
    others = [axis for axis in range(op.x.rank) if axis not in pair]
    return offset_diagonal(prims.transpose(op.x, others + pair), op.offset)


@lowers(ops.Diag)
def diag(op: ops.Diag) -> Value:
    prims.require_rank(op.x, 0, 1, 2)
    if op.x.rank == 2:
        return offset_diagonal(op.x, op.offset)
    by_column = prims.pad(flat(op.x), [(max(op.offset, 0), max(-op.offset, 0))])
    above = prims.iota(by_column.size) - prims.iota(by_column.size, 0, 2)
    return prims.select(
        prims.equal(above, op.offset), by_column, scalar(op.padding_value, op.x.dtype)
    )
