"""Primitives that rearrange elements and compute nothing."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from outboard.errors import OperandError
from outboard.ir import Array, Dim, Primitive, Requirement, Shape, TensorType, Value, dims
from outboard.ir.dims import static, static_shape
from outboard.ir.types import INT64, replaced
from outboard.prims.core import (
    SymbolicEvaluation,
    constant,
    emit,
    normalize_axis,
    require_equal,
    require_rank,
    require_same_dtype,
)


def not_negative(shape: Iterable[Dim]) -> Iterator[Requirement]:
    for size in shape:
        yield Requirement(size >= 0, "a result would have the negative size {}.", (size,))


@dataclass(frozen=True)
class Iota(Primitive):
    """0, 1, 2, ... as an int64 vector."""

    size: Dim

    def infer(self) -> TensorType:
        return TensorType(INT64, (self.size,))

    def requirements(self) -> Iterable[Requirement]:
        return not_negative([self.size])

    def evaluate(self) -> Array:
        return np.arange(static(self.size), dtype=INT64)


@dataclass(frozen=True)
class Broadcast(Primitive, SymbolicEvaluation):
    """Repeats axes of size 1. The rank stays. Whether a symbolic size is 1 is seen on each run."""

    shape: Shape

    def infer(self, x: TensorType) -> TensorType:
        require_rank(x, len(self.shape))
        return x.with_shape(self.shape)

    def requirements(self, x: TensorType) -> Iterator[Requirement]:
        yield from not_negative(new for new in self.shape if new not in x.shape)
        for old, new in zip(x.shape, self.shape, strict=True):
            if old not in (1, new):
                fits = dims.any_of(dims.equal(old, new), dims.equal(old, 1))
                yield Requirement(fits, "sizes {} and {} do not broadcast.", (old, new))

    def evaluate(self, x: Array) -> Array:
        return np.broadcast_to(x, static_shape(self.shape))


@dataclass(frozen=True)
class Reshape(Primitive, SymbolicEvaluation):
    shape: Shape

    def infer(self, x: TensorType) -> TensorType:
        return x.with_shape(self.shape)

    def requirements(self, x: TensorType) -> Iterator[Requirement]:
        yield from not_negative(new for new in self.shape if new not in x.shape)
        message = "{} elements do not fill the shape [" + ", ".join(["{}"] * len(self.shape)) + "]."
        fits = dims.equal(x.size, dims.product(self.shape))
        yield Requirement(fits, message, (x.size, *self.shape))

    def evaluate(self, x: Array) -> Array:
        return x.reshape(static_shape(self.shape))


@dataclass(frozen=True)
class Transpose(Primitive, SymbolicEvaluation):
    order: tuple[int, ...]

    def infer(self, x: TensorType) -> TensorType:
        if sorted(self.order) != list(range(x.rank)):
            raise OperandError(f"{list(self.order)} is no ordering of {x.rank} axes.")
        return x.with_shape(x.shape[axis] for axis in self.order)

    def evaluate(self, x: Array) -> Array:
        return x.transpose(self.order)


@dataclass(frozen=True)
class Slice(Primitive, SymbolicEvaluation):
    """`size` elements along one axis, from `start`, `step` apart. All must exist."""

    axis: int
    start: Dim
    size: Dim
    step: Dim = 1

    def infer(self, x: TensorType) -> TensorType:
        return x.with_shape(replaced(x.shape, self.axis, self.size))

    def requirements(self, x: TensorType) -> Iterator[Requirement]:
        yield from not_negative([self.size])
        extent, last = x.shape[self.axis], self.start + (self.size - 1) * self.step
        inside = dims.all_of(self.start >= 0, last >= 0, self.start < extent, last < extent)
        yield Requirement(
            dims.any_of(self.size <= 0, inside),
            "positions {} to {} do not all exist on an axis of size {}.",
            (self.start, last, extent),
        )

    def evaluate(self, x: Array) -> Array:
        positions = static(self.start) + static(self.step) * np.arange(static(self.size))
        return np.take(x, positions, self.axis)


@dataclass(frozen=True)
class Concat(Primitive, SymbolicEvaluation):
    axis: int

    def infer(self, *parts: TensorType) -> TensorType:
        require_same_dtype(*parts)
        assert len({replaced(part.shape, self.axis, 0) for part in parts}) == 1
        total = sum(part.shape[self.axis] for part in parts)
        return parts[0].with_shape(replaced(parts[0].shape, self.axis, total))

    def evaluate(self, *parts: Array) -> Array:
        return np.concatenate(parts, self.axis)


@dataclass(frozen=True)
class Pad(Primitive):
    """Surrounds a tensor with a scalar. `widths` holds (before, after) for each axis."""

    widths: tuple[tuple[Dim, Dim], ...]

    def infer(self, x: TensorType, fill: TensorType) -> TensorType:
        require_rank(x, len(self.widths))
        assert fill == x.with_shape(())
        return x.with_shape(n + a + b for n, (a, b) in zip(x.shape, self.widths, strict=True))

    def requirements(self, x: TensorType, fill: TensorType) -> Iterator[Requirement]:
        for width in (width for pair in self.widths for width in pair):
            yield Requirement(width >= 0, "the padding {} is negative.", (width,))

    def evaluate(self, x: Array, fill: Array) -> Array:
        widths = [static_shape(pair) for pair in self.widths]
        return np.pad(x, widths, constant_values=fill)


def reshape(x: Value, shape: Iterable[Dim]) -> Value:
    shape = tuple(shape)
    if shape == x.shape:
        return x
    if isinstance(x.primitive, Reshape):
        return reshape(x.operands[0], shape)
    return emit(Reshape(shape), x)


def conform(x: Value, shape: Iterable[Dim], what: str = "an operand") -> Value:
    """`x` under another spelling of its shape, guarded wherever the two may differ."""
    shape = tuple(shape)
    require_rank(x, len(shape), what=what)
    for axis, (actual, expected) in enumerate(zip(x.shape, shape, strict=True)):
        require_equal(actual, expected, f"axis {axis} of {what}")
    return reshape(x, shape)


def common_size(sizes: Iterable[Dim]) -> Dim:
    """The most telling spelling of sizes that must be equal."""
    return min(sizes, key=lambda size: isinstance(size, dims.Expr))


def unsqueeze(x: Value, axis: int) -> Value:
    axis = normalize_axis(axis, x.rank + 1)
    return reshape(x, (*x.shape[:axis], 1, *x.shape[axis:]))


def squeeze(x: Value, axes: Iterable[int]) -> Value:
    dropped = {normalize_axis(axis, x.rank) for axis in axes}
    for axis in sorted(dropped):
        require_equal(x.shape[axis], 1, f"the size of axis {axis}")
    return reshape(x, (size for axis, size in enumerate(x.shape) if axis not in dropped))


def along(vector: Value, axis: int, rank: int) -> Value:
    """A vector's elements on `axis` of a tensor whose other sizes are 1."""
    return reshape(vector, replaced((1,) * rank, normalize_axis(axis, rank), vector.size))


