"""Checks indices, and merges several into one: Relax's operators check none."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from outboard import prims
from outboard.export.relax.primitives import Checked
from outboard.ir import Dim, Node, Value, dims

_OUT_OF_RANGE = "an index is out of range for its axis."


def _limit(index: Value, *, upper: bool) -> Dim | None:
    """A number that no element of `index` is above, or below."""
    pick = dims.maximum if upper else dims.minimum
    match index.primitive:
        case prims.Constant(array) if array.size:
            return int(array.max() if upper else array.min())
        case prims.Sizes((element,)):
            return element
        case prims.Iota(size):
            return size - 1 if upper else 0
        case prims.Reshape() | prims.Broadcast():
            return _limit(index.operands[0], upper=upper)
        case prims.Apply("maximum" | "minimum" as function):
            a, b = (_limit(operand, upper=upper) for operand in index.operands)
            if (function == "minimum") == upper:
                return a if b is None else b
            return None if a is None or b is None else pick(a, b)
    return None


def empty_axis_guard(node: Node) -> prims.Guard | None:
    """An index is moved into range before it is used, and an empty axis has no range.

    This is no node of the graph: a loop is first traced with the sizes it starts from.
    """
    if not isinstance(node.primitive, prims.Gather | prims.Scatter):
        return None
    size = node.operands[0].shape[node.primitive.axis]
    condition = dims.any_of(size > 0, node.operands[-1].size <= 0)
    return None if dims.proven(condition) else prims.Guard(condition, _OUT_OF_RANGE, ())


def _inside(index: Value, size: Dim) -> Value:
    low, high = _limit(index, upper=False), _limit(index, upper=True)
    if low is not None and high is not None:
        not_negative = dims.proven(low >= 0) or low == dims.minimum(0, size - 1)
        if not_negative and dims.proven(high < size):
            return index
    clipped = prims.clip(index, 0, size - 1)
    return prims.emit(Checked(_OUT_OF_RANGE), clipped, ~prims.equal(index, clipped))


def _merged(x: Value, axis: int, indices: Sequence[Value]) -> tuple[Value, Value]:
    """`x` with its indexed axes as one, and the positions along that."""
    end = axis + len(indices)
    sizes = x.shape[axis:end]
    position = _inside(indices[0], sizes[0])
    for index, size in zip(indices[1:], sizes[1:], strict=True):
        position = position * size + _inside(index, size)
    return prims.reshape(x, (*x.shape[:axis], dims.product(sizes), *x.shape[end:])), position


def gather(primitive: prims.Gather, x: Value, *indices: Value) -> Value:
    return prims.emit(primitive, *_merged(x, primitive.axis, indices))


def scatter(primitive: prims.Scatter, x: Value, updates: Value, *indices: Value) -> Value:
    """As a scatter along the second of three axes, by a vector of positions."""
    axis = primitive.axis
    table, position = _merged(x, axis, indices)
    before, after = dims.product(table.shape[:axis]), dims.product(table.shape[axis + 1 :])
    table = prims.reshape(table, (before, table.shape[axis], after))
    updates = prims.reshape(updates, (before, position.size, after))
    positions = prims.reshape(position, (position.size,))
    return prims.reshape(prims.emit(replace(primitive, axis=1), table, updates, positions), x.shape)
