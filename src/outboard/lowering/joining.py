"""Joining and splitting."""

import functools
import itertools
import operator
from collections.abc import Sequence

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Dim, Value, dims
from outboard.ir.types import replaced
from outboard.lowering import positions
from outboard.ops.dispatch import lowers
from outboard.ops.records import joining as ops

# Far more than any model has, and few enough that a damaged file cannot exhaust the memory.
_MOST_PARTS = 1 << 16


@lowers(ops.Concat)
def concat(op: ops.Concat) -> Value:
    return prims.concat(op.x, op.axis)


@lowers(ops.Stack)
def stack(op: ops.Stack) -> Value:
    return prims.stack(op.x, op.axis)


def _check_count(count: Dim) -> None:
    if isinstance(count, int) and not 0 < count <= _MOST_PARTS:
        raise OperandError(f"there would be {count} parts, but there can be 1 to {_MOST_PARTS}.")


def _split(x: Value, axis: int, sections: Sequence[Dim], count: int) -> tuple[Value, ...]:
    total = x.shape[prims.normalize_axis(axis, x.rank)]
    if count or not sections:
        _check_count(count)
        sections = [total // count] * count
    left = total - sum(positions.unless_negative(size, 0) for size in sections)
    sizes = [positions.unless_negative(size, left) for size in sections]
    message = "parts that add up to {} do not fill an axis of size {}."
    prims.require(dims.equal(sum(sizes), total), message, sum(sizes), total)
    starts = itertools.accumulate(sizes, initial=0)
    return tuple(prims.narrow(x, axis, at, size) for at, size in zip(starts, sizes, strict=False))


@lowers(ops.Split)
def split(op: ops.Split) -> tuple[Value, ...]:
    return _split(op.x, op.axis, op.sections, op.num)


@lowers(ops.SplitWithNum)
def split_with_num(op: ops.SplitWithNum) -> tuple[Value, ...]:
    return _split(op.x, op.axis, (), op.num)


@lowers(ops.Unstack, ops.Unbind)
def unstack(op: ops.Unstack | ops.Unbind) -> tuple[Value, ...]:
    axis = prims.normalize_axis(op.axis, op.x.rank)
    count = op.num if isinstance(op, ops.Unstack) and op.num > 0 else op.x.shape[axis]
    _check_count(count)
    return tuple(positions.unstack(prims.conform(op.x, replaced(op.x.shape, axis, count)), axis))


def _columns(op: ops.Partial) -> list[Value]:
    prims.require_rank(op.x[0], 2)
    shape = op.x[0].shape
    start = op.start_index + shape[1] if op.start_index < 0 else op.start_index
    length = shape[1] - start if op.length < 0 else op.length
    return [prims.narrow(prims.conform(x, shape), 1, start, length) for x in op.x]


@lowers(ops.PartialConcat)
def partial_concat(op: ops.PartialConcat) -> Value:
    return prims.concat(_columns(op), 1)


@lowers(ops.PartialSum)
def partial_sum(op: ops.PartialSum) -> Value:
    return functools.reduce(operator.add, _columns(op))
