"""Arithmetic on shapes and on positions within them."""

from __future__ import annotations

from collections.abc import Sequence

from outboard.ir import dims
from outboard.ir.dims import Condition, Dim, Shape


def inverse(order: Sequence[int]) -> tuple[int, ...]:
    return tuple(sorted(range(len(order)), key=order.__getitem__))


def shifted(index: Shape, origin: Shape) -> Shape:
    return tuple(at + offset for at, offset in zip(index, origin, strict=True))


def is_inside(index: Shape, shape: Shape) -> Condition:
    ends = (at < size for at, size in zip(index, shape, strict=True))
    return dims.all_of(*(at >= 0 for at in index), *ends)


def ravel(index: Shape, shape: Shape) -> Dim:
    offset: Dim = 0
    for position, size in zip(index, shape, strict=True):
        offset = offset * size + position
    return offset


def unravel(offset: Dim, shape: Shape) -> Shape:
    """The inverse of `ravel`. The algebra cancels the divisions if that is applied again."""
    index: list[Dim] = [0] * len(shape)
    wide = [axis for axis, size in enumerate(shape) if size != 1]
    for axis in reversed(wide[1:]):
        offset, index[axis] = offset // shape[axis], offset % shape[axis]
    if wide:
        index[wide[0]] = offset
    return tuple(index)


def reshape_groups(old: Shape, new: Shape) -> list[tuple[list[int], list[int]]]:
    """Runs of old and of new axes that hold the same elements. Axes of size 1 are left out."""
    left, right = ([a for a, size in enumerate(shape) if size != 1] for shape in (old, new))
    groups: list[tuple[list[int], list[int]]] = []
    trailing: list[tuple[list[int], list[int]]] = []
    while left and right and old[left[-1]] == new[right[-1]]:
        trailing.insert(0, ([left.pop()], [right.pop()]))
    while left or right:
        i, j = next(
            (
                (i, j)
                for i in range(1, len(left) + 1)
                for j in range(1, len(right) + 1)
                if dims.product(old[a] for a in left[:i]) == dims.product(new[a] for a in right[:j])
            ),
            (len(left), len(right)),
        )
        groups.append((left[:i], right[:j]))
        left, right = left[i:], right[j:]
    return groups + trailing


def reshape_index(index: Shape, shape: Shape, other: Shape) -> Shape:
    """Where the element at `index` of `shape` is, once the tensor has the `other` shape."""
    result: list[Dim] = [0] * len(other)
    for axes, others in reshape_groups(shape, other):
        offset = ravel(tuple(index[a] for a in axes), tuple(shape[a] for a in axes))
        for axis, at in zip(others, unravel(offset, tuple(other[a] for a in others)), strict=True):
            result[axis] = at
    return tuple(result)


def keeps_order(shape: Shape, order: Sequence[int]) -> bool:
    """Whether a transposition moves only axes of size 1."""
    wide = [axis for axis in order if shape[axis] != 1]
    return wide == sorted(wide)


def window_span(width: Dim, dilation: int, count: Dim = 1, stride: int = 1) -> Dim:
    """How many elements lie under `count` neighbouring windows."""
    return (count - 1) * stride + (width - 1) * dilation + 1


def window_count(padded: Dim, width: Dim, dilation: int, stride: int) -> Dim:
    """How many windows fit an axis of `padded` elements."""
    return (padded - window_span(width, dilation)) // stride + 1
