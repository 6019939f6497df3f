"""Functions of one tensor."""

import math

import numpy as np

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import DType, Value
from outboard.ir.types import BOOL, FLOAT16, FLOAT32, FLOAT64
from outboard.lowering.numeric import as_float, power, round_half_away, scalar
from outboard.ops.dispatch import lowers
from outboard.ops.records import unary as ops
from outboard.ops.records.common import Unary

_VECTOR_BYTES = 32  # Paddle's wheels are built for AVX.
_HALF = np.finfo(np.float16)


def _primitive_name(op: Unary) -> str:
    return type(op).__name__.lower()


@lowers(ops.Sqrt, ops.Expm1, ops.Log, ops.Erf)
@lowers(ops.Sin, ops.Cos, ops.Tan, ops.Asin, ops.Acos, ops.Atan)
@lowers(ops.Sinh, ops.Cosh, ops.Tanh, ops.Asinh, ops.Acosh, ops.Atanh)
def real_function(op: Unary) -> Value:
    return prims.apply(_primitive_name(op), as_float(op.x))


@lowers(ops.Exp)
def exp(op: ops.Exp) -> Value:
    if op.x.dtype.kind == "i" and op.context.writer < (2, 6):
        return prims.cast(prims.apply("exp", prims.cast(op.x, FLOAT64)), op.x.dtype)
    return real_function(op)


@lowers(ops.Log1p)
def log1p(op: ops.Log1p) -> Value:
    if op.context.writer < (2, 6):
        return prims.apply("log", 1 + as_float(op.x))
    return real_function(op)


@lowers(ops.Floor, ops.Ceil, ops.Trunc, ops.Rint)
def whole_part(op: Unary) -> Value:
    return prims.apply(_primitive_name(op), op.x) if op.x.dtype.kind == "f" else op.x


@lowers(ops.Round)
def round_(op: ops.Round) -> Value:
    def nearest(x: Value) -> Value:
        if op.context.writer >= (3, 1):
            return prims.apply("rint", x)
        if op.context.writer >= (2, 0):
            return round_half_away(x)
        # Paddle 1 rounds whole vectors one way, and the elements that are left over the other.
        lanes = _VECTOR_BYTES // x.dtype.itemsize
        in_vector = prims.reshape(prims.iota(x.size) < x.size // lanes * lanes, x.shape)
        return prims.select(in_vector, prims.apply("rint", x), round_half_away(x))

    if op.x.dtype.kind != "f":
        return op.x
    if op.decimals == 0:
        return nearest(op.x)
    shift = 10.0 ** abs(op.decimals)
    return nearest(op.x * shift) / shift if op.decimals > 0 else nearest(op.x / shift) * shift


@lowers(ops.Abs)
def abs_(op: ops.Abs) -> Value:
    return prims.apply("abs", op.x)


@lowers(ops.Sign)
def sign(op: ops.Sign) -> Value:
    signs = prims.cast(op.x > 0, op.x.dtype) - prims.cast(op.x < 0, op.x.dtype)
    keeps_nan = op.x.dtype.kind == "f" and op.context.writer >= (2, 1)
    return prims.select(prims.is_nan(op.x), op.x, signs) if keeps_nan else signs


@lowers(ops.Square)
def square(op: ops.Square) -> Value:
    return op.x * op.x


@lowers(ops.Rsqrt)
def rsqrt(op: ops.Rsqrt) -> Value:
    return 1 / prims.apply("sqrt", as_float(op.x))


@lowers(ops.Reciprocal)
def reciprocal(op: ops.Reciprocal) -> Value:
    return 1 / as_float(op.x)


@lowers(ops.Log2, ops.Log10)
def logarithm(op: ops.Log2 | ops.Log10) -> Value:
    base = 2 if isinstance(op, ops.Log2) else 10
    return prims.apply("log", as_float(op.x)) / math.log(base)


@lowers(ops.Logit)
def logit(op: ops.Logit) -> Value:
    x = prims.maximum(prims.minimum(op.x, 1 - op.eps), op.eps) if op.eps else op.x
    return prims.apply("log", x / (1 - x))


@lowers(ops.Isnan)
def isnan(op: ops.Isnan) -> Value:
    return prims.is_nan(op.x)


@lowers(ops.Isinf)
def isinf(op: ops.Isinf) -> Value:
    if op.x.dtype.kind != "f":
        return prims.full(op.x.shape, False, BOOL)
    return prims.equal(prims.apply("abs", op.x), math.inf)


@lowers(ops.Isfinite)
def isfinite(op: ops.Isfinite) -> Value:
    if op.x.dtype.kind != "f":
        return prims.full(op.x.shape, True, BOOL)
    return prims.apply("abs", op.x) < math.inf


def _truncated_to_half(x: Value) -> Value:
    """float32 as float16, rounded towards 0. What exceeds the largest float16 is infinite."""
    nearest = prims.cast(prims.cast(x, FLOAT16), FLOAT32)
    size, exact = prims.apply("abs", nearest), prims.apply("abs", x)
    # More than half of the gap to the next smaller float16, and less than one and a half.
    step = prims.maximum(size * (0.505 * float(_HALF.eps)), float(_HALF.smallest_subnormal))
    smaller = nearest - prims.select(x < 0, -step, step)
    truncated = prims.select(size > exact, smaller, nearest)
    return prims.cast(prims.select(exact > float(_HALF.max), x * 2, truncated), FLOAT16)


@lowers(ops.Cast)
def cast(op: ops.Cast) -> Value:
    if op.dtype == FLOAT16 and op.x.dtype.itemsize > 2 and op.context.writer < (3, 2):
        return _truncated_to_half(prims.cast(op.x, FLOAT32))
    return prims.cast(op.x, op.dtype)


def _bound(bound: float | Value, dtype: DType) -> Value:
    if isinstance(bound, Value) or dtype.kind not in "iu":
        return scalar(bound, dtype)
    # A side that was left open holds the largest float, which no integer type can.
    limits = np.iinfo(dtype)
    return prims.constant(int(min(max(bound, limits.min), limits.max)), dtype)


@lowers(ops.Clip)
def clip(op: ops.Clip) -> Value:
    if isinstance(op.min, int | float) and isinstance(op.max, int | float) and op.min > op.max:
        raise OperandError(f"`min` is {op.min}, but must not exceed `max`, which is {op.max}.")
    x = op.x if op.min is None else prims.maximum(op.x, _bound(op.min, op.x.dtype))
    return x if op.max is None else prims.minimum(x, _bound(op.max, x.dtype))


@lowers(ops.Pow)
def pow_(op: ops.Pow) -> Value:
    return power(op.x, scalar(op.y, op.x.dtype))
