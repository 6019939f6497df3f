"""Linear algebra."""

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Value, dims
from outboard.lowering.numeric import at_writers_rank, promoted, scalar
from outboard.ops.dispatch import lowers
from outboard.ops.records import linear_algebra as ops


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
