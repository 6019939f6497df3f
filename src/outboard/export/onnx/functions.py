"""Elementwise functions that ONNX lacks, or that ONNX Runtime has in float32 only.

Each formula is exact but for a few roundings, and keeps NaN and infinity right.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from outboard import prims
from outboard.export.onnx.primitives import operator
from outboard.ir import Value
from outboard.ir.types import BOOL, FLOAT16, FLOAT32, FLOAT64
from outboard.passes.patterns import constant_of
from outboard.prims import apply, select

# Its square is finite in float64, and adding 1 to it changes nothing.
_HUGE = 1e150
# Beyond this, erf rounds to 1 in float64. Up to it, this many points integrate it to the last bit.
_ERF_LIMIT, _ERF_POINTS = 6, 48


def function(name: str, *operands: Value) -> Value:
    """`prims.apply`, in those functions only that have an operator."""
    dtype = operands[0].dtype
    if dtype.kind != "f":
        formula = (_BOOLEAN if dtype == BOOL else _INTEGER).get(name)
    else:
        formula = _FLOAT.get(name) or (_FLOAT64.get(name) if dtype == FLOAT64 else None)
    if formula is None:
        return apply(name, *operands)
    if dtype == FLOAT16:
        return prims.cast(formula(*(prims.cast(x, FLOAT32) for x in operands)), dtype)
    return formula(*operands)


def _is_negative(x: Value) -> Value:
    """True for -0 as well."""
    return (x < 0) | (1 / x < 0)


def _log1p(x: Value) -> Value:
    # The quotient undoes the rounding of the sum.
    total = x + 1
    is_itself = prims.equal(total, 1) | prims.equal(x, math.inf)
    return select(is_itself, x, apply("log", total) * (x / (total - 1)))


def _atan2(y: Value, x: Value) -> Value:
    rise, run = apply("abs", y), apply("abs", x)
    slope = select(prims.equal(rise, run), prims.cast(rise > 0, x.dtype), rise / run)
    angle = function("atan", slope)
    angle = select(_is_negative(x), math.pi - angle, angle)
    return select(_is_negative(y), -angle, angle)


def _float_modulo(x: Value, y: Value) -> Value:
    rest = operator("Mod", x.type, x, y, fmod=1)
    return select(((rest < 0) & (y > 0)) | ((rest > 0) & (y < 0)), rest + y, rest)


def _floor_divide(x: Value, y: Value) -> Value:
    if x.dtype.kind == "u":
        return x / y
    if (divisors := constant_of(y)) is not None and (divisors > 0).all():
        return x / y - prims.cast(x / y * y > x, x.dtype)
    rounded_up = ~prims.equal(x - x / y * y, apply("modulo", x, y))
    return x / y - prims.cast(rounded_up, x.dtype)


def _erf(x: Value) -> Value:
    """By Gauss-Legendre quadrature of its integrand, which is even."""
    points, weights = (
        half[_ERF_POINTS // 2 :] for half in np.polynomial.legendre.leggauss(_ERF_POINTS)
    )
    near = prims.clip(x, -_ERF_LIMIT, _ERF_LIMIT)
    heights = apply("exp", prims.unsqueeze(near * near, -1) * prims.constant(-(points**2)))
    area = heights @ prims.constant(weights * 2 / math.sqrt(math.pi))
    return near * select(apply("abs", x) < _ERF_LIMIT, area, 1 / _ERF_LIMIT)


def _atan(x: Value) -> Value:
    """A guess in float32, plus the tangent of what it misses."""
    x = prims.clip(x, -_HUGE, _HUGE)
    guess = prims.cast(apply("atan", prims.cast(x, FLOAT32)), FLOAT64)
    sine, cosine = apply("sin", guess), apply("cos", guess)
    return guess + (x * cosine - sine) / (cosine + x * sine)


def _cosh(x: Value) -> Value:
    root = apply("exp", apply("abs", x) * 0.5)  # exp(x) would overflow before the result does.
    return root * (root * 0.5) + 0.5 / (root * root)


def _asinh(x: Value) -> Value:
    size = apply("abs", x)
    capped = prims.minimum(size, _HUGE)
    result = _log1p(size + size * (capped / (1 + apply("sqrt", 1 + capped * capped))))
    return select(x < 0, -result, result)


_Formulas = dict[str, Callable[..., Value]]
_BOOLEAN: _Formulas = {
    "maximum": lambda x, y: x | y,
    "minimum": lambda x, y: x & y,
    "less": lambda x, y: ~x & y,
    "less_equal": lambda x, y: ~x | y,
}
_INTEGER: _Formulas = {
    "floor_divide": _floor_divide,
    "invert": lambda x: int(~x.dtype.type(0)) - x,
    "negative": lambda x: -x if x.dtype.kind == "i" else 0 - x,
}
_FLOAT: _Formulas = {
    "trunc": lambda x: select(x < 0, apply("ceil", x), apply("floor", x)),
    "expm1": lambda x: apply("tanh", x * 0.5) * (apply("exp", x) + 1),
    "log1p": _log1p,
    "atan2": _atan2,
    "modulo": _float_modulo,
}
_FLOAT64: _Formulas = {
    "erf": _erf,
    "tan": lambda x: apply("sin", x) / apply("cos", x),
    "atan": _atan,
    "asin": lambda x: _atan(x / apply("sqrt", (1 - x) * (1 + x))),
    "acos": lambda x: _atan(apply("sqrt", (1 - x) / (1 + x))) * 2,
    "sinh": lambda x: apply("tanh", x) * _cosh(x),
    "cosh": _cosh,
    "asinh": _asinh,
    "acosh": lambda x: _log1p(x - 1 + apply("sqrt", x - 1) * apply("sqrt", x + 1)),
    "atanh": lambda x: (_log1p(x) - _log1p(-x)) * 0.5,
}