def iota(size: Dim, axis: int = 0, rank: int = 1) -> Value:
    return along(emit(Iota(size)), axis, rank)


def broadcast_to(x: Value, shape: Iterable[Dim]) -> Value:
    """As in NumPy: axes are added in front, and those of size 1 repeat."""
    shape = tuple(shape)
    if x.rank > len(shape):
        raise OperandError(f"{x.type} does not broadcast to rank {len(shape)}.")
    x = reshape(x, (1,) * (len(shape) - x.rank) + x.shape)
    return x if x.shape == shape else emit(Broadcast(shape), x)


def broadcast_shapes(*shapes: Shape) -> Shape:
    rank = max(map(len, shapes))
    aligned = ((1,) * (rank - len(shape)) + shape for shape in shapes)
    return tuple(dims.broadcast(*sizes) for sizes in zip(*aligned, strict=True))


def broadcast_together(*operands: Value) -> list[Value]:
    shape = broadcast_shapes(*(operand.shape for operand in operands))
    return [broadcast_to(operand, shape) for operand in operands]


def transpose(x: Value, order: Iterable[int]) -> Value:
    order = tuple(normalize_axis(axis, x.rank) for axis in order)
    if order == tuple(range(x.rank)):
        return x
    if isinstance(x.primitive, Transpose) and len(order) == x.rank:
        return transpose(x.operands[0], [x.primitive.order[axis] for axis in order])
    return emit(Transpose(order), x)


def move_axis(x: Value, source: int, destination: int) -> Value:
    order = list(range(x.rank))
    order.insert(normalize_axis(destination, x.rank), order.pop(normalize_axis(source, x.rank)))
    return transpose(x, order)


def narrow(x: Value, axis: int, start: Dim, size: Dim, step: Dim = 1) -> Value:
    axis = normalize_axis(axis, x.rank)
    if (start, size, step) == (0, x.shape[axis], 1):
        return x
    return emit(Slice(axis, start, size, step), x)


def flip(x: Value, axis: int) -> Value:
    size = x.shape[normalize_axis(axis, x.rank)]
    return x if size == 1 else narrow(x, axis, size - 1, size, -1)


def concat(parts: Sequence[Value], axis: int) -> Value:
    axis = normalize_axis(axis, parts[0].rank)
    for part in parts:
        require_rank(part, parts[0].rank)
    shape = tuple(map(common_size, zip(*(part.shape for part in parts), strict=True)))
    parts = [conform(part, replaced(shape, axis, part.shape[axis])) for part in parts]
    return parts[0] if len(parts) == 1 else emit(Concat(axis), *parts)


def stack(parts: Sequence[Value], axis: int) -> Value:
    return concat([unsqueeze(part, axis) for part in parts], axis)


def pad(x: Value, widths: Iterable[tuple[Dim, Dim]], fill: Value | float = 0) -> Value:
    widths = tuple(widths)
    if widths == ((0, 0),) * x.rank:
        return x
    scalar = reshape(fill, ()) if isinstance(fill, Value) else constant(fill, x.dtype)
    require_same_dtype(x, scalar)
    return emit(Pad(widths), x, scalar)


def pad_or_crop(
    x: Value, first_axis: int, padding: Sequence[tuple[Dim, Dim]], fill: float = 0
) -> Value:
    """Pads some adjacent axes. A negative width crops."""
    widths: list[tuple[Dim, Dim]] = [(0, 0)] * x.rank
    for axis, (before, after) in enumerate(padding, first_axis):
        size = x.shape[axis]
        grows = dims.proven(size <= size + after)
        widths[axis] = dims.maximum(before, 0), after if grows else dims.maximum(after, 0)
    padded = pad(x, widths, fill)
    for axis, (before, after) in enumerate(padding, first_axis):
        size = x.shape[axis] + before + after
        padded = narrow(padded, axis, dims.maximum(-before, 0), size)
    return padded


def spread(x: Value, axis: int, gap: int) -> Value:
    """Put gap - 1 zeros after each element."""
    if gap == 1:
        return x
    widths = [(0, gap - 1 if a == axis + 1 else 0) for a in range(x.rank + 1)]
    padded = pad(unsqueeze(x, axis + 1), widths)
    return reshape(padded, replaced(x.shape, axis, x.shape[axis] * gap))
