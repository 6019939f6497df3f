"""Products and recurrent layers."""

import math

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Value, dims
from outboard.ir.types import FLOAT64
from outboard.lowering import einsum as summation
from outboard.lowering.onnx.recurrence import recurrent_layer
from outboard.lowering.positions import unstack
from outboard.ops.dispatch import lowers
from outboard.ops.onnx import products as ops
from outboard.ops.records import einsum as paddle

lowers(ops.RNN, ops.GRU, ops.LSTM)(recurrent_layer)


@lowers(ops.MatMul)
def matmul(op: ops.MatMul) -> Value:
    return op.x @ op.y


@lowers(ops.Gemm)
def gemm(op: ops.Gemm) -> Value:
    prims.require_rank(op.a, 2)
    prims.require_rank(op.b, 2)
    a = prims.transpose(op.a, (1, 0)) if op.transA else op.a
    b = prims.transpose(op.b, (1, 0)) if op.transB else op.b
    product = (a @ b) * op.alpha
    if op.c is None or op.beta == 0:
        return product
    return product + prims.broadcast_to(op.c * op.beta, product.shape)


@lowers(ops.Einsum)
def einsum(op: ops.Einsum) -> Value:
    return summation.einsum(paddle.Einsum(op.context, op.terms, op.equation))


@lowers(ops.DFT)
def dft(op: ops.DFT) -> Value:
    usual = -2 if op.context.opset >= 20 else 1
    axis = prims.normalize_axis(usual if op.axis is None else op.axis, op.x.rank)
    if axis == op.x.rank - 1 or dims.static(op.x.shape[-1], "the last size") not in (1, 2):
        raise OperandError("the last axis must have size 1 or 2, and is not the one to transform.")
    if op.inverse and op.onesided:
        raise OperandError("`inverse` cannot go with `onesided`. Export the whole spectrum.")
    size = op.x.shape[axis]
    length = size if op.dft_length is None else op.dft_length
    prims.require(length > 0, "a transform of length {} has no terms.", length)
    x = prims.pad_or_crop(op.x, axis, [(0, length - size)])
    real, *imaginary = (prims.move_axis(part, axis, -1) for part in unstack(x, -1))
    turns = prims.iota(length, 0, 2) * prims.iota(length // 2 + 1 if op.onesided else length)
    angles = prims.cast(prims.apply("modulo", turns, length), FLOAT64) * math.tau / length
    cosines, sines = (
        prims.cast(prims.apply(name, angles if op.inverse else -angles), x.dtype)
        for name in ("cos", "sin")
    )
    parts = [real @ cosines, real @ sines]
    for other in imaginary:
        parts = [parts[0] - other @ sines, parts[1] + other @ cosines]
    out = prims.stack([prims.move_axis(part, -1, axis) for part in parts], -1)
    return out / length if op.inverse else out
