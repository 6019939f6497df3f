"""Linear systems and determinants."""

from __future__ import annotations

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Dim, Value, dims
from outboard.ir.types import FLOAT32, INT32, INT64
from outboard.lowering.checking import require_all
from outboard.lowering.complex_numbers import operand
from outboard.lowering.numeric import at_writers_rank, is_finite
from outboard.ops.compounds import Complex
from outboard.ops.dispatch import COMPLEX_RULES, Use, lowers
from outboard.ops.records import linear_systems as ops
from outboard.prims import matrices
from outboard.prims.matrices import corner, lower, transposed, upper
from outboard.prims.solving import solve_complex, square


def sizes_of(x: Value) -> tuple[Dim, Dim]:
    if x.rank < 2:
        raise OperandError(f"the matrix has rank {x.rank}, but must have rank 2 or more.")
    return x.shape[-2], x.shape[-1]


def identity_like(x: Value) -> Value:
    return prims.broadcast_to(matrices.identity_matrix(*sizes_of(x), x.dtype), x.shape)


def _require_regular(solution: Value, *given: Value) -> None:
    """A zero pivot spoils every row above its own, so the first row tells."""
    first = prims.narrow(solution, -2, 0, dims.minimum(solution.shape[-2], 1))
    is_excused = is_finite(first)
    for x in given:
        is_excused |= prims.is_nan(prims.reduce("add", x * 0, [-2, -1], keep=True))
    require_all(is_excused, "a matrix is singular. Check the inputs, or use a pseudo-inverse.")


def inverted(x: Value) -> Value:
    result = prims.solve(x, identity_like(x := square(x)))
    _require_regular(result, x)
    return result


@lowers(ops.Inverse)
def inverse(op: ops.Inverse) -> Value:
    return inverted(op.x)


def _complex_inverse(use: Use) -> Complex:
    x = operand(use, "x").map(square)
    result = solve_complex(x, Complex.of(identity_like(x.real)))
    _require_regular(result.real, x.real, x.imag)
    return result


COMPLEX_RULES["inverse"] = _complex_inverse


@lowers(ops.Solve)
def solve(op: ops.Solve) -> Value:
    # Sizes that are not known to differ count as equal, so that the rank is known in advance.
    gaps = (m - n for m, n in zip(op.x.shape, op.y.shape, strict=False))
    is_alike = not any(isinstance(gap, int) and gap != 0 for gap in gaps)
    holds_vectors = op.y.rank == 1 or (op.y.rank == op.x.rank - 1 and is_alike)
    y = prims.unsqueeze(op.y, -1) if holds_vectors else op.y
    if holds_vectors and op.y.rank > 1:
        y = prims.conform(y, (*op.x.shape[:-1], 1), "the batch of vectors")
    _require_regular(result := prims.solve(op.x, y), op.x, y)
    return prims.squeeze(result, [-1]) if holds_vectors else result


def _with_unit_diagonal(x: Value) -> Value:
    return prims.select(prims.equal(prims.iota(x.shape[-2], 0, 2), prims.iota(x.shape[-1])), 1, x)


@lowers(ops.TriangularSolve)
def triangular_solve(op: ops.TriangularSolve) -> Value:
    x = transposed(square(op.x)) if op.transpose else square(op.x)
    x = _with_unit_diagonal(x) if op.unitriangular else x
    return prims.solve(x, op.y, "upper" if op.upper != op.transpose else "lower")


@lowers(ops.Cholesky)
def cholesky(op: ops.Cholesky) -> Value:
    x = transposed(square(op.x)) if op.upper else square(op.x)
    factor = prims.factorize("cholesky", x)
    message = "a matrix is not positive definite. Check the inputs, or add to its diagonal."
    require_all(matrices.diagonal(factor) > 0, message)
    return transposed(factor) if op.upper else factor


@lowers(ops.CholeskySolve)
def cholesky_solve(op: ops.CholeskySolve) -> Value:
    factor = transposed(square(op.y)) if op.upper else square(op.y)
    return prims.solve(transposed(factor), prims.solve(factor, op.x, "lower"), "upper")


def _lu(x: Value) -> tuple[Value, Value]:
    """The packed factors, and the pivots from 0."""
    rows, columns = sizes_of(x)
    prims.require_kind(x, "f")
    packed = prims.factorize("lu", prims.cast(x, max(x.dtype, FLOAT32)))
    pivots = prims.narrow(packed[..., columns + 1], -1, 0, dims.minimum(rows, columns))
    return prims.cast(corner(packed, rows, columns), x.dtype), prims.cast(pivots, INT64)


