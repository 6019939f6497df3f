"""Recognises a quantised layer: inputs that are 8-bit levels times a step, and weights on a grid.

Files spell such layers in floating point, in several ways. What counts here is only the arithmetic
that is left after folding, so every spelling is found.
"""

from __future__ import annotations

import operator
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from outboard import prims
from outboard.cpu.select.roundings import BYTES, Rounding, bounds_of, rounding_of, with_integer
from outboard.ir import Array, DType, Primitive, Value
from outboard.ir.types import FLOAT32, FLOAT64, INT8, INT16, INT32, UINT8
from outboard.passes.patterns import unbroadcast

# In steps. Folding has rounded each weight a few times.
_OFF_GRID = 2e-4
# A wrong step is seen in this many weights.
_SAMPLES = 32


@dataclass(frozen=True)
class Levels:
    """A tensor that is views((source - zero) * step)."""

    # Bytes, or floats that are yet to be rounded.
    source: Value | Rounding
    bounds: tuple[int, int]
    zero: int = 0
    # Each has one element. The step is their product.
    factors: tuple[Value, ...] = ()
    views: tuple[Primitive, ...] = ()

    def times_step(self, x: Value) -> Value:
        scalars = [prims.reshape(factor, ()) for factor in self.factors]
        return x * reduce(operator.mul, scalars) if scalars else x

    def as_bytes(self, wanted: DType) -> tuple[Value, int]:
        """The levels, in `wanted` if that has 8 bits, and the one that stands for zero."""
        low, high = self.bounds
        dtype = wanted if wanted.itemsize == 1 else INT8 if low < 0 else UINT8
        offset = 128 * ((low < np.iinfo(dtype).min) - (high > np.iinfo(dtype).max))
        if isinstance(x := self.source, Rounding):
            x = x.emit(dtype, offset)
        elif offset:
            x = prims.cast(prims.cast(x, INT16) + offset, dtype)
        for view in self.views:
            x = prims.emit(view, x)
        return x, self.zero + offset


def _whole(x: Value) -> Levels | None:
    if x.dtype not in (INT32, FLOAT32):
        return None
    if (shifted := with_integer(x, "subtract")) and (inner := _whole(shifted[0])):
        # Padding is that level too, so the bounds take it in.
        low, _, high = sorted([*inner.bounds, zero := inner.zero + shifted[1]])
        fits = any(np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max for dtype in BYTES)
        return replace(inner, zero=zero, bounds=(low, high)) if fits else None
    if isinstance(x.primitive, prims.Cast):
        (source,) = x.operands
        return Levels(source, bounds_of(source)) if source.dtype in BYTES else _whole(source)
    rounding = rounding_of(x)
    return Levels(rounding, rounding.bounds) if rounding else None


def levels_of(x: Value) -> Levels | None:
    if isinstance(x.primitive, prims.Transpose | prims.Reshape | prims.Slice):
        inner = levels_of(x.operands[0])
        return inner and replace(inner, views=(*inner.views, x.primitive))
    if x.primitive == prims.Apply("multiply"):
        for levels, factor in (x.operands, x.operands[::-1]):
            if unbroadcast(factor).size == 1 and (inner := levels_of(levels)):
                return replace(inner, factors=(*inner.factors, unbroadcast(factor)))
    return _whole(x)


def grid_of(matrix: Array, dtype: DType) -> tuple[Array, Array] | None:
    """Whole numbers of `dtype` and a step for each column, whose products are `matrix`."""
    largest, most = np.abs(matrix).max(0).astype(FLOAT64), min(-int(np.iinfo(dtype).min), 255)
    if not np.isfinite(largest).all():
        return None
    # A column of zeros and denormal numbers is a dead channel.
    waiting = np.flatnonzero(largest > np.finfo(FLOAT32).tiny * 2**8)
    steps, levels = np.zeros_like(largest), np.zeros(matrix.shape, dtype)

    def fitting(rows: Array, columns: Array, count: int) -> tuple[Array, Array]:
        exact = rows[:, columns] * (count / largest[columns]).astype(FLOAT32)
        whole = np.rint(exact)
        return whole, ((np.abs(exact - whole) < _OFF_GRID) & (whole <= np.iinfo(dtype).max)).all(0)

    samples = matrix[:: max(len(matrix) // _SAMPLES, 1)]
    # The largest weight is some level, and nearly always the highest.
    for count in dict.fromkeys([127, *range(most, 0, -1)]):
        tried = waiting[fitting(samples, waiting, count)[1]]
        whole, fits = fitting(matrix, tried, count)
        found = tried[fits]
        levels[:, found], steps[found] = whole[:, fits], largest[found] / count
        if not len(waiting := np.setdiff1d(waiting, found, assume_unique=True)):
            return levels, steps
    return None
