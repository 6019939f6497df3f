"""The discrete Fourier transform, in O(n log n) time at any length."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

from outboard.ir import Dim, DType, TensorType, Value, dims
from outboard.ir.types import FLOAT64, INT64
from outboard.prims.complex_numbers import Complex, bilinear
from outboard.prims.control import cond, while_loop
from outboard.prims.core import Composite, constant, emit, from_sizes, require_equal, require_rank
from outboard.prims.elementwise import apply, cast, select, to_sizes
from outboard.prims.indexing import gather
from outboard.prims.movement import concat, iota, move_axis, narrow, pad, reshape, stack

# Up to this size one product, whose matrix fits in cache, beats two and a transposition.
_LONGEST_DIRECT = 256


@dataclass(frozen=True)
class Fourier(Composite):
    """The transform of each row of [2, rows, length], whose first axis holds the two parts.

    It serves the lengths that `transform` cannot factor: large primes, and those that vary.
    """

    def infer(self, x: TensorType) -> TensorType:
        require_rank(x, 3)
        assert x.shape[0] == 2
        return super().infer(x)

    def decompose(self, x: Value) -> Value:
        rows, size = Complex.unstacked(x), x.shape[-1]
        if isinstance(size, int):
            return (_by_chirps(rows) if size > _LONGEST_DIRECT else _direct(rows)).stacked()
        (spectra,) = cond(
            from_sizes(size) > _LONGEST_DIRECT,
            lambda: [_by_chirps(rows).stacked()],
            lambda: [_direct(rows).stacked()],
        )
        return spectra


def _turns(phases: Value, period: Dim, dtype: DType) -> Complex:
    """exp(-2πi · phases / period). Integer phases lose nothing to a large angle."""
    period = dims.maximum(period, 1)
    angles = cast(apply("modulo", phases, period), FLOAT64) * (-2 * math.pi) / period
    return Complex.turned(angles).map(lambda part: cast(part, dtype))


def _roots(rows: Dim, columns: Dim, period: Dim, dtype: DType) -> Complex:
    return _turns(iota(rows, 0, 2) * iota(columns), period, dtype)


def _direct(rows: Complex) -> Complex:
    size = rows.real.shape[-1]
    turns = _turns(iota(size), size, rows.real.dtype)
    phases = apply("modulo", iota(size, 0, 2) * iota(size), dims.maximum(size, 1))
    return rows @ turns.map(lambda part: gather(part, phases))


def _by_halves(rows: Complex, half: Dim) -> Complex:
    """Stockham's radix-2 passes, which all have one shape. The length is a power of two."""
    if isinstance(half, int):
        return transform(rows, 1, 2 * half, 2 * half)
    count, places = rows.real.shape[0], iota(half)
    turns = _turns(places, 2 * half, rows.real.dtype)

    def one_pass(stride: Value, x: Value) -> list[Value]:
        low, high = (Complex.unstacked(narrow(x, 2, start, half)) for start in (0, half))
        twists = turns.map(lambda part: gather(part, places / stride * stride))
        pairs = stack([(low + high).stacked(), ((low - high) * twists).stacked()], 2)
        # Runs of `stride` sums and differences alternate.
        runs = (targets := iota(2 * half)) / stride
        sources = targets - (runs - runs / 2) * stride + apply("modulo", runs, 2) * half
        mixed = gather(reshape(pairs, (2, count, 2 * half)), sources, axis=2)
        return [stride < half, stride * 2, mixed]

    one = constant(1, INT64)
    return Complex.unstacked(while_loop(one <= half, [one, rows.stacked()], one_pass)[1])


def _power_of_two(least: Dim) -> Dim:
    if isinstance(least, int):
        return 1 << (least - 1).bit_length()
    one = constant(1, INT64)
    (power,) = while_loop(one < least, [one], lambda n: [n * 2 < least, n * 2])
    return to_sizes(power, "fourier.half", counts=True)[0]


def _by_chirps(rows: Complex) -> Complex:
    """Bluestein's algorithm: a convolution with a chirp, at a length that is a power of two."""
    (count, size), dtype = rows.real.shape, rows.real.dtype
    half = _power_of_two(size)
    places = iota(2 * half, 1, 2)
    distances = select(places < half, places, -places + 2 * half)
    wave = _turns(distances * distances, 2 * size, dtype)
    chirp = wave.map(lambda part: narrow(part, 1, 0, size))
    signal = (rows * chirp).map(lambda part: pad(part, [(0, 0), (0, 2 * half - size)]))
    # The filter rides along as one more row.
    both = concat([signal.stacked(), wave.conjugate().stacked()], 1)
    spectra = _by_halves(Complex.unstacked(both), half)
    product = spectra.map(lambda x: narrow(x, 0, 0, count)) * spectra.map(lambda x: x[count])
    filtered = _by_halves(product.conjugate(), half).conjugate()
    return filtered.map(lambda part: narrow(part, 1, 0, size)) * (chirp / (2 * half))


def _mapped(function: Callable[[Value], Value], x: Value | Complex) -> Value | Complex:
    return function(x) if isinstance(x, Value) else x.map(function)


def _last_axis(x: Value | Complex, size: Dim, kept: Dim) -> Complex:
    *leading, given = (sample := x if isinstance(x, Value) else x.real).shape
    if dims.proven(size <= _LONGEST_DIRECT):
        return bilinear(lambda a, b: a @ b, x, _roots(given, kept, size, sample.dtype))
    require_equal(given, size, "the length")
    rows = reshape(Complex.of(x).stacked(), (2, dims.product(leading), size))
    spectra = narrow(emit(Fourier(), rows), 2, 0, kept)
    return Complex.unstacked(reshape(spectra, (2, *leading, kept)))


def transform(x: Value | Complex, axis: int, size: Dim, kept: Dim) -> Complex:
    """The first `kept` frequencies along `axis`, which counts as padded with zeros to `size`."""
    sample = x if isinstance(x, Value) else x.real
    before, given, after = sample.shape[:axis], sample.shape[axis], sample.shape[axis + 1 :]
    factor = 1
    if not dims.proven(size <= _LONGEST_DIRECT):
        widths = [(0, size - given if a == axis else 0) for a in range(sample.rank)]
        x = _mapped(lambda part: pad(part, widths), x)
        if isinstance(size, int):
            factor = next(n for n in range(math.isqrt(size), 0, -1) if size % n == 0)
    if factor == 1:
        spectrum = _last_axis(_mapped(lambda part: move_axis(part, axis, -1), x), size, kept)
        return spectrum.map(lambda part: move_axis(part, -1, axis))
    # Cooley and Tukey: fold the axis into a table, and transform its columns and then its rows.
    other, wanted = size // factor, dims.ceildiv(kept, factor)
    table = _mapped(lambda part: reshape(part, (*before, factor, other, *after)), x)
    twists = _roots(factor, other, size, sample.dtype)
    twists = twists.map(lambda part: reshape(part, (factor, other, *[1] * len(after))))
    spectrum = transform(transform(table, axis, factor, factor) * twists, axis + 1, other, wanted)

    def unfolded(part: Value) -> Value:
        flat = reshape(move_axis(part, axis + 1, axis), (*before, wanted * factor, *after))
        return narrow(flat, axis, 0, kept)

    return spectrum.map(unfolded)
