"""Reshaping."""

import functools
from collections.abc import Sequence

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Dim, Shape, Value, dims
from outboard.lowering.positions import flat, is_data, unless_negative
from outboard.ops.dispatch import lowers
from outboard.ops.records import reshaping as ops


def _unless_zero(op: ops.Reshape, size: Dim, axis: int) -> Dim:
    x = op.x
    copies = op.context.writer < (3, 0) or x.size > 0
    if axis >= x.rank or dims.refuted(copies):
        return size
    if is_data(size):
        return dims.choose(dims.all_of(dims.equal(size, 0), copies), x.shape[axis], size)
    return x.shape[axis] if size == 0 else size


def _left_over(old: Shape, new: Sequence[Dim]) -> Dim:
    """What -1 stands for. Sizes of zero cancel if there are as many on both sides."""
    if old.count(0) == new.count(0):
        old, new = (tuple(size for size in shape if size != 0) for shape in (old, new))
    return dims.floordiv(dims.product(old), dims.product(new))


@lowers(ops.Reshape)
def reshape(op: ops.Reshape) -> Value:
    if op.shape.count(-1) > 1 or any(dims.refuted(size + 1 >= 0) for size in op.shape):
        raise OperandError(f"the shape is {list(op.shape)}, but may hold only one -1 below zero.")
    shape = [_unless_zero(op, size, axis) for axis, size in enumerate(op.shape)]
    left = _left_over(op.x.shape, [unless_negative(size, 1) for size in shape])
    return prims.reshape(op.x, (unless_negative(size, left) for size in shape))


@lowers(ops.Transpose)
def transpose(op: ops.Transpose) -> Value:
    return prims.transpose(op.x, op.perm)


@lowers(ops.Squeeze)
def squeeze(op: ops.Squeeze) -> Value:
    x = op.x
    if x.rank == 0:
        return x
    axes = sorted({prims.normalize_axis(axis, x.rank) for axis in op.axis or range(x.rank)})
    certain = [axis for axis in axes if x.shape[axis] == 1]
    possible = [axis for axis in axes if dims.can_be_one(x.shape[axis])]
    choices = [possible, certain] if op.axis else [certain, possible]
    declared = op.context.declared.get("out")
    fitting = (c for c in choices if declared is not None and x.rank - len(c) == len(declared))
    removed = next(fitting, choices[0])
    for axis in possible:
        is_one = dims.equal(x.shape[axis], 1)
        prims.require(
            is_one if axis in removed else dims.negate(is_one),
            f"axis {axis} has size {{}}, which would change the rank of the result. "
            "Export the model with that size fixed, or squeeze only axes that are always 1.",
            x.shape[axis],
        )
    kept = (size for axis, size in enumerate(x.shape) if axis not in removed)
    return prims.reshape(x, kept)


@lowers(ops.Unsqueeze)
def unsqueeze(op: ops.Unsqueeze) -> Value:
    return functools.reduce(prims.unsqueeze, op.axis, op.x)


@lowers(ops.Flatten)
def flatten(op: ops.Flatten) -> Value:
    x = op.x if op.x.rank else flat(op.x)
    first, last = (prims.normalize_axis(axis, x.rank) for axis in (op.start_axis, op.stop_axis))
    if first > last:
        raise OperandError(f"`start_axis` is {first}, which is after `stop_axis`, {last}.")
    merged = dims.product(x.shape[first : last + 1])
    return prims.reshape(x, (*x.shape[:first], merged, *x.shape[last + 1 :]))


@lowers(ops.Flatten2)
def flatten2(op: ops.Flatten2) -> Value:
    if not 0 <= op.axis <= op.x.rank:
        raise OperandError(f"`axis` is {op.axis}, but must be from 0 to {op.x.rank}.")
    return prims.reshape(op.x, map(dims.product, (op.x.shape[: op.axis], op.x.shape[op.axis :])))
