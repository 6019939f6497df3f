"""Arithmetic that the rules of several families share."""

import functools
import operator

import numpy as np

from outboard import prims
from outboard.ir import DType, Value
from outboard.ir.types import FLOAT32, FLOAT64
from outboard.ops.schema import Context

# Up to this exponent a product is about as accurate as `power`, and far cheaper.
_MOST_FACTORS = 4


def as_float(x: Value) -> Value:
    return x if x.dtype.kind == "f" else prims.cast(x, FLOAT32)


def wide(x: Value) -> Value:
    """Floats as float64, for a formula that would lose digits in their own type."""
    prims.require_kind(x, "f")
    return prims.cast(x, FLOAT64)


def is_finite(x: Value) -> Value:
    return abs(x) < np.inf


def softplus(x: Value) -> Value:
    """log(1 + exp(x)). Both arms are the same function, so derivatives are right at 0 too."""
    is_negative = x < 0
    rest = prims.apply("log1p", prims.apply("exp", prims.select(is_negative, x, -x)))
    return prims.select(is_negative, rest, x + rest)


def scalar(number: float | Value, dtype: DType) -> Value:
    """An attribute as a kernel for `dtype` reads it: truncated, if that is an integer type."""
    return prims.cast(prims.as_value(number, FLOAT64), dtype)


def promoted(x: Value, y: Value) -> tuple[Value, Value]:
    """Two float tensors in the wider of their types. Paddle casts any other mix on export."""
    if x.dtype.kind == y.dtype.kind == "f":
        wider = np.promote_types(x.dtype, y.dtype)
        return prims.cast(x, wider), prims.cast(y, wider)
    return x, y


def round_half_away(x: Value) -> Value:
    # Adding a full half would carry the float just below 0.5 up to 1.
    almost_half = prims.constant(np.nextafter(x.dtype.type(0.5), x.dtype.type(0)))
    return prims.apply("trunc", x + prims.select(x < 0, -almost_half, almost_half))


def power(x: Value, exponent: Value) -> Value:
    """x ** exponent, for integers too."""
    prims.require_same_dtype(x, exponent)
    known = prims.known(exponent)
    if known is not None and known.dtype != object and known.size == 1 and known.ndim <= x.rank:
        if known.item() in range(1, _MOST_FACTORS + 1):
            product: Value = functools.reduce(operator.mul, [x] * int(known.item()))
            return product
        if known.item() == 0.5:
            return prims.apply("sqrt", x)
    if x.dtype.kind == "f":
        return x**exponent
    real = prims.cast(x, FLOAT64) ** prims.cast(exponent, FLOAT64)
    inverse = prims.select(prims.equal(x, 0), 0, real)
    return prims.cast(prims.select(exponent < 0, inverse, prims.apply("rint", real)), x.dtype)


def at_writers_rank(result: Value, context: Context) -> Value:
    """Before Paddle 2.5, most operators that left no axis gave the shape [1]."""
    return prims.reshape(result, (1,)) if result.rank == 0 and context.writer < (2, 5) else result
