"""Recognises the rounding of floats to 8-bit levels, and legalises it into `RoundToByte`."""

from __future__ import annotations

import itertools
from dataclasses import dataclass

import numpy as np

from outboard import prims
from outboard.cpu.packed import ALMOST_HALF, Lookup, RoundToByte
from outboard.ir import Dim, DType, Node, Value
from outboard.ir.types import FLOAT32, INT8, UINT8
from outboard.passes.patterns import (
    constant_of,
    operands_of,
    rectified,
    unbroadcast,
    uniform_value,
    unscaled,
)

BYTES = INT8, UINT8
_ROUNDINGS = prims.Apply("rint"), prims.Apply("trunc")
_FURTHEST_RELU, _FURTHEST_CONCAT = 6, 4


def may_make_levels(node: Node) -> bool:
    return node.primitive in _ROUNDINGS or any(x.dtype in BYTES for x in node.operands)


@dataclass(frozen=True)
class Rounding:
    """clip(round(source), *bounds) + zero"""

    source: Value
    bounds: tuple[int, int]
    zero: int
    ties_away: bool

    def emit(self, dtype: DType, offset: int = 0) -> Value:
        primitive = RoundToByte(dtype, self.bounds, self.zero + offset, self.ties_away)
        x = _without_relu(self.source) if self.bounds[0] == 0 else self.source
        parts = [prims.emit(primitive, part) for part in _parts(x)]
        return prims.concat(parts, -1) if x.rank else parts[0]


def rounding_of(x: Value, cast_to: DType | None = None) -> Rounding | None:
    """Without a cast to bytes, only a quantiser's signed range counts: others must keep a NaN."""
    raised, high = with_integer(x, "minimum") or (x, 256)
    shifted, low = with_integer(raised, "maximum") or (x, -256)
    rounded, zero = with_integer(shifted, "add") or (shifted, 0)
    if x.dtype != FLOAT32 or rounded.primitive not in _ROUNDINGS or not low <= zero <= high:
        return None
    limits = np.iinfo(cast_to or INT8)
    if low < limits.min or high > limits.max or not (cast_to or low < zero == 0 < high):
        return None
    (source,), low, high = rounded.operands, low - zero, high - zero
    unmoved = _before_half(source) if operands_of(rounded, "trunc") else None
    if unmoved:
        source = _unclipped(unmoved, low, high)
    elif operands_of(rounded, "trunc"):
        source = rounded
    bounds = 0 if _is_never_negative(source) else low, high
    return Rounding(source, bounds, zero, ties_away=unmoved is not None)


def bounds_of(levels: Value) -> tuple[int, int]:
    """Of a tensor of bytes. Its parts may share their sources, so each is visited once."""
    reached, seen, ends = [levels], {levels}, list[int]()
    for x in reached:
        match x.primitive:
            case RoundToByte(_, (low, high), offset):
                ends += low + offset, high + offset
            case Lookup(table, dtype):
                ends += np.frombuffer(table, dtype).tolist()
            case prims.Concat() | prims.Transpose() | prims.Reshape() | prims.Slice():
                reached += set(x.operands) - seen
                seen.update(x.operands)
            case _:
                return np.iinfo(x.dtype).min, np.iinfo(x.dtype).max
    return min(ends), max(ends)


def with_integer(value: Value, function: str) -> tuple[Value, int] | None:
    """(x, n), if `value` is function(x, n) for a whole number."""
    operands = operands_of(value, function)
    number = uniform_value(operands[1]) if operands else None
    return (operands[0], int(number)) if number is not None and float(number).is_integer() else None


def _before_half(x: Value) -> Value | None:
    """y, if `x` is y moved away from zero by almost a half."""
    y, half = operands_of(x, "add") or (x, x)
    if not isinstance(half.primitive, prims.Select):
        return None
    is_negative, *halves = half.operands
    is_signed = list(map(uniform_value, halves)) == [-ALMOST_HALF, ALMOST_HALF]
    return y if is_signed and with_integer(is_negative, "less") == (y, 0) else None


def _unclipped(x: Value, low: int, high: int) -> Value:
    """`x` = clip(y) * factor without its clip, if that only changes what rounds to a bound."""
    clipped, factor = unscaled(x)
    raised, top = operands_of(clipped, "minimum") or (x, x)
    y, bottom = operands_of(raised, "maximum") or (x, x)
    first, last = uniform_value(bottom), uniform_value(top)
    if first is None or last is None or not operands_of(x, "multiply") or factor <= 0:
        return x
    return y * factor if first * factor < low + 0.25 and last * factor > high - 0.25 else x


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
