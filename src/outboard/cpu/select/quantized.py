"""Recognises a quantised layer: inputs that are 8-bit levels times a step, and weights on a grid.

Files spell such layers in floating point, in several ways. What counts here is only the arithmetic
that is left after folding, so every spelling is found.
"""

from __future__ import annotations

import itertools
from dataclasses import dataclass, replace

import numpy as np

from outboard import prims
from outboard.cpu.packed import Lookup, RoundToByte
from outboard.ir import Array, Dim, DType, Node, Primitive, Value
from outboard.ir.types import FLOAT32, FLOAT64, INT8, INT16, INT32, UINT8
from outboard.passes.patterns import constant_of, rectified, unbroadcast, uniform_value, unscaled

BYTES = INT8, UINT8
_ROUNDINGS = prims.Apply("rint"), prims.Apply("trunc")
# In steps. Folding has rounded each weight a few times.
_OFF_GRID = 2e-4
# A wrong step is seen in this many weights.
_SAMPLES = 32
_FURTHEST_RELU, _FURTHEST_CONCAT = 6, 4


def may_make_levels(node: Node) -> bool:
    return node.primitive in _ROUNDINGS or any(x.dtype in BYTES for x in node.operands)


@dataclass(frozen=True)
class Levels:
    """A tensor that is views((source - zero) * step)."""

    # Bytes, or floats that are yet to be rounded and clipped to `bounds`.
    source: Value
    bounds: tuple[int, int]
    zero: int = 0
    step: Value | None = None
    views: tuple[Primitive, ...] = ()

    def as_bytes(self, wanted: DType) -> tuple[Value, int]:
        """The levels, in `wanted` if that has 8 bits, and the one that stands for zero."""
        low, high = self.bounds
        dtype = wanted if wanted.itemsize == 1 else INT8 if low < 0 else UINT8
        offset = 128 * ((low < np.iinfo(dtype).min) - (high > np.iinfo(dtype).max))
        if self.source.dtype == FLOAT32:
            x = _rounded(self.source, RoundToByte(dtype, self.bounds, offset))
        else:
            x = (
                prims.cast(prims.cast(self.source, INT16) + offset, dtype)
                if offset
                else self.source
            )
        for view in self.views:
            x = prims.emit(view, x)
        return x, self.zero + offset


def _rounded(x: Value, rounding: RoundToByte) -> Value:
    x = _without_relu(x) if rounding.bounds[0] == 0 else x
    return prims.concat([prims.emit(rounding, part) for part in _parts(x)], -1)


def rounded_to_bytes(x: Value, dtype: DType) -> Value | None:
    """`x` as `dtype`, if it is clip(rint(y) + zero) within that type's range."""
    raised, high = _bounded(x, "minimum") or (x, 256)
    shifted, low = _bounded(raised, "maximum") or (x, -256)
    rounded, zero = _bounded(shifted, "add") or (shifted, 0)
    is_inside = np.iinfo(dtype).min <= low <= zero <= high <= np.iinfo(dtype).max
    if not (is_inside and x.dtype == FLOAT32 and rounded.primitive == _ROUNDINGS[0]):
        return None
    (source,) = rounded.operands
    bounds = 0 if _is_never_negative(source) else low - zero, high - zero
    return _rounded(source, RoundToByte(dtype, bounds, zero))


def _bounds(levels: Value) -> tuple[int, int]:
    match levels.primitive:
        case RoundToByte(_, (low, high), offset):
            return low + offset, high + offset
        case Lookup(table, dtype):
            return int(min(entries := np.frombuffer(table, dtype))), int(max(entries))
        case prims.Concat() | prims.Transpose() | prims.Reshape() | prims.Slice():
            lows, highs = zip(*map(_bounds, levels.operands), strict=True)
            return min(lows), max(highs)
    return np.iinfo(levels.dtype).min, np.iinfo(levels.dtype).max


