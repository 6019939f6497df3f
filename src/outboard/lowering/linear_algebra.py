"""Linear algebra."""

from collections.abc import Sequence

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Value, dims
from outboard.ir.shapes import inverse
from outboard.lowering.linear_systems import identity_like, inverted
from outboard.lowering.numeric import at_writers_rank, promoted, scalar
from outboard.lowering.repeating import offset_diagonal
from outboard.ops.dispatch import lowers
from outboard.ops.records import linear_algebra as ops
from outboard.prims.solving import square

# Stands for every unknown size when the orders of a product are compared.
_TYPICAL_SIZE = 64
# Finding the best order takes cubic time.
_LONGEST_CHAIN = 100
_FIRST_OF_THREE = 9


def _transposed(x: Value, wanted: bool) -> Value:
    return prims.move_axis(x, -1, -2) if wanted and x.rank > 1 else x


@lowers(ops.Matmul)
def matmul(op: ops.Matmul) -> Value:
    x, y = promoted(_transposed(op.x, op.transpose_x), _transposed(op.y, op.transpose_y))
    return at_writers_rank(x @ y, op.context)


@lowers(ops.LegacyMatmul)
def legacy_matmul(op: ops.LegacyMatmul) -> Value:
    x = prims.unsqueeze(op.x, 0) if op.x.rank == 1 else op.x
    y = prims.unsqueeze(op.y, 1) if op.y.rank == 1 else op.y
    product = _transposed(x, op.transpose_x) @ _transposed(y, op.transpose_y)
    vectors = [axis for axis, operand in ((-2, op.x), (-1, op.y)) if operand.rank == 1]
    for size in (product.shape[axis] for axis in vectors if product.shape[axis] != 1):
        message = "a transposed vector of length 1 would change the rank. Fix its length."
        prims.require(dims.negate(dims.equal(size, 1)), message)
    product = prims.squeeze(product, (axis for axis in vectors if product.shape[axis] == 1))
    return at_writers_rank(product * scalar(op.alpha, product.dtype), op.context)


def _as_matrix(x: Value, row_axes: int) -> Value:
    if not 0 < row_axes < x.rank:
        raise OperandError(f"a tensor of rank {x.rank} cannot be split after {row_axes} axes.")
    return prims.reshape(x, (dims.product(x.shape[:row_axes]), dims.product(x.shape[row_axes:])))


@lowers(ops.MatmulWithFlatten)
def matmul_with_flatten(op: ops.MatmulWithFlatten) -> Value:
    product = _as_matrix(op.x, op.x_num_col_dims) @ _as_matrix(op.y, op.y_num_col_dims)
    return prims.reshape(product, op.x.shape[: op.x_num_col_dims] + op.y.shape[op.y_num_col_dims :])


@lowers(ops.Bmm)
def bmm(op: ops.Bmm) -> Value:
    prims.require_rank(op.x, 3)
    return op.x @ prims.conform(op.y, (op.x.shape[0], *op.y.shape[-2:]), "the right operand")


@lowers(ops.Mv)
def mv(op: ops.Mv) -> Value:
    prims.require_rank(op.x, 2, what="the matrix")
    prims.require_rank(op.vec, 1, what="the vector")
    return op.x @ op.vec


@lowers(ops.Dot)
def dot(op: ops.Dot) -> Value:
    products = op.x * prims.conform(op.y, op.x.shape, "the right operand")
    return prims.reduce("add", products, [-1], keep=op.context.writer < (2, 5))


@lowers(ops.Addmm)
def addmm(op: ops.Addmm) -> Value:
    product = (op.x @ op.y) * op.alpha
    addend = prims.broadcast_to(op.input, product.shape)
    # As in BLAS, a beta of 0 hides even NaN.
    return product + addend * op.beta if op.beta else product


@lowers(ops.LinearV2)
def linear_v2(op: ops.LinearV2) -> Value:
    return op.x @ _transposed(op.weight, op.transpose_weight) + op.bias


