"""Factorisations of matrices. Each gives one factor, and products with it give the others."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from outboard.ir import Dim, Requirement, TensorType, Value, dims
from outboard.ir.types import BOOL, INT64
from outboard.prims.control import repeat, while_loop
from outboard.prims.core import Composite, constant, emit, from_sizes
from outboard.prims.eigenvectors import eigenvectors
from outboard.prims.elementwise import apply, as_value, cast, equal, full, minimum, select
from outboard.prims.indexing import gather
from outboard.prims.matrices import (
    anywhere,
    as_batch,
    column_of,
    identity_matrix,
    lower,
    normalized,
    row_of,
    transposed,
)
from outboard.prims.movement import broadcast_to, concat, iota, narrow, pad, reshape
from outboard.prims.reduction import reduce
from outboard.prims.solving import eliminate

Method: TypeAlias = Literal["lu", "cholesky", "qr", "complete_qr", "svd", "eig"]

# Jacobi's method converges quadratically, in about ten sweeps.
_MOST_SWEEPS = 60


@dataclass(frozen=True)
class Factorize(Composite):
    """For each matrix A of [..., M, N], where K is the smaller of M and N:

    - lu: [M, N + 2], with L and U as LAPACK packs them, each row's source, and its partner
      in the swap at its step.
    - cholesky: L, from the lower triangle. Its diagonal is positive if A is positive definite.
    - qr, complete_qr: Q, as [M, K] or [M, M], with the signs of Householder's reflections.
    - svd: an orthogonal V of [N, N], in no order, for which the columns of A V are orthogonal.
    - eig: eigenvectors in no order and of any scale. The first axis holds real and imaginary parts.
    """

    method: Method

    def infer(self, x: TensorType) -> TensorType:
        *leading, rows, columns = super().infer(x).shape
        assert rows == columns or self.method not in ("cholesky", "eig")
        assert self.method != "eig" or leading[:1] == [2]
        shapes = {
            "lu": (rows, columns + 2),
            "qr": (rows, dims.minimum(rows, columns)),
            "complete_qr": (rows, rows),
        }
        return x.with_shape((*leading, *shapes.get(self.method, (columns, columns))))

    def requirements(self, x: TensorType) -> Iterator[Requirement]:
        if self.method == "lu":
            rows, most = x.shape[-2], 2 ** (np.finfo(x.dtype).nmant + 1)
            message = "{} rows are more than the dtype can count. Cast the matrix to float64."
            yield Requirement(rows <= most, message, (rows,))

    def decompose(self, x: Value) -> Value:
        return reshape(_METHODS[self.method](as_batch(x)), self.infer(x.type).shape)


def factorize(method: Method, x: Value) -> Value:
    return emit(Factorize(method), x)


def _lu(x: Value) -> Value:
    count, rows, columns = x.shape
    sources = broadcast_to(cast(iota(rows, 1, 3), x.dtype), (count, rows, 1))
    factors, partners = eliminate(concat([x, sources], 2), columns, columns)
    return concat([factors, cast(partners, x.dtype)], 2)


def _cholesky(x: Value) -> Value:
    columns = iota(x.shape[2])

    def step(k: Value, x: Value) -> list[Value]:
        column = column_of(x, k)
        column /= apply("sqrt", row_of(column, k))
        rest = select(columns > k, x - column * transposed(column), x)
        return [select(equal(columns, k), column, rest)]

    return lower(repeat(x.shape[2], [x], step)[0])


def _reflected(x: Value, normal: Value) -> Value:
    """The normal has length √2, or is zero."""
    return x - normal * reduce("add", normal * x, [1], keep=True)


def _orthonormal_basis(x: Value, width: Dim) -> Value:
    count, height, _ = x.shape
    rows, columns, steps = iota(height, 1, 3), iota(x.shape[2]), dims.minimum(*x.shape[1:])

    def clear(k: Value, x: Value) -> list[Value]:
        """Keeps the reflection's normal in the column that it clears."""
        head, tail = row_of(column_of(x, k), k), select(rows > k, column_of(x, k), 0)
        squares = reduce("add", tail * tail, [1], keep=True)
        is_clear = equal(squares, 0)
        length = apply("sqrt", select(is_clear, 1, head * head + squares))
        length = select(head < 0, -length, length)
        normal = select(equal(rows, k), head + length, tail)
        normal *= select(is_clear, 0, 1 / apply("sqrt", length * (head + length)))
        return [select(equal(columns, k), normal, select(columns > k, _reflected(x, normal), x))]

    (normals,) = repeat(steps, [normalized(x)], clear)
    basis = broadcast_to(identity_matrix(height, width, x.dtype), (count, height, width))
    return repeat(
        steps, [basis], lambda k, q: [_reflected(q, column_of(normals, -k + (steps - 1)))]
    )[0]