def _parts(x: Value, depth: int = _FURTHEST_CONCAT) -> list[Value]:
    """If `x` is work on a concatenation of channels: that work on each of its parts.

    They can then be rounded where they are made, and a product reads them in place.
    """
    if x.primitive == prims.Concat(x.rank - 1):
        return list(x.operands)
    varying = [operand for operand in x.operands if constant_of(operand) is None]
    if not (depth and isinstance(x.primitive, prims.Apply) and len(varying) == 1):
        return [x]
    if len(parts := _parts(varying[0], depth - 1)) == 1:
        return [x]

    def cut(operand: Value, start: Dim, part: Value) -> Value:
        if operand is varying[0]:
            return part
        if (constant := unbroadcast(operand)).shape[-1] != 1:
            constant = prims.narrow(constant, x.rank - 1, start, part.shape[-1])
        return prims.broadcast_to(constant, part.shape)

    starts = itertools.accumulate((part.shape[-1] for part in parts), initial=0)
    return [
        prims.emit(x.primitive, *(cut(operand, start, part) for operand in x.operands))
        for start, part in zip(starts, parts, strict=False)
    ]


def _without_relu(x: Value) -> Value:
    """What gives the same as `x` once negative numbers are clipped to zero."""
    inner, factor = unscaled(x)
    if inner is x or factor <= 0 or (source := rectified(inner)) is None:
        return x
    assert x.primitive
    return prims.emit(x.primitive, *(source if y is inner else y for y in x.operands))


def _bounded(value: Value, function: str) -> tuple[Value, int] | None:
    """(x, n), if `value` is function(x, n) for a whole number."""
    number = uniform_value(value.operands[1]) if value.primitive == prims.Apply(function) else None
    return (
        (value.operands[0], int(number))
        if number is not None and float(number).is_integer()
        else None
    )


def _is_never_negative(x: Value, depth: int = _FURTHEST_RELU) -> bool:
    if (array := constant_of(x)) is not None:
        return bool((array >= 0).all())
    if rectified(x) is not None:
        return True
    known = (depth > 0 and _is_never_negative(operand, depth - 1) for operand in x.operands)
    match x.primitive:
        case prims.Apply("maximum"):
            return any(known)
        case (
            prims.Apply("minimum" | "multiply" | "divide" | "add" | "rint")
            | prims.Pool()
            | prims.Concat()
        ):
            return all(known)
        case prims.Transpose() | prims.Reshape() | prims.Slice() | prims.Reduce():
            return all(known)
    return False


def _whole(x: Value) -> Levels | None:
    if (shifted := _bounded(x, "subtract")) and (inner := _whole(shifted[0])):
        # Padding is that level too, so the bounds must take it in.
        low, _, high = sorted([*inner.bounds, zero := inner.zero + shifted[1]])
        if inner.source.dtype in BYTES:
            limits = np.iinfo(inner.source.dtype)
            is_level = limits.min <= zero <= limits.max
        else:
            is_level = (low, high) == inner.bounds
        is_level &= x.dtype in (INT32, FLOAT32)
        return replace(inner, zero=zero, bounds=(low, high)) if is_level else None
    if isinstance(x.primitive, prims.Cast) and x.dtype in (INT32, FLOAT32):
        (source,) = x.operands
        if source.dtype in BYTES:
            return Levels(source, _bounds(source))
        return _whole(source)
    raised, high = _bounded(x, "minimum") or (x, 256)
    rounded, low = _bounded(raised, "maximum") or (x, -256)
    if x.dtype == FLOAT32 and rounded.primitive in _ROUNDINGS and -128 <= low < 0 < high <= 127:
        source = rounded.operands[0] if rounded.primitive == _ROUNDINGS[0] else rounded
        return Levels(source, (0 if _is_never_negative(source) else low, high))
    return None


def levels_of(x: Value) -> Levels | None:
    if isinstance(x.primitive, prims.Transpose | prims.Reshape | prims.Slice):
        inner = levels_of(x.operands[0])
        return inner and replace(inner, views=(*inner.views, x.primitive))
    if x.primitive == prims.Apply("multiply"):
        for levels, factor in (x.operands, x.operands[::-1]):
            if unbroadcast(factor).size == 1 and (inner := levels_of(levels)):
                step = prims.reshape(unbroadcast(factor), ())
                return replace(inner, step=step if inner.step is None else step * inner.step)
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
