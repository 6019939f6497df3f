"""Elementwise arithmetic and logic."""

import functools
import math
from collections.abc import Callable

import numpy as np

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Condition, Dim, Value, dims
from outboard.ir.types import BOOL, FLOAT32, FLOAT64, INT32
from outboard.lowering import unary
from outboard.lowering.numeric import power
from outboard.ops.dispatch import lowers
from outboard.ops.onnx import elementwise as ops
from outboard.ops.onnx.common import Binary, Unary
from outboard.ops.records import unary as paddle
from outboard.ops.schema import Record
from outboard.passes.composites import recognized

# Any other function has its operator's name, in lower case.
_FUNCTIONS: dict[type[Record], str] = {
    ops.Neg: "negative",
    ops.Round: "rint",
    ops.Not: "invert",
    ops.BitwiseNot: "invert",
    ops.Sub: "subtract",
    ops.Mul: "multiply",
    ops.Div: "divide",
    ops.BitwiseAnd: "and",
    ops.BitwiseOr: "or",
    ops.BitwiseXor: "xor",
    ops.Sum: "add",
    ops.Mean: "add",
    ops.Max: "maximum",
    ops.Min: "minimum",
    ops.LessOrEqual: "less_equal",
    ops.Greater: "less",
    ops.GreaterOrEqual: "less_equal",
}
_ON_SIZES: dict[str, Callable[[Dim, Dim], Condition]] = {
    "equal": dims.equal,
    "less": lambda a, b: a < b,
    "less_equal": lambda a, b: a <= b,
}


def _function(op: Record) -> str:
    return _FUNCTIONS.get(type(op), type(op).__name__.lower())


@lowers(ops.Abs, ops.Neg, ops.Floor, ops.Ceil, ops.Round, ops.Not, ops.BitwiseNot)
@lowers(ops.Sqrt, ops.Exp, ops.Log, ops.Erf)
@lowers(ops.Sin, ops.Cos, ops.Tan, ops.Asin, ops.Acos, ops.Atan)
@lowers(ops.Sinh, ops.Cosh, ops.Tanh, ops.Asinh, ops.Acosh, ops.Atanh)
def function(op: Unary) -> Value:
    return prims.apply(_function(op), op.x)


@lowers(ops.Sign)
def sign(op: ops.Sign) -> Value:
    return unary.sign(paddle.Sign(op.context, op.x))


@lowers(ops.Reciprocal)
def reciprocal(op: ops.Reciprocal) -> Value:
    return 1 / op.x


@lowers(ops.IsNaN)
def is_nan(op: ops.IsNaN) -> Value:
    return prims.is_nan(op.x)


@lowers(ops.IsInf)
def is_inf(op: ops.IsInf) -> Value:
    above = prims.equal(op.x, math.inf) & prims.constant(op.detect_positive)
    return above | (prims.equal(op.x, -math.inf) & prims.constant(op.detect_negative))


@lowers(ops.Add, ops.Sub, ops.Mul, ops.Div, ops.And, ops.Or, ops.Xor)
@lowers(ops.BitwiseAnd, ops.BitwiseOr, ops.BitwiseXor)
def arithmetic(op: Binary) -> Value:
    return recognized(prims.apply(_function(op), op.x, op.y))


@lowers(ops.Equal, ops.Less, ops.LessOrEqual, ops.Greater, ops.GreaterOrEqual)
def comparison(op: Binary) -> Value:
    x, y = (op.y, op.x) if isinstance(op, ops.Greater | ops.GreaterOrEqual) else (op.x, op.y)
    result = prims.apply(_function(op), x, y)
    conditions = _conditions(result)
    if conditions and all(dims.proven(c) or dims.refuted(c) for c in conditions):
        decided = np.reshape(list(map(dims.proven, conditions)), dims.static_shape(result.shape))
        return prims.constant(decided)
    return result


def _known_sizes(x: Value) -> list[Dim] | None:
    contents = prims.known(x)
    return contents.ravel().tolist() if contents is not None and x.dtype.kind == "i" else None


