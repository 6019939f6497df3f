"""Layers that belong to no larger family."""

from __future__ import annotations

from outboard import prims
from outboard.ir import Value, dims
from outboard.lowering import images
from outboard.lowering.positions import flat
from outboard.ops.dispatch import lowers
from outboard.ops.records import layers as ops

# Written out, an iteration on constants is folded before the model runs. A loop is not.
_MOST_UNROLLED = 32


@lowers(ops.SpectralNorm)
def spectral_norm(op: ops.SpectralNorm) -> Value:
    prims.require_rank(op.weight, 2, 3, 4, 5, what="the weight")
    moved = prims.move_axis(op.weight, op.dim, 0)
    matrix = prims.reshape(moved, (moved.shape[0], dims.product(moved.shape[1:])))
    u = prims.conform(flat(op.u), matrix.shape[:1], "`u`")
    v = prims.conform(flat(op.v), matrix.shape[1:], "`v`")

    def unit(x: Value) -> Value:
        return x / (prims.apply("sqrt", prims.reduce("add", x * x, [0])) + op.eps)

    def iterate(u: Value) -> list[Value]:
        v = unit(u @ matrix)
        return [unit(matrix @ v), v]

    if op.power_iters > _MOST_UNROLLED:
        u, v = prims.repeat(op.power_iters, [u, v], lambda _, u, __: iterate(u))
    else:
        for _ in range(op.power_iters):
            u, v = iterate(u)
    return op.weight / (u @ (matrix @ v))


@lowers(ops.Bilinear)
def bilinear(op: ops.Bilinear) -> Value:
    prims.require_rank(op.x, 2, what="`x`")
    prims.require_rank(op.weight, 3, what="the weight")
    rows, (outputs, left, right) = op.x.shape[0], op.weight.shape
    y = prims.conform(op.y, (rows, right), "`y`")
    matrices = prims.reshape(prims.move_axis(op.weight, 0, 1), (left, outputs * right))
    halfway = prims.reshape(op.x @ matrices, (rows, outputs, right))
    out = prims.reduce("add", halfway * prims.unsqueeze(y, 1), [2])
    return images.scale_and_shift(out, None, op.bias, 1)
