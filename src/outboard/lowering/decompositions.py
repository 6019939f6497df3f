"""Orthogonal and spectral decompositions."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from outboard import prims
from outboard.ir import Value, dims
from outboard.ir.types import FLOAT64, INT32, INT64
from outboard.lowering.checking import require_all
from outboard.lowering.complex_numbers import operand
from outboard.lowering.linear_systems import identity_like, sizes_of
from outboard.lowering.numeric import at_writers_rank, scalar, wide
from outboard.ops.compounds import Complex
from outboard.ops.dispatch import COMPLEX_RULES, Use, lowers
from outboard.ops.records import decompositions as ops
from outboard.prims import matrices
from outboard.prims.complex_numbers import root
from outboard.prims.matrices import transposed
from outboard.prims.solving import square

# Relative to a matrix's largest element, this much is rounding noise.
_NOISE = 1e-12


def _like(x: Value, results: Sequence[Value]) -> tuple[Value, ...]:
    return tuple(prims.cast(result, x.dtype) for result in results)


def _down(x: Value) -> Value:
    """The sum of each column, as a row."""
    return prims.reduce("add", x, [-2], keep=True)


def _largest(x: Value) -> Value:
    return prims.maximum(prims.reduce("maximum", abs(x), [-2, -1], keep=True), 0)


def _columns_in(order: Value, x: Value) -> Value:
    """`order` is a row for each matrix."""
    places = prims.broadcast_to(order, (*x.shape[:-1], order.shape[-1]))
    return prims.gather(x, *prims.indices_along(places, -1))


@lowers(ops.Qr)
def qr(op: ops.Qr) -> tuple[Value | None, Value]:
    sizes_of(x := wide(op.x))
    basis = prims.factorize("complete_qr" if op.mode == "complete" else "qr", x)
    q, r = _like(op.x, [basis, matrices.upper(transposed(basis) @ x)])
    return None if op.mode == "r" else q, r


def _tall_svd(x: Value, *, full: bool) -> list[Value]:
    """U, the values as a row, and V. There are at least as many rows as columns."""
    vectors, columns = prims.factorize("svd", x), x.shape[-1]
    scale = _power_of_two_above(_largest(x))
    image = (x / scale) @ vectors
    values = root(_down(image * image)) * scale
    order = prims.argsort(values, descending=True)
    image, values, vectors = (_columns_in(order, part) for part in (image, values, vectors))
    # Dividing the image by the values would fail where they are 0.
    basis = prims.factorize("complete_qr" if full else "qr", image)
    basis = prims.reshape(basis, (*x.shape[:-1], x.shape[-2] if full else columns))
    overlaps = _down(prims.narrow(basis, -1, 0, columns) * image)
    return [basis, values, prims.select(overlaps < 0, -vectors, vectors)]


def _power_of_two_above(x: Value) -> Value:
    """Within a factor of two. It has no derivative, and scaling by it is exact."""
    octave = prims.apply("floor", prims.apply("log", x) / math.log(2))
    return 2.0 ** prims.clip(octave + 1, -1000, 1023)


def _svd(x: Value, *, full: bool = False) -> Sequence[Value]:
    (rows, columns), leading = sizes_of(x), x.shape[:-2]
    size = dims.minimum(rows, columns)
    shapes = (rows, rows if full else size), (1, size), (columns, columns if full else size)

    def shaped(parts: Sequence[Value]) -> list[Value]:
        return [prims.reshape(p, leading + s) for p, s in zip(parts, shapes, strict=True)]

    return prims.cond(
        prims.from_sizes(rows - columns) >= 0,
        lambda: shaped(_tall_svd(x, full=full)),
        lambda: shaped(_tall_svd(transposed(x), full=full)[::-1]),
    )


@lowers(ops.Svd)
def svd(op: ops.Svd) -> tuple[Value, ...]:
    u, values, v = _svd(wide(op.x), full=op.full_matrices)
    return _like(op.x, [u, values[..., 0, :], transposed(v)])


@lowers(ops.Svdvals)
def svdvals(op: ops.Svdvals) -> Value:
    return prims.cast(_svd(wide(op.x))[1][..., 0, :], op.x.dtype)


def _eigh(x: Value) -> tuple[Value, Value]:
    """Shifted to be positive definite, a symmetric matrix has its eigenvectors as singular ones."""
    x = matrices.symmetric(square(x))
    shift = _power_of_two_above(_largest(_down(abs(x))) * 1.25)
    vectors = prims.factorize("svd", x + identity_like(x) * shift)
    values = _down(vectors * (x @ vectors))
    order = prims.argsort(values)
    return _columns_in(order, values), _columns_in(order, vectors)


@lowers(ops.Eigh, ops.Eigvalsh)
def eigh(op: ops.Symmetric) -> tuple[Value, ...]:
    x = wide(square(op.x))
    values, vectors = _eigh(x if op.uplo == "L" else transposed(x))
    return _like(op.x, [values[..., 0, :], vectors])


def _unit_columns(vectors: Complex) -> Complex:
    """Of length 1, and turned so that the largest element is positive."""
    squares = vectors.squared_size()
    if squares.shape[-2] == 0:
        return vectors
    # Of elements that differ by rounding only, the first counts.
    is_top = squares >= prims.reduce("maximum", squares, [-2], keep=True) * (1 - 1e-9)
    is_first = is_top & prims.equal(prims.accumulate("add", prims.cast(is_top, INT64), -2), 1)
    top = vectors.map(lambda part: _down(prims.select(is_first, part, 0)))
    return vectors * top.conjugate() / prims.apply("sqrt", top.squared_size() * _down(squares))


def _eig(given: Complex) -> tuple[Complex, Complex]:
    x = given.map(lambda part: wide(square(part)))
    scale = _power_of_two_above(prims.maximum(_largest(x.real), _largest(x.imag)))
    x /= scale
    vectors = _unit_columns(Complex.unstacked(prims.factorize("eig", x.stacked())))
    image = x @ vectors
    values = (vectors.conjugate() * image).map(_down)
    message = "the eigenvalues of a matrix do not converge. Scale its rows and columns alike."
    require_all(~((image - vectors * values).squared_size() > _NOISE), message)
    # Conjugate pairs stay together, with the positive imaginary part first.
    keys = values.real + abs(values.imag) * 1e-6 + values.imag * 1e-9
    order = prims.argsort(keys, descending=True)
    values = Complex(values.real, prims.select(abs(values.imag) < _NOISE, 0, values.imag)) * scale
    values, vectors = (
        result.map(lambda part: prims.cast(_columns_in(order, part), given.real.dtype))
        for result in (values, vectors)
    )
    return values.map(lambda part: part[..., 0, :]), vectors


@lowers(ops.Eig)
def eig(op: ops.Eig) -> tuple[Complex, Complex]:
    return _eig(Complex.of(op.x))


@lowers(ops.Eigvals)
def eigvals(op: ops.Eigvals) -> Complex:
    return _eig(Complex.of(op.x))[0]


def _complex_eig(use: Use) -> tuple[Complex, Complex] | Complex:
    results = _eig(operand(use, "x"))
    return results if use.schema.name == "eig" else results[0]


COMPLEX_RULES.update(eig=_complex_eig, eigvals=_complex_eig)


def _count(mask: Value) -> Value:
    return prims.reduce("add", prims.cast(mask, INT64), [-2, -1])


@lowers(ops.Lstsq)
def lstsq(op: ops.Lstsq) -> tuple[Value, ...]:
    prims.require_same_dtype(op.x, op.y)
    (rows, columns), x = sizes_of(op.x), wide(op.x)
    y = prims.conform(wide(op.y), (*x.shape[:-1], sizes_of(op.y)[1]), "the right side")
    u, values, v = _svd(x)
    rcond = scalar(0.0 if op.driver == "gels" else op.rcond, FLOAT64)
    rcond = prims.select(rcond < 0, float(np.finfo(op.x.dtype).eps), rcond)
    is_kept = ~(values <= _largest(values) * rcond)
    # This core is diagonal. Solving with all of it keeps derivatives right where values are equal.
    core = transposed(u) @ x @ v
    core = prims.select(is_kept & transposed(is_kept), core, identity_like(core))
    solution = v @ prims.solve(core, prims.select(transposed(is_kept), transposed(u) @ y, 0))
    misses = x @ solution - y
    residuals = prims.reduce("add", misses * misses, [-2])
    if dims.proven(rows <= columns) or (op.driver == "gelsy" and op.context.writer >= (3, 2)):
        residuals = prims.full([0], 0, FLOAT64)
    solution, residuals, values = _like(op.x, [solution, residuals, values[..., 0, :]])
    rank = at_writers_rank(prims.cast(_count(is_kept), INT32), op.context)
    return solution, residuals, rank, values


def _usual_tolerance(x: Value) -> Value:
    return prims.as_value(dims.maximum(*sizes_of(x)), FLOAT64) * float(np.finfo(x.dtype).eps)


def _rank(x: Value, absolute: Value, relative: Value, *, hermitian: bool) -> Value:
    values = abs(_eigh(wide(x))[0]) if hermitian else _svd(wide(x))[1]
    absolute, relative = (prims.reshape(t, (*t.shape, 1, 1)) for t in (absolute, relative))
    return _count(values > prims.maximum(absolute, _largest(values) * relative))


@lowers(ops.MatrixRank, ops.MatrixRankTol)
def matrix_rank(op: ops.MatrixRank | ops.MatrixRankTol) -> Value:
    prims.require_kind(op.x, "f")
    given = op.atol if isinstance(op, ops.MatrixRankTol) else None
    absolute = scalar(given or (0.0 if op.use_default_tol else op.tol), FLOAT64)
    relative = _usual_tolerance(op.x) * int(op.use_default_tol)
    rank = at_writers_rank(_rank(op.x, absolute, relative, hermitian=op.hermitian), op.context)
    return prims.cast(rank, INT32) if op.context.writer < (3, 0) else rank


@lowers(ops.MatrixRankAtolRtol)
def matrix_rank_atol_rtol(op: ops.MatrixRankAtolRtol) -> Value:
    prims.require_kind(op.x, "f")
    absolute = wide(op.atol)
    relative = wide(op.rtol) if op.rtol else prims.select(absolute > 0, 0, _usual_tolerance(op.x))
    return _rank(op.x, absolute, relative, hermitian=op.hermitian)
