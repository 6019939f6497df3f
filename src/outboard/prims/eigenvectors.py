"""The eigenvectors of general matrices, by the shifted QR algorithm in complex numbers.

The work is one tensor, [2, matrices, 2 N, N]: a matrix that is similar to the given one, above
the basis in which it is. The first axis holds real and imaginary parts.
"""

from __future__ import annotations

import numpy as np

from outboard.ir import Value
from outboard.ir.types import INT64
from outboard.prims.complex_numbers import Complex
from outboard.prims.control import repeat, while_loop
from outboard.prims.core import constant, from_sizes
from outboard.prims.elementwise import apply, cast, equal, maximum, select
from outboard.prims.indexing import gather, scatter
from outboard.prims.matrices import anywhere, diagonal, identity_matrix
from outboard.prims.movement import broadcast_to, concat, iota, narrow, stack, unsqueeze
from outboard.prims.reduction import reduce

# An eigenvalue usually takes three iterations.
_MOST_ITERATIONS_EACH = 40
# Some matrices, such as permutations, cycle under the usual shift until an odd one breaks in.
_ODD_SHIFT_PERIOD = 10


def _entry(work: Value, row: Value, column: Value) -> Complex:
    """One element of each matrix, as [matrices, 1]."""
    matrices = iota(work.shape[1], 0, 2)
    return Complex.unstacked(gather(work, matrices, row, column, axis=1))


def _rotated(work: Value, k: Value, a: Complex, b: Complex) -> Value:
    """The similarity by Givens' rotation of coordinates k and k + 1 that takes (a, b) to (r, 0)."""
    is_idle = equal(b.squared_size(), 0)
    length = apply("sqrt", select(is_idle, 1, a.squared_size() + b.squared_size()))
    cosine = Complex(select(is_idle, 1, a.real), select(is_idle, 0, a.imag)) / length
    sine = b / length
    for axis, c, s in (2, cosine, sine), (3, cosine.conjugate(), sine.conjugate()):
        x, y = (Complex.unstacked(gather(work, at, axis=axis)) for at in (k, k + 1))
        pair = c.conjugate() * x + s.conjugate() * y, c * y - s * x
        lines = stack([line.stacked() for line in pair], axis)
        work = scatter("set", work, lines, k + iota(2), axis=axis)
    return work


def _hessenberg(work: Value) -> Value:
    size = work.shape[3]

    def clear_column(column: Value, work: Value) -> list[Value]:
        def clear(done: Value, work: Value) -> list[Value]:
            k = -done + (size - 2)
            return [_rotated(work, k, _entry(work, k, column), _entry(work, k + 1, column))]

        return list(repeat(-column + (size - 2), [work], clear))

    return repeat(size - 2, [work], clear_column)[0]


def _shift(work: Value, last: Value, is_odd: Value) -> Complex:
    """Wilkinson's: the eigenvalue of the last 2×2 block that is nearer to its last element."""
    ends = maximum(last - 1, 0), last
    a, b, c, d = (_entry(work, row, column) for row in ends for column in ends)
    middle, product = (a - d) * 0.5, b * c
    spread = (middle * middle + product).sqrt()
    agrees = middle.real * spread.real + middle.imag * spread.imag >= 0
    divisor = middle + Complex.select(agrees, spread, -spread)
    step = Complex.select(divisor.squared_size() > 0, product / divisor, divisor)
    return d - Complex.select(is_odd, Complex(abs(c) * 0.6, abs(c) * 0.45), step)


def _schur(work: Value, negligible: Value) -> Value:
    size = work.shape[3]
    places, rows = iota(size), iota(2 * size, 0, 2)

    def iterate(done: Value, work: Value) -> list[Value]:
        below = Complex.unstacked(gather(work, places, maximum(places - 1, 0), axis=2))
        is_linked = (places > 0) & (below.squared_size() > negligible * negligible)
        is_kept = equal(rows, places + 1) & unsqueeze(
            gather(is_linked, apply("minimum", places + 1, size - 1), axis=1), 1
        )
        work = select((rows <= places) | (rows >= size) | is_kept, work, 0)
        last = reduce("maximum", select(is_linked, places, 0), [1], keep=True)
        is_odd = equal(apply("modulo", done + 1, _ODD_SHIFT_PERIOD), 0)
        shift = _shift(work, last, is_odd)

        def chase(k: Value, work: Value) -> list[Value]:
            """Starts a bulge at the top of each block, or moves it down."""
            has_bulge = unsqueeze(gather(is_linked, k, axis=1), 1)
            column = k - cast(has_bulge, INT64)
            a, b = _entry(work, k, column), _entry(work, k + 1, column)
            return [_rotated(work, k, Complex.select(has_bulge, a, a - shift), b)]

        (work,) = repeat(reduce("maximum", last, [0, 1]), [work], chase)
        return [anywhere(is_linked) & (done < _MOST_ITERATIONS_EACH * size), done + 1, work]

    return while_loop(from_sizes(size) > 1, [constant(0, INT64), work], iterate)[1]


def _of_triangle(triangle: Complex, negligible: Value) -> Complex:
    """Back substitution for all the eigenvalues at once."""
    count, size, _ = triangle.real.shape
    values, columns, rows = triangle.map(diagonal), iota(size), iota(size, 0, 2)

    def step(done: Value, parts: Value) -> list[Value]:
        k, vectors = -done + (size - 2), Complex.unstacked(parts)
        terms = triangle.map(lambda x: unsqueeze(gather(x, k, axis=1), 2)) * vectors
        gaps = values - values.map(lambda x: unsqueeze(gather(x, k, axis=1), 1))
        gaps = Complex.select(abs(gaps) > negligible, gaps, Complex.of(negligible))
        row = (terms.map(lambda x: reduce("add", x, [1])) / gaps).map(lambda x: unsqueeze(x, 1))
        is_new = equal(rows, k) & (columns > k)
        # Where eigenvalues repeat, the elements would grow until they overflow.
        scale = select(columns > k, maximum(abs(row), 1), 1)
        return [(Complex.select(is_new, row, vectors) / scale).stacked()]

    start = broadcast_to(identity_matrix(size, size, negligible.dtype), (count, size, size))
    return Complex.unstacked(repeat(size - 1, [Complex.of(start).stacked()], step)[0])


def eigenvectors(parts: Value) -> Value:
    """`parts` and the result are [2, matrices, N, N]. The vectors are the columns."""
    _, count, size, _ = parts.shape
    largest = reduce("maximum", abs(parts), [0, 2, 3], keep=True)
    parts = parts / select(largest > 0, largest, 1)
    norm = apply("sqrt", reduce("add", parts * parts, [0, 2, 3]))
    negligible = unsqueeze(maximum(norm, 1), 1) * float(np.finfo(parts.dtype).eps)
    basis = broadcast_to(identity_matrix(size, size, parts.dtype), (count, size, size))
    work = _schur(_hessenberg(concat([parts, Complex.of(basis).stacked()], 2)), negligible)
    triangle, vectors = (Complex.unstacked(narrow(work, 2, start, size)) for start in (0, size))
    return (vectors @ _of_triangle(triangle, negligible)).stacked()