def _cheapest_product(matrices: Sequence[Value]) -> Value:
    """By dynamic programming over the runs of neighbours."""
    sizes = [matrices[0].shape[0], *(x.shape[1] for x in matrices)]
    guesses = [size if isinstance(size, int) else _TYPICAL_SIZE for size in sizes]
    # For the matrices from one place up to another: the least cost, and where to cut.
    best = {(i, i + 1): (0, i) for i in range(len(matrices))}
    for length in range(2, len(sizes)):
        for i, j in zip(range(len(sizes)), range(length, len(sizes)), strict=False):
            best[i, j] = min(
                (best[i, k][0] + best[k, j][0] + guesses[i] * guesses[k] * guesses[j], k)
                for k in range(i + 1, j)
            )

    def product(i: int, j: int) -> Value:
        return matrices[i] if j == i + 1 else product(i, best[i, j][1]) @ product(best[i, j][1], j)

    return product(0, len(matrices))


@lowers(ops.MultiDot)
def multi_dot(op: ops.MultiDot) -> Value:
    if not 2 <= len(op.x) <= _LONGEST_CHAIN:
        raise OperandError(f"it has {len(op.x)} operands, but takes from 2 to {_LONGEST_CHAIN}.")
    first, *middle, last = op.x
    matrices = [first[None] if first.rank == 1 else first, *middle]
    matrices.append(last[:, None] if last.rank == 1 else last)
    for x in matrices:
        prims.require_rank(x, 2)
    shape = first.shape[:-1] + last.shape[1:]
    return at_writers_rank(prims.reshape(_cheapest_product(matrices), shape), op.context)


def _power(x: Value, exponent: int) -> Value:
    """By repeated squaring."""
    if exponent == 1:
        return x
    half = _power(x, exponent // 2)
    return half @ half @ x if exponent % 2 else half @ half


@lowers(ops.MatrixPower)
def matrix_power(op: ops.MatrixPower) -> Value:
    x = square(op.x)
    return _power(x if op.n > 0 else inverted(x), abs(op.n)) if op.n else identity_like(x)


@lowers(ops.Cross)
def cross(op: ops.Cross) -> Value:
    x, y = prims.broadcast_together(op.x, op.y)
    if op.axis == _FIRST_OF_THREE and 3 not in x.shape:
        raise OperandError(f"no axis of {x.type} is known to have size 3. Give the axis.")
    axis = x.shape.index(3) if op.axis == _FIRST_OF_THREE else prims.normalize_axis(op.axis, x.rank)
    prims.require_equal(x.shape[axis], 3, f"the size of axis {axis}")
    a, b = ([prims.narrow(v, axis, i, 1) for i in range(3)] for v in (x, y))
    return prims.concat([a[i - 2] * b[i - 1] - a[i - 1] * b[i - 2] for i in range(3)], axis)


@lowers(ops.Kron)
def kron(op: ops.Kron) -> Value:
    rank = max(op.x.rank, op.y.rank)
    outer, inner = ((1,) * (rank - v.rank) + v.shape for v in (op.x, op.y))
    x = prims.reshape(op.x, (n for size in outer for n in (size, 1)))
    y = prims.reshape(op.y, (n for size in inner for n in (1, size)))
    return prims.reshape(x * y, (m * n for m, n in zip(outer, inner, strict=True)))


def with_last(rank: int, first: int, second: int) -> list[int]:
    """The order of axes that puts two of them last."""
    pair = [prims.normalize_axis(axis, rank) for axis in (first, second)]
    if pair[0] == pair[1]:
        raise OperandError(f"both axes of the matrices are axis {pair[0]}, but they must differ.")
    return [*(axis for axis in range(rank) if axis not in pair), *pair]


@lowers(ops.Trace)
def trace(op: ops.Trace) -> Value:
    *others, rows, columns = with_last(op.x.rank, op.axis1, op.axis2)
    pair = sorted([rows, columns]) if op.context.writer < (3, 0) else [rows, columns]
    x = prims.transpose(op.x, others + pair)
    return at_writers_rank(prims.reduce("add", offset_diagonal(x, op.offset), [-1]), op.context)


@lowers(ops.DiagEmbed)
def diag_embed(op: ops.DiagEmbed) -> Value:
    order = with_last(op.x.rank + 1, op.dim1, op.dim2)
    widths = [*[(0, 0)] * (op.x.rank - 1), (max(op.offset, 0), max(-op.offset, 0))]
    by_column = prims.unsqueeze(prims.pad(op.x, widths), -2)
    above = prims.iota(size := by_column.shape[-1]) - prims.iota(size, 0, 2)
    return prims.transpose(
        prims.select(prims.equal(above, op.offset), by_column, 0), inverse(order)
    )
