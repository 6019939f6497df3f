"""Fourier transforms, as products with matrices of roots of unity."""

from __future__ import annotations

import math
from collections.abc import Callable
from operator import matmul, mul

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Dim, DType, Value, dims
from outboard.ir.types import FLOAT64
from outboard.ops.compounds import Complex
from outboard.ops.dispatch import lowers
from outboard.ops.records import fourier as ops

# Up to this size one product, whose matrix fits in cache, beats two and a transposition.
_LONGEST_DIRECT = 256


def _roots(rows: Dim, columns: Dim, period: Dim, dtype: DType) -> Complex:
    """exp(-2πi · row · column / period)."""
    phases = prims.apply("modulo", prims.iota(rows, 0, 2) * prims.iota(columns), period)
    angles = prims.cast(phases, FLOAT64) * (-2 * math.pi) / period
    return Complex(*(prims.cast(prims.apply(name, angles), dtype) for name in ("cos", "sin")))


def _product(times: Callable[[Value, Value], Value], x: Value | Complex, y: Complex) -> Complex:
    if isinstance(x, Value):
        return Complex(times(x, y.real), times(x, y.imag))
    return Complex(
        times(x.real, y.real) - times(x.imag, y.imag), times(x.real, y.imag) + times(x.imag, y.real)
    )


def _both(function: Callable[[Value], Value], x: Complex) -> Complex:
    return Complex(function(x.real), function(x.imag))


def _transform(x: Value | Complex, axis: int, kept: Dim) -> Complex:
    """The first `kept` frequencies along `axis`."""

    def arranged(function: Callable[[Value], Value]) -> Value | Complex:
        return function(x) if isinstance(x, Value) else _both(function, x)

    sample = x if isinstance(x, Value) else x.real
    before, size, after = sample.shape[:axis], sample.shape[axis], sample.shape[axis + 1 :]
    factor = 1
    if isinstance(size, int) and size > _LONGEST_DIRECT:
        factor = next(n for n in range(math.isqrt(size), 0, -1) if size % n == 0)
    if factor == 1:
        last = arranged(lambda part: prims.move_axis(part, axis, -1))
        spectrum = _product(matmul, last, _roots(size, kept, size, sample.dtype))
        return _both(lambda part: prims.move_axis(part, -1, axis), spectrum)
    # Cooley and Tukey: fold the axis into a table, and transform its columns and then its rows.
    other = size // factor
    table = arranged(lambda part: prims.reshape(part, (*before, factor, other, *after)))
    twists = _roots(factor, other, size, sample.dtype)
    twists = _both(lambda part: prims.reshape(part, (factor, other, *[1] * len(after))), twists)
    spectrum = _transform(_product(mul, _transform(table, axis, factor), twists), axis + 1, other)

    def unfolded(part: Value) -> Value:
        flat = prims.reshape(prims.move_axis(part, axis + 1, axis), sample.shape)
        return prims.narrow(flat, axis, 0, kept)

    return _both(unfolded, spectrum)


@lowers(ops.FftR2c)
def fft_r2c(op: ops.FftR2c) -> Complex:
    prims.require_kind(op.x, "f")
    if not op.axes:
        raise OperandError("`axes` is empty, but must name an axis.")
    *others, last = axes = [prims.normalize_axis(axis, op.x.rank) for axis in op.axes]
    count, size = dims.product(op.x.shape[axis] for axis in axes), op.x.shape[last]
    prims.require(count > 0, "an empty axis has no Fourier transform.")
    spectrum = _transform(op.x, last, size // 2 + 1 if op.onesided else size)
    for axis in others:
        spectrum = _transform(spectrum, axis, op.x.shape[axis])
    if op.normalization != ("backward" if op.forward else "forward"):
        power = -0.5 if op.normalization == "ortho" else -1.0
        factor = prims.cast(prims.as_value(count, FLOAT64) ** power, op.x.dtype)
        spectrum = _both(lambda part: part * factor, spectrum)
    return spectrum if op.forward else Complex(spectrum.real, -spectrum.imag)


@lowers(ops.Real)
def real(op: ops.Real) -> Value:
    return op.x.real


@lowers(ops.Imag)
def imag(op: ops.Imag) -> Value:
    return op.x.imag


@lowers(ops.AsReal)
def as_real(op: ops.AsReal) -> Value:
    return prims.stack([op.x.real, op.x.imag], -1)