@lowers(ops.Lu)
def lu(op: ops.Lu) -> tuple[Value, Value, Value]:
    factors, pivots = _lu(op.x)
    size, is_zero = pivots.shape[-1], prims.equal(matrices.diagonal(factors), 0)
    first = prims.reduce("minimum", prims.select(is_zero, prims.iota(size), size), [-1])
    infos = prims.cast(prims.select(first < size, first + 1, 0), INT32)
    if op.context.writer < (3, 0):
        infos = prims.reshape(infos, infos.shape or (1,))
    return factors, prims.cast(pivots + 1, INT32), infos


def _row_order(pivots: Value, rows: Dim) -> Value:
    """Each row's source, once LAPACK's swaps have been made in turn."""
    prims.require_kind(pivots, "i")
    prims.require(pivots.shape[-1] <= rows, "there are more pivots than the {} rows.", rows)
    partners, places = prims.cast(pivots, INT64) - 1, prims.iota(rows)

    def swap(k: Value, order: Value) -> list[Value]:
        partner = prims.unsqueeze(prims.gather(partners, k, axis=-1), -1)
        is_partner = prims.equal(places, partner)
        sources = prims.select(prims.equal(places, k), partner, prims.select(is_partner, k, places))
        return [prims.gather(order, *prims.indices_along(sources, -1))]

    start = prims.broadcast_to(places, (*pivots.shape[:-1], rows))
    return prims.repeat(pivots.shape[-1], [start], swap)[0]


@lowers(ops.LuUnpack)
def lu_unpack(op: ops.LuUnpack) -> tuple[Value | None, ...]:
    rows, columns = sizes_of(op.x)
    size, permutation = dims.minimum(rows, columns), None
    if op.unpack_pivots:
        order = _row_order(prims.conform(op.pivots, (*op.x.shape[:-2], size), "`pivots`"), rows)
        hits = prims.equal(prims.iota(rows, 0, 2), prims.unsqueeze(order, -2))
        permutation = prims.cast(hits, op.x.dtype)
    if not op.unpack_ludata:
        return permutation, None, None
    left = _with_unit_diagonal(lower(corner(op.x, rows, size)))
    return permutation, left, upper(corner(op.x, size, columns))


@lowers(ops.LuSolve)
def lu_solve(op: ops.LuSolve) -> Value:
    size, count = (factors := square(op.lu)).shape[-1], sizes_of(op.b)[1]
    leading = prims.broadcast_shapes(op.b.shape[:-2], op.lu.shape[:-2], op.pivots.shape[:-1])
    b = prims.broadcast_to(
        prims.conform(op.b, (*op.b.shape[:-2], size, count)), (*leading, size, count)
    )
    order = prims.broadcast_to(_row_order(op.pivots, size), (*leading, size))
    if op.trans == "N":
        half = prims.solve(_with_unit_diagonal(factors), matrices.permuted_rows(b, order), "lower")
        return prims.solve(factors, half, "upper")
    half = prims.solve(transposed(factors), b, "lower")
    solved = prims.solve(_with_unit_diagonal(transposed(factors)), half, "upper")
    return matrices.permuted_rows(solved, prims.argsort(order))


def _determinant_factors(x: Value) -> Value:
    """The diagonal of U, negated at each step that swapped two rows."""
    factors, pivots = _lu(square(x))
    diagonal = matrices.diagonal(factors)
    return prims.select(prims.equal(pivots, prims.iota(pivots.shape[-1])), diagonal, -diagonal)


@lowers(ops.Det)
def det(op: ops.Det) -> Value:
    return at_writers_rank(prims.reduce("multiply", _determinant_factors(op.x), [-1]), op.context)


@lowers(ops.Slogdet, ops.SlogdetV2)
def slogdet(op: ops.Slogdet | ops.SlogdetV2) -> Value | tuple[Value, Value]:
    factors = _determinant_factors(op.x)
    signs = prims.cast(factors > 0, op.x.dtype) - prims.cast(factors < 0, op.x.dtype)
    sign = prims.reduce("multiply", signs, [-1])
    log = prims.reduce("add", prims.apply("log", abs(factors)), [-1])
    if isinstance(op, ops.SlogdetV2):
        return sign, log
    return prims.stack([at_writers_rank(part, op.context) for part in (sign, log)], 0)
