"""New tensors."""

from outboard import prims
from outboard.ir import DType, Shape, Value
from outboard.ir.types import FLOAT32, INT64
from outboard.lowering import creation, random
from outboard.lowering.onnx.lists import sizes_in
from outboard.lowering.positions import unstack
from outboard.ops.dispatch import lowers
from outboard.ops.onnx import creation as ops
from outboard.ops.records.creation import Arange
from outboard.ops.records.random import Gaussian, Uniform

_Uniform = ops.RandomUniform | ops.RandomUniformLike
_Normal = ops.RandomNormal | ops.RandomNormalLike


@lowers(ops.ConstantOfShape)
def constant_of_shape(op: ops.ConstantOfShape) -> Value:
    value = op.value or prims.constant(0, FLOAT32)
    return prims.full(sizes_in(op.shape, "shape"), value, value.dtype)


@lowers(ops.Range)
def range_(op: ops.Range) -> Value:
    prims.require_same_dtype(op.start, op.limit, op.delta)
    return creation.arange(Arange(op.context, op.start, op.limit, op.delta, op.start.dtype))


@lowers(ops.EyeLike)
def eye_like(op: ops.EyeLike) -> Value:
    prims.require_rank(op.x, 2)
    diagonals = prims.iota(op.x.shape[1]) - prims.iota(op.x.shape[0], 0, 2)
    return prims.cast(prims.equal(diagonals, op.k), op.dtype or op.x.dtype)


@lowers(ops.OneHot)
def one_hot(op: ops.OneHot) -> Value:
    (depth,) = sizes_in(prims.cast(op.depth, INT64), "depth")
    indices = prims.unsqueeze(prims.cast(op.indices, INT64), op.axis)
    indices = prims.select(indices < 0, indices + depth, indices)
    off, on = unstack(prims.conform(op.values, [2], "`values`"), 0)
    return prims.select(prims.equal(indices, prims.iota(depth, op.axis, indices.rank)), on, off)


def _result_type(op: _Uniform | _Normal) -> tuple[Shape, DType]:
    if isinstance(op, ops.RandomUniformLike | ops.RandomNormalLike):
        return op.x.shape, op.dtype or op.x.dtype
    return op.shape, op.dtype or FLOAT32


def _seed(op: ops.Draw) -> int:
    return int(FLOAT32.type(op.seed).view("uint32")) if op.seed % 1 else int(op.seed) % 2**63


@lowers(ops.RandomUniform, ops.RandomUniformLike)
def uniform(op: _Uniform) -> Value:
    shape, dtype = _result_type(op)
    draw = Uniform(op.context, shape=shape, dtype=dtype, min=op.low, max=op.high, seed=_seed(op))
    return random.uniform(draw)


@lowers(ops.RandomNormal, ops.RandomNormalLike)
def normal(op: _Normal) -> Value:
    shape, dtype = _result_type(op)
    draw = Gaussian(
        op.context, shape=shape, dtype=dtype, mean=op.mean, std=op.scale, seed=_seed(op)
    )
    return random.gaussian(draw)
