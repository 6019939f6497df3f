"""Winograd's algorithm for 3×3 convolution: the three transforms.

A cell of m×m outputs takes (m + 2)² products for each pair of channels, in place of 9m². The
polynomials are evaluated at 0, at pairs ±p, and at infinity.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.polynomial import polynomial

from outboard import prims
from outboard.cpu.packed import PackColumns
from outboard.ir import Array, Primitive, TensorType

# The points p for each m. For m = 4 these lose about a bit less than the usual 1 and 2.
_PAIRS = {2: (1.0,), 4: (0.625, 1.5)}
# With fewer channels the transforms cost more than they save.
_FEWEST_CHANNELS = 16
# Transformed weights are (m + 2)² / 9 times as large. Wide layers run on small images, where
# reading those from memory would take longer than the products.
_MOST_WEIGHTS = {4: 256 * 256, 2: 512 * 512}
# Each weight should serve at least this many cells of m×m outputs once it is in the cache.
CELLS = 12
_LARGEST_WEIGHT = 2.0**40

Matrix = Sequence[Sequence[float]]


def cell_size(outputs: int, inputs: int) -> int | None:
    """The m that suits a layer, if any does."""
    if min(outputs, inputs) < _FEWEST_CHANNELS:
        return None
    return next((m for m, most in _MOST_WEIGHTS.items() if outputs * inputs <= most), None)


def has_blocks(window: Sequence[int]) -> bool:
    """Whether it is made of 3×3 blocks. A zero to fill one up would spread a NaN."""
    return len(window) == 2 and not any(size % 3 for size in window)


def suits(filters: Array) -> bool:
    """The transform mixes a filter's taps, so each must be finite, and stay so."""
    if not has_blocks(filters.shape[2:]):
        return False
    return bool(filters.min() > -_LARGEST_WEIGHT and filters.max() < _LARGEST_WEIGHT)


def _points(m: int) -> list[float]:
    return [0.0, *(sign * p for p in _PAIRS[m] for sign in (1, -1))]


def input_matrix(m: int) -> Matrix:
    points = _points(m)
    rows = [np.append(polynomial.polyfromroots([q for q in points if q != p]), 0) for p in points]
    return [row.tolist() for row in (*rows, polynomial.polyfromroots(points))]


def output_matrix(m: int) -> Matrix:
    return [[*(p**power for p in _points(m)), float(power == m - 1)] for power in range(m)]


def _filter_matrix(m: int) -> Array:
    points = _points(m)
    rows = [np.array([1, p, p * p]) / np.prod([p - q for q in points if q != p]) for p in points]
    return np.array([*rows, [0, 0, 1]])


def tap_factors(m: int) -> tuple[float, float]:
    """They undo a filter's transform: its taps are a * u(0), b * (u(p) - u(-p)) and u(infinity)."""
    matrix = _filter_matrix(m)
    return 1 / matrix[0, 0], 0.5 / matrix[1, 1]


def transform_filters(filters: Array, m: int) -> Array:
    """[out, in, 3, 3] to [(m + 2)², in, out]."""
    matrix = _filter_matrix(m)
    outputs, inputs = filters.shape[:2]
    both_axes, taps = np.kron(matrix, matrix), filters.reshape(outputs, inputs, 9).T
    transformed = np.empty((len(both_axes), inputs, outputs), filters.dtype)
    for channel in range(inputs):  # One at a time, so that the float64 sums stay in the cache.
        transformed[:, channel] = both_axes @ taps[:, channel]
    return transformed


@dataclass(frozen=True, eq=False)
class WinogradPanels(Primitive):
    """A constant: the filters in `array`, transformed and packed as `WinogradConv` takes them.

    It is up to four times their size, so it is computed only as the block of constants is filled.
    """

    array: Array
    m: int
    width: int

    def _identity(self) -> object:
        """Layers may share a filter, as a detector's heads do on each level of a pyramid."""
        return id(self.array), self.m, self.width

    def __eq__(self, other: object) -> bool:
        return isinstance(other, WinogradPanels) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def infer(self) -> TensorType:
        outputs, inputs = self.array.shape[:2]
        shape = -(-outputs // self.width), (self.m + 2) ** 2, inputs, self.width
        return TensorType(self.array.dtype, shape)

    def evaluate(self) -> Array:
        transformed = transform_filters(self.array, self.m)
        return PackColumns(self.width).evaluate(transformed).swapaxes(0, 1)


# The primitives whose results lie in the block of constants.
Stored: TypeAlias = prims.Constant | WinogradPanels