def _conditions(flags: Value) -> list[Condition] | None:
    """What each element says, if `flags` compares sizes."""
    if isinstance(flags.primitive, prims.Apply) and flags.primitive.function in _ON_SIZES:
        left, right = map(_known_sizes, flags.operands)
        if left and right:
            return list(map(_ON_SIZES[flags.primitive.function], left, right))
    return None


@lowers(ops.Where)
def where(op: ops.Where) -> Value:
    result = prims.select(op.condition, op.x, op.y)
    if not isinstance(result.primitive, prims.Select):
        return result
    # A choice among sizes is a size, and need not wait for the run.
    flags, *arms = result.operands
    then, otherwise = map(_known_sizes, arms)
    if not (then and otherwise):
        return result
    fixed = prims.known(flags)
    if not (conditions := _conditions(flags) if fixed is None else fixed.ravel().tolist()):
        return result
    chosen = map(dims.choose, conditions, then, otherwise)
    return prims.reshape(prims.from_sizes(chosen, result.dtype), result.shape)


@lowers(ops.Pow)
def pow_(op: ops.Pow) -> Value:
    is_fractional = op.x.dtype.kind != "f" and op.y.dtype.kind == "f"
    dtype = FLOAT64 if is_fractional else op.x.dtype
    return prims.cast(power(prims.cast(op.x, dtype), prims.cast(op.y, dtype)), op.x.dtype)


@lowers(ops.Mod)
def mod(op: ops.Mod) -> Value:
    if not op.fmod:
        return prims.apply("modulo", op.x, op.y)
    if op.x.dtype.kind != "f":
        return op.x - op.x / op.y * op.y
    rest = prims.apply("modulo", abs(op.x), abs(op.y))
    return prims.select(op.x < 0, -rest, rest)


@lowers(ops.Sum, ops.Mean, ops.Max, ops.Min)
def variadic(op: ops.Variadic) -> Value:
    total = functools.reduce(functools.partial(prims.apply, _function(op)), op.terms)
    return total / len(op.terms) if isinstance(op, ops.Mean) else recognized(total)


@lowers(ops.Clip)
def clip(op: ops.Clip) -> Value:
    x = op.x if op.min is None else prims.maximum(op.x, prims.reshape(op.min, ()))
    return x if op.max is None else prims.minimum(x, prims.reshape(op.max, ()))


@lowers(ops.Cast, ops.CastLike)
def cast(op: ops.Cast | ops.CastLike) -> Value:
    return prims.cast(op.x, op.to if isinstance(op, ops.Cast) else op.y.dtype)


def _spread(parameter: Value, op: ops.Quantization) -> Value:
    if parameter.size == 1:
        return prims.reshape(parameter, ())
    size = op.x.shape[prims.normalize_axis(op.axis, op.x.rank)]
    return prims.along(prims.conform(parameter, [size], "the scales"), op.axis, op.x.rank)


@lowers(ops.QuantizeLinear)
def quantize(op: ops.QuantizeLinear) -> Value:
    dtype = op.zero_point.dtype if op.zero_point else op.output_dtype or np.dtype(np.uint8)
    if dtype.kind not in "iu" or dtype.itemsize > 2:
        raise OperandError(f"it quantises to {dtype}, but must give integers of 8 or 16 bits.")
    ratios = prims.cast(op.x, FLOAT32) / prims.cast(_spread(op.scale, op), FLOAT32)
    levels = prims.apply("rint", ratios)
    if op.zero_point:
        levels += prims.cast(_spread(op.zero_point, op), FLOAT32)
    return prims.cast(prims.clip(levels, np.iinfo(dtype).min, np.iinfo(dtype).max), dtype)


@lowers(ops.DequantizeLinear)
def dequantize(op: ops.DequantizeLinear) -> Value:
    if op.x.dtype == BOOL or op.x.dtype.kind == "f":
        raise OperandError(f"the levels are {op.x.dtype}, but must be integers.")
    levels = prims.cast(op.x, INT32)
    if op.zero_point:
        levels -= prims.cast(_spread(op.zero_point, op), INT32)
    return prims.cast(levels, op.scale.dtype) * _spread(op.scale, op)
