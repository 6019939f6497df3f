"""Paddle's conventions for sizes and indices, which several families share."""

from outboard import prims
from outboard.ir import Dim, Value, dims
from outboard.ir.types import INT64


def flat(x: Value) -> Value:
    return prims.reshape(x, (x.size,))


def is_data(size: Dim) -> bool:
    """Whether a size was read from a tensor, and so may be a code such as -1.

    Sizes that follow from shapes are taken at face value, which keeps expressions plain. A guard
    stops the run if one is negative after all.
    """
    return any(symbol.bounds[0] < 0 for symbol in dims.symbols(size))


def unless_negative(size: Dim, substitute: Dim) -> Dim:
    """`size`, or `substitute` where it is a negative code."""
    return (
        dims.choose(size >= 0, size, substitute) if isinstance(size, int) or is_data(size) else size
    )


def count_steps(distance: Dim, step: Dim) -> Dim:
    """The length of range(0, distance, step)."""
    prims.require(dims.any_of(step > 0, step < 0), "a step is 0.")
    ahead, stride = dims.choose(step >= 0, distance, -distance), dims.maximum(step, -step)
    return dims.ceildiv(dims.maximum(ahead, 0), stride)


def wrapped(index: Value, size: Dim) -> Value:
    """Indices of which the negative ones count from the end of an axis."""
    prims.require_kind(index, "i")
    index = prims.cast(index, INT64)
    if (fixed := prims.known(index)) is not None and fixed.dtype != object and (fixed >= 0).all():
        return index
    # An index before the first stays as it is, so that the error shows what was given.
    return prims.select((index < 0) & (index >= -size), index + size, index)


def wrapped_along(x: Value, index: Value, axis: int) -> list[Value]:
    """The coordinates in x that `index` names along one axis."""
    axis = prims.normalize_axis(axis, x.rank)
    prims.require_rank(index, x.rank, what="the index")
    return prims.indices_along(wrapped(index, x.shape[axis]), axis)


def index_list(index: Value) -> Value:
    """An index of rank 0 or 1, which a file may also hold as a column."""
    prims.require_rank(index, 0, 1, 2, what="the index")
    return prims.squeeze(index, [1]) if index.rank == 2 else index


def unstack(x: Value, axis: int) -> list[Value]:
    axis = prims.normalize_axis(axis, x.rank)
    count = dims.static(x.shape[axis], f"the size of axis {axis}")
    return [prims.squeeze(prims.narrow(x, axis, i, 1), [axis]) for i in range(count)]


def coordinates(x: Value, index: Value) -> list[Value]:
    """One index for each leading axis of x, from the last axis of `index`."""
    depth = index.shape[prims.normalize_axis(-1, index.rank)]
    prims.require(depth <= x.rank, "{} coordinates exceed the rank, {}.", depth, x.rank)
    return list(map(wrapped, unstack(index, -1), x.shape))


def true_coordinates(mask: Value) -> list[Value]:
    """For each axis, where the true elements lie, in row-major order."""
    rest, found = prims.true_positions(flat(mask)), []
    for size in reversed(mask.shape[1:]):
        divisor = dims.maximum(size, 1)
        found.append(prims.apply("modulo", rest, divisor))
        rest = prims.apply("floor_divide", rest, divisor)
    return [rest, *reversed(found)]
