"""Rules for elementwise primitives."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence

from outboard import prims
from outboard.autodiff.rules import Pull, Push, Tangent, jvp, linear, total, transpose
from outboard.ir import Value
from outboard.passes.patterns import constant_of, uniform_value
from outboard.prims import apply, select

_STEPS = ("floor", "ceil", "trunc", "rint")


def _sqrt(x: Value) -> Value:
    return apply("sqrt", x)


def bounded(x: Value) -> Value:
    """Beyond this, erf and GELU are straight even in float64, and their formulas could overflow."""
    return prims.clip(x, -40, 40)


def _sign(x: Value) -> Value:
    return prims.cast(x > 0, x.dtype) - prims.cast(x < 0, x.dtype)


# The slope at x, where the result is y. Near 1, (1 - x) * (1 + x) loses less than 1 - x * x.
_SLOPES: Mapping[str, Callable[[Value, Value], Value]] = {
    "abs": lambda x, y: _sign(x),
    "sqrt": lambda x, y: 0.5 / y,
    "exp": lambda x, y: y,
    "expm1": lambda x, y: apply("exp", x),
    "log": lambda x, y: 1 / x,
    "log1p": lambda x, y: 1 / (1 + x),
    "erf": lambda x, y: apply("exp", -bounded(x) * bounded(x)) * (2 / math.sqrt(math.pi)),
    "sin": lambda x, y: apply("cos", x),
    "cos": lambda x, y: -apply("sin", x),
    "tan": lambda x, y: 1 + y * y,
    "asin": lambda x, y: 1 / _sqrt((1 - x) * (1 + x)),
    "acos": lambda x, y: -1 / _sqrt((1 - x) * (1 + x)),
    "atan": lambda x, y: 1 / (1 + x * x),
    "sinh": lambda x, y: apply("cosh", x),
    "cosh": lambda x, y: apply("sinh", x),
    "tanh": lambda x, y: 1 - y * y,
    "asinh": lambda x, y: 1 / apply("cosh", y),
    "acosh": lambda x, y: 1 / apply("sinh", y),
    "atanh": lambda x, y: 1 / ((1 - x) * (1 + x)),
}


def _by_base(x: Value, y: Value) -> Value | None:
    """The slope of x ** y along x. Every power 0 is flat, even at x = 0."""
    if (exponent := uniform_value(y)) is not None:
        return None if exponent == 0 else y * (x if exponent == 2 else x ** (y - 1))
    return y * x ** select(prims.equal(x, 0) & prims.equal(y, 0), 0, y - 1)


def _times(tangent: Tangent, slope: Callable[[], Value | None]) -> Tangent:
    factor = None if tangent is None else slope()
    return None if tangent is None or factor is None else tangent * factor


def _extreme(wins: Value, at: Push) -> Value:
    """A tie is shared, except with a constant: relu and clip are flat at their corners."""
    (x, y), dx, dy = at.operands, at.tangent(0), at.tangent(1)
    if constant_of(y) is not None:
        return select(wins, dx, dy)
    is_tied = prims.equal(x, y)
    if constant_of(x) is not None:
        return select(wins | is_tied, dx, dy)
    return select(is_tied, (dx + dy) * 0.5, select(wins, dx, dy))


def _binary(function: str, at: Push) -> Tangent:
    (x, y), (dx, dy), result = at.operands, at.tangents, at.result
    match function:
        case "add":
            return total([dx, dy])
        case "subtract":
            return dx if dy is None else -dy if dx is None else dx - dy
        case "multiply" if x is y and dx is dy:
            return at.dx * (x * 2)
        case "multiply":
            return total([_times(dx, lambda: y), _times(dy, lambda: x)])
        case "divide":
            # Dividing twice, since the square of a large divisor would overflow.
            top = total([dx, _times(dy, lambda: -result)])
            return None if top is None else top / y
        case "modulo":
            return total([dx, _times(dy, lambda: apply("rint", (result - x) / y))])
        case "power":
            log = apply("log", select(prims.equal(x, 0), 1, x))
            return total([_times(dx, lambda: _by_base(x, y)), _times(dy, lambda: result * log)])
        case "atan2":
            square = x * x + y * y
            return total([_times(dx, lambda: y / square), _times(dy, lambda: -x / square)])
    return _extreme({"maximum": y < x, "minimum": x < y}[function], at)


@jvp.register
def _apply(primitive: prims.Apply, at: Push) -> Tangent:
    function = primitive.function
    if function in _STEPS:
        return None
    if function == "negative":
        return -at.dx
    if function in _SLOPES:
        return at.dx * _SLOPES[function](at.x, at.result)
    return _binary(function, at)


@transpose.register
def _transpose_apply(primitive: prims.Apply, at: Pull) -> Sequence[Tangent]:
    cotangent, (is_first, *others) = at.cotangent, at.linear
    match primitive.function:
        case "negative":
            return [-cotangent]
        case "add":
            return cotangent, cotangent
        case "subtract":
            return cotangent, -cotangent
        case "multiply" if is_first != others[0]:
            term = cotangent * at.operands[is_first]
            return term, term
        case "divide" if not others[0]:
            return [cotangent / at.operands[1]]
    raise AssertionError(f"{primitive.function} is not linear")


@transpose.register
def _transpose_select(primitive: prims.Select, at: Pull) -> Sequence[Tangent]:
    return None, select(at.x, at.cotangent, 0), select(at.x, 0, at.cotangent)


@transpose.register
def _transpose_cast(primitive: prims.Cast, at: Pull) -> Value:
    return prims.cast(at.cotangent, at.x.dtype)


jvp.register(prims.Select | prims.Cast, linear)
