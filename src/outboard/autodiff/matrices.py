"""Rules for linear systems, factorisations and the Fourier transform, in closed form."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from outboard import prims
from outboard.autodiff.forward import tangent_of
from outboard.autodiff.rules import Pull, Push, Tangent, jvp, linear, total, transpose
from outboard.ir import Value, dims
from outboard.ir.types import INT64
from outboard.prims import Complex, matrices
from outboard.prims.matrices import corner, lower, transposed, upper
from outboard.prims.solving import Form, solve_complex

jvp.register(prims.Fourier, linear)


@transpose.register
def _fourier(primitive: prims.Fourier, at: Pull) -> Value:
    """Exchanging the two parts before and after gives the conjugate transform."""
    return prims.flip(prims.emit(primitive, prims.flip(at.cotangent, 0)), 0)


@jvp.register
def _solve(primitive: prims.Solve, at: Push) -> Tangent:
    da, db = at.tangents
    if da is not None and primitive.form != "general":
        da = lower(da) if primitive.form == "lower" else upper(da)
    residual = total([db, None if da is None else -(da @ at.result)])
    return None if residual is None else prims.emit(primitive, at.x, residual)


_TRANSPOSED: Mapping[Form, Form] = {"general": "general", "upper": "lower", "lower": "upper"}


@transpose.register
def _transpose_solve(primitive: prims.Solve, at: Pull) -> Sequence[Tangent]:
    assert not at.linear[0]
    form = _TRANSPOSED[primitive.form]
    return None, prims.emit(prims.Solve(form), transposed(at.x), at.cotangent)


def _over_upper(x: Value, triangle: Value) -> Value:
    """x times the triangle's inverse."""
    return transposed(prims.solve(transposed(triangle), transposed(x), "lower"))


def _widened(x: Value, like: Value) -> Value:
    return prims.pad(x, [(0, new - old) for old, new in zip(x.shape, like.shape, strict=True)])


def _lu(at: Push) -> Value:
    rows, columns = at.x.shape[-2:]
    size, packed = dims.minimum(rows, columns), at.result
    da = matrices.permuted_rows(at.dx, prims.cast(packed[..., columns], INT64))
    left = lower(corner(packed, rows, size), -1) + matrices.identity_matrix(rows, size, da.dtype)
    right, triangle = upper(corner(packed, size, columns)), corner(packed, size, size)
    top = prims.solve(corner(left, size, size), corner(da, size, columns), "lower")
    inner = _over_upper(corner(top, size, size), triangle)
    d_left = _over_upper(corner(da, rows, size), triangle) - left @ upper(inner)
    d_right = top - lower(inner, -1) @ right
    return _widened(lower(d_left, -1), packed) + _widened(upper(d_right), packed)


def _cholesky(at: Push) -> Value:
    half = prims.solve(at.result, matrices.symmetric(at.dx), "lower")
    inner = _over_upper(half, transposed(at.result))
    return at.result @ ((lower(inner) + lower(inner, -1)) * 0.5)


def _qr(at: Push) -> Value:
    q = at.result
    a, da = (corner(x, *q.shape[-2:]) for x in (at.x, at.dx))
    moved = _over_upper(da, transposed(q) @ a)
    inner = transposed(q) @ moved
    return moved - q @ (upper(inner) + transposed(lower(inner, -1)))


def _complete_qr(at: Push) -> Tangent:
    """No equation fixes the columns that complete Q, so only the algorithm tells how they move."""
    if dims.proven(at.x.shape[-2] <= at.x.shape[-1]):
        return _qr(at)
    return tangent_of(prims.Factorize("complete_qr").decompose, at)


def _are_apart(gaps: Value, sizes: Value) -> Value:
    """Vectors that share a value can turn freely into each other, and are taken not to."""
    largest = prims.reduce("maximum", sizes, [-1], keep=True)
    return gaps > largest * (64 * float(np.finfo(gaps.dtype).eps))


def _svd(at: Push) -> Value:
    image = at.x @ at.result
    products = transposed(image) @ (at.dx @ at.result)
    squares = prims.reduce("add", image * image, [-2], keep=True)
    lengths, gaps = prims.apply("sqrt", squares), squares - transposed(squares)
    is_apart = _are_apart(abs(lengths - transposed(lengths)), lengths)
    turns = (products + transposed(products)) / prims.select(is_apart, gaps, 1)
    return at.result @ prims.select(is_apart, turns, 0)


def _eig(at: Push) -> Value:
    """Right for all that does not depend on each vector's scale, which is free."""
    a, da, vectors = map(Complex.unstacked, (at.x, at.dx, at.result))
    quotients = (vectors.conjugate() * (a @ vectors)).map(_column_sums)
    values = quotients / _column_sums(vectors.squared_size())
    gaps = values - values.map(transposed)
    is_apart = _are_apart(abs(gaps), abs(values))
    gaps = Complex(prims.select(is_apart, gaps.real, 1), gaps.imag)
    turns = solve_complex(vectors, da @ vectors) / gaps
    return (vectors @ turns.map(lambda part: prims.select(is_apart, part, 0))).stacked()


def _column_sums(x: Value) -> Value:
    return prims.reduce("add", x, [-2], keep=True)


_RULES: Mapping[str, Callable[[Push], Tangent]] = {
    "lu": _lu,
    "cholesky": _cholesky,
    "qr": _qr,
    "complete_qr": _complete_qr,
    "svd": _svd,
    "eig": _eig,
}


@jvp.register
def _factorize(primitive: prims.Factorize, at: Push) -> Tangent:
    return _RULES[primitive.method](at)