def _round_robin(half: Dim) -> Value:
    """The next seats in a tournament: the first player stays, and the others move round."""
    seats = iota(2 * half)
    sources = select(seats < half, seats - 1, select(seats < 2 * half - 1, seats + 1, half - 1))
    return select(seats < 2, seats * from_sizes(half), sources)


def _right_singular_vectors(x: Value) -> Value:
    """One-sided Jacobi rotations, of all the disjoint pairs of columns at once."""
    count, height, width = x.shape
    half, epsilon = dims.ceildiv(width, 2), float(np.finfo(x.dtype).eps)
    tolerance = as_value(height + 3, x.dtype) * (4 * epsilon**2)
    seats = _round_robin(half)

    def dot(a: Value, b: Value) -> Value:
        return reduce("add", narrow(a, 2, 0, height) * narrow(b, 2, 0, height), [2], keep=True)

    def rotate(_: Value, rows: Value, moved: Value) -> list[Value]:
        p, q = narrow(rows, 1, 0, half), narrow(rows, 1, half, half)
        pp, qq, pq = dot(p, p), dot(q, q), dot(p, q)
        # A column that is only rounding noise can shrink without end.
        is_skew = (pq * pq > tolerance * pp * qq) & (minimum(pp, qq) > epsilon**2.5)
        cotangent = (qq - pp) / select(is_skew, pq * 2, 1)
        cosecant = apply("sqrt", cotangent * cotangent + 1)
        tangent = select(is_skew, 1 / (cotangent + select(cotangent < 0, -cosecant, cosecant)), 0)
        cosine = 1 / apply("sqrt", tangent * tangent + 1)
        rotated = concat([(p - tangent * q) * cosine, (q + tangent * p) * cosine], 1)
        return [gather(rotated, seats, axis=1), moved | is_skew]

    def sweep(done: Value, rows: Value) -> list[Value]:
        rows, moved = repeat(2 * half - 1, [rows, full((count, half, 1), False, BOOL)], rotate)
        return [anywhere(moved) & (done < _MOST_SWEEPS), done + 1, rows]

    # Each row is a column of A V, and then that column of V.
    basis = broadcast_to(identity_matrix(width, width, x.dtype), (count, width, width))
    rows = concat([transposed(normalized(x)), basis], 2)
    rows = pad(rows, [(0, 0), (0, 2 * half - width), (0, 0)])
    _, rows = while_loop(from_sizes(width) > 1, [constant(0, INT64), rows], sweep)
    return transposed(narrow(narrow(rows, 1, 0, width), 2, height, width))


_METHODS: Mapping[Method, Callable[[Value], Value]] = {
    "lu": _lu,
    "cholesky": _cholesky,
    "qr": lambda x: _orthonormal_basis(x, dims.minimum(*x.shape[1:])),
    "complete_qr": lambda x: _orthonormal_basis(x, x.shape[1]),
    "svd": _right_singular_vectors,
    "eig": lambda x: eigenvectors(reshape(x, (2, x.shape[0] // 2, *x.shape[1:]))),
}
