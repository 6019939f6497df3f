"""Matrix products, convolutions and pooling."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from outboard.errors import OperandError
from outboard.ir import Array, Dim, Primitive, Requirement, Shape, TensorType, Value, dims
from outboard.ir.dims import static_shape
from outboard.ir.shapes import window_count, window_span
from outboard.prims.core import emit, require_equal, require_kind, require_rank, require_same_dtype
from outboard.prims.movement import (
    broadcast_shapes,
    broadcast_to,
    common_size,
    flip,
    move_axis,
    reshape,
)

Padding = tuple[tuple[Dim, Dim], ...]

# Larger windows are summed in float64, as the rounding error grows with the count of terms.
_MOST_NARROW_TERMS = 256
# BLAS sums a product in blocks, but adds those up in the narrow type.
_LONGEST_NARROW_PRODUCT = 4096


@dataclass(frozen=True)
class Matmul(Primitive):
    """[..., M, K] by [..., K, N] with equal leading sizes, or by one shared [K, N]."""

    def infer(self, x: TensorType, y: TensorType) -> TensorType:
        require_same_dtype(x, y)
        require_kind(x, "fi")
        assert x.rank >= 2 and x.shape[-1] == y.shape[-2] and y.shape[:-2] in ((), x.shape[:-2])
        return x.with_shape((*x.shape[:-1], y.shape[-1]))

    def multiply_adds(self, x: TensorType, y: TensorType) -> Dim:
        return x.size * y.shape[-1]

    def evaluate(self, x: Array, y: Array) -> Any:
        if x.dtype.kind == "f" and x.shape[-1] > _LONGEST_NARROW_PRODUCT:
            cuts = range(_LONGEST_NARROW_PRODUCT, x.shape[-1], _LONGEST_NARROW_PRODUCT)
            parts = map(np.matmul, np.split(x, cuts, -1), np.split(y, cuts, -2))
            return np.asarray(sum(parts, np.float64(0)), x.dtype)
        return x @ y


@dataclass(frozen=True)
class Windowed(Primitive):
    """Slides a window over the spatial axes of [N, C, ...], or of [N, ..., C].

    Padding is (before, after) for each spatial axis; a negative amount crops.
    """

    strides: tuple[int, ...]
    padding: Padding
    dilations: tuple[int, ...]
    channels_last: bool

    def split(self, x: TensorType | Value) -> tuple[Dim, Dim, Shape]:
        """The batch size, the channel count and the spatial sizes."""
        require_rank(x, len(self.strides) + 2, what="the input")
        if self.channels_last:
            return x.shape[0], x.shape[-1], x.shape[1:-1]
        return x.shape[0], x.shape[1], x.shape[2:]

    def _join(self, batch: Dim, channels: Dim, sizes: Shape) -> Shape:
        return (batch, *sizes, channels) if self.channels_last else (batch, channels, *sizes)

    def _positions(self, sizes: Shape, window: Shape) -> Shape:
        if min(*self.strides, *self.dilations, *static_shape(window, "a window's size")) < 1:
            raise OperandError("strides, dilations and window sizes must be positive.")
        axes = zip(sizes, window, self.padding, self.strides, self.dilations, strict=True)
        return tuple(window_count(n + a + b, k, d, s) for n, k, (a, b), s, d in axes)

    def _fits(self, sizes: Shape, window: Shape) -> Iterator[Requirement]:
        for size, width, count in zip(sizes, window, self._positions(sizes, window), strict=True):
            message = "an axis of size {} is too short for a window of {}. Use a larger input."
            yield Requirement(count > 0, message, (size, width))

    def _windows(self, x: Array, window: Shape, fill: float) -> Array:
        """A view [N, *positions, channels, *window] of an input whose channels are last."""
        counts = static_shape(self._positions(x.shape[1:-1], window))
        padding = [static_shape(pair) for pair in self.padding]
        widths = [(0, 0), *((max(a, 0), max(b, 0)) for a, b in padding), (0, 0)]
        x = np.pad(x, widths, constant_values=fill)
        reach = static_shape(map(window_span, window, self.dilations))
        axes = zip(padding, counts, self.strides, strict=True)
        positions = (slice(start := max(-a, 0), start + n * s, s) for (a, _), n, s in axes)
        taps = (slice(None, None, d) for d in self.dilations)
        view = sliding_window_view(x, reach, tuple(range(1, x.ndim - 1)))
        return np.asarray(view[(slice(None), *positions, slice(None), *taps)])

    def _to_last(self, x: Array) -> Array:
        return x if self.channels_last else np.moveaxis(x, 1, -1)

    def _from_last(self, x: Array) -> Array:
        return x if self.channels_last else np.moveaxis(x, -1, 1)


@dataclass(frozen=True)
class Conv(Windowed):
    """Correlation with a filter [out, in / groups, ...], whatever the input's layout.

    `spacing` spreads the input's elements apart with zeros, which makes the transpose of a
    strided convolution another convolution.
    """

    groups: int
    spacing: tuple[int, ...]

    def spread(self, sizes: Shape) -> Shape:
        return tuple((n - 1) * gap + 1 for n, gap in zip(sizes, self.spacing, strict=True))

    def infer(self, x: TensorType, filters: TensorType) -> TensorType:
        require_same_dtype(x, filters)
        require_kind(x, "f")
        batch, channels, sizes = self.split(x)
        assert filters.rank == x.rank and channels == filters.shape[1] * self.groups
        positions = self._positions(self.spread(sizes), filters.shape[2:])
        return x.with_shape(self._join(batch, filters.shape[0], positions))

    def requirements(self, x: TensorType, filters: TensorType) -> Iterator[Requirement]:
        return self._fits(self.spread(self.split(x)[2]), filters.shape[2:])

    def multiply_adds(self, x: TensorType, filters: TensorType) -> Dim:
        # The zeros that `spacing` puts in cost nothing.
        batch, _, sizes = self.split(self.infer(x, filters) if set(self.spacing) == {1} else x)
        return batch * dims.product(sizes) * filters.size

    def evaluate(self, x: Array, filters: Array) -> Array:
        x = self._to_last(x)
        if set(self.spacing) != {1}:
            sizes = static_shape(self.spread(x.shape[1:-1]))
            spread = np.zeros((len(x), *sizes, x.shape[-1]), x.dtype)
            spread[(slice(None), *(slice(None, None, gap) for gap in self.spacing))] = x
            x = spread
        outputs, inputs = filters.shape[:2]
        by_tap = np.moveaxis(filters, (0, 1), (-2, -1))
        windows = self._windows(x, window := filters.shape[2:], 0)
        leading = windows.shape[: x.ndim - 1]
        total: Any = np.float64(0) if math.prod(window) > _MOST_NARROW_TERMS else 0
        for tap in np.ndindex(window):
            seen = windows[(..., *tap)]
            weights = by_tap[tap].reshape(self.groups, outputs // self.groups, inputs)
            rows = seen.reshape(int(np.prod(leading)), self.groups, inputs)
            if inputs == 1:
                total = total + rows * weights[:, :, 0]
            else:
                total = total + (rows.swapaxes(0, 1) @ weights.swapaxes(1, 2)).swapaxes(0, 1)
        return self._from_last(total.astype(x.dtype, copy=False).reshape(*leading, outputs))


@dataclass(frozen=True)
class Pool(Windowed):
    """The sum or the maximum of each window. Padding counts as 0, or as the lowest finite value."""

    combiner: Literal["add", "maximum"]
    window: tuple[int, ...]

    def infer(self, x: TensorType) -> TensorType:
        require_kind(x, "f")
        batch, channels, sizes = self.split(x)
        return x.with_shape(self._join(batch, channels, self._positions(sizes, self.window)))

    def requirements(self, x: TensorType) -> Iterator[Requirement]:
        return self._fits(self.split(x)[2], self.window)

    def fill(self, dtype: np.dtype[Any]) -> float:
        return 0 if self.combiner == "add" else float(np.finfo(dtype).min)

    def evaluate(self, x: Array) -> Array:
        total: Any = x.dtype.type(self.fill(x.dtype))
        windows = self._windows(self._to_last(x), self.window, total)
        combine = getattr(np, self.combiner)
        if math.prod(self.window) > _MOST_NARROW_TERMS:
            taps = tuple(range(x.ndim, windows.ndim))
            total = combine.reduce(windows, taps, np.float64, initial=total).astype(x.dtype)
        else:
            for tap in np.ndindex(self.window):
                total = combine(total, windows[(..., *tap)])
        return self._from_last(total)


def matmul(x: Value, y: Value) -> Value:
    """NumPy's matmul: vectors are allowed, and leading axes broadcast."""
    if x.rank == 0 or y.rank == 0:
        raise OperandError("a matrix product needs operands of rank 1 or more.")
    if x.rank == 1:
        product = matmul(reshape(x, (1, *x.shape)), y)
        return reshape(product, () if y.rank == 1 else (*product.shape[:-2], product.shape[-1]))
    if y.rank == 1:
        return reshape(matmul(x, reshape(y, (*y.shape, 1))), x.shape[:-1])
    require_equal(x.shape[-1], y.shape[-2], "the left operand's row length")
    depth = common_size([x.shape[-1], y.shape[-2]])
    x, y = reshape(x, (*x.shape[:-1], depth)), reshape(y, (*y.shape[:-2], depth, y.shape[-1]))
    batch = broadcast_shapes(x.shape[:-2], y.shape[:-2])
    shared = all(size == 1 for size in y.shape[:-2])
    y = reshape(y, y.shape[-2:]) if shared else broadcast_to(y, batch + y.shape[-2:])
    return emit(Matmul(), broadcast_to(x, batch + x.shape[-2:]), y)


def transposed_filters(filters: Value, groups: int) -> Value:
    """[a, b / groups, ...] as [b, a / groups, ...], with each window reversed."""
    rows, columns, *window = filters.shape
    grouped = reshape(filters, (groups, rows // groups, columns, *window))
    filters = reshape(move_axis(grouped, 1, 2), (groups * columns, rows // groups, *window))
    return functools.reduce(flip, range(2, filters.rank), filters)


def pool(
    combiner: Literal["add", "maximum"],
    x: Value,
    window: Sequence[int],
    *,
    strides: Sequence[int],
    padding: Sequence[tuple[Dim, Dim]],
    channels_last: bool = False,
) -> Value:
    sliding = tuple(strides), tuple(padding), (1,) * len(window), channels_last
    return emit(Pool(*sliding, combiner, tuple(window)), x)
