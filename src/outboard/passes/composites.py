"""Finds the layers that ONNX files spell in small pieces.

These rules run as each piece is added, so they see a finished pattern at its last step. The
pieces are then dead, unless something else reads them.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from outboard import prims
from outboard.ir import Value, dims
from outboard.ir.types import FLOAT32, INT64
from outboard.passes.patterns import operands_of, unbroadcast, uniform_value, unscaled, with_number
from outboard.prims.composites import GELU_CUBIC, LOGIT_RANGE

# A few steps of float32. Files round their constants, some to seven digits.
_TOLERANCE = 5e-7
_MOST_CLASSES = 1 << 24  # float32 counts exactly up to here.


def _is_near(number: float | None, wanted: float) -> bool:
    return number is not None and math.isclose(number, wanted, rel_tol=_TOLERANCE)


def _is_cubic_term(value: Value, x: Value) -> bool:
    factors, waiting = list[Value](), [value]
    while waiting and len(factors) + len(waiting) <= 4:
        factor = waiting.pop()
        parts = () if factor is x else operands_of(factor, "multiply")
        waiting += parts
        factors += [] if parts else [factor]
    others = [factor for factor in factors if factor is not x]
    is_cube = not waiting and (len(factors), len(others)) == (4, 1)
    return is_cube and _is_near(uniform_value(others[0]), GELU_CUBIC)


def _gelu_argument(curve: Value) -> tuple[Value, bool] | None:
    """x, and whether this is the approximate form, if `curve` is GELU's erf or tanh of it."""
    for argument in operands_of(curve, "erf"):
        x, factor = unscaled(argument)
        return (x, False) if _is_near(factor, math.sqrt(0.5)) else None
    for argument in operands_of(curve, "tanh"):
        total, factor = unscaled(argument)
        terms = operands_of(total, "add") if _is_near(factor, math.sqrt(2 / math.pi)) else ()
        for x, other in zip(terms, reversed(terms), strict=True):
            if _is_cubic_term(other, x):
                return x, True
    return None


def _gelu(value: Value) -> Value | None:
    """x * (curve(x) + 1) / 2, with the half anywhere. One that comes last is merged below."""
    operands = operands_of(value, "multiply")
    for linear, gate in zip(operands, reversed(operands), strict=True):
        shifted, factor = unscaled(gate)
        curve, shift = with_number(shifted, "add") or (shifted, 0)
        if shift == 1 and (found := _gelu_argument(curve)):
            x, approximate = found
            source, other = (x, 1) if linear is x else unscaled(linear)
            if source is x:
                out = prims.gelu(x, approximate=approximate)
                return out if factor * other == 0.5 else out * (2 * factor * other)
    doubled, factor = unscaled(value)
    out, other = unscaled(doubled)
    return out if isinstance(out.primitive, prims.Gelu) and (factor, other) == (0.5, 2) else None


def _mean_of(value: Value) -> tuple[Value, tuple[int, ...]] | None:
    total, count = operands_of(unbroadcast(value), "divide") or (value, value)
    if not isinstance(sum_ := total.primitive, prims.Reduce) or sum_.combiner != "add":
        return None
    (x,) = total.operands
    is_mean = uniform_value(count) == dims.product(x.shape[axis] for axis in sum_.axes)
    return (x, sum_.axes) if is_mean else None


def _layer_norm(value: Value) -> Value | None:
    """(x - mean(x)) / sqrt(mean((x - mean(x)) ** 2) + epsilon)."""
    centred, deviation = operands_of(value, "divide") or (value, value)
    for shifted in operands_of(unbroadcast(deviation), "sqrt"):
        variance, epsilon = with_number(shifted, "add") or (shifted, 0)
        x, mean = operands_of(centred, "subtract") or (value, value)
        squares, axes = _mean_of(variance) or (value, ())
        if _mean_of(mean) == (x, axes) and operands_of(squares, "multiply") == (centred, centred):
            return prims.normalize(x, axes, epsilon)
    return None


def _hard_swish(value: Value) -> Value | None:
    """x * clip(x + 3, 0, 6) / 6, without the division."""
    product, factor = unscaled(value)
    operands = operands_of(product, "multiply") if _is_near(factor, 1 / 6) else ()
    for x, gate in zip(operands, reversed(operands), strict=True):
        raised, high = with_number(gate, "minimum") or (gate, 0)
        shifted, low = with_number(raised, "maximum") or (gate, 1)
        if (low, high) == (0, 6) and with_number(shifted, "add") == (x, 3):
            return x * prims.clip(x * (1 / 6) + 0.5, 0, 1)
    return None


def _floored_softmax(value: Value) -> Value | None:
    """`to_onnx` spells out the floor that the primitive has anyway."""
    out, floor = operands_of(value, "maximum") or (value, value)
    if not isinstance(softmax := out.primitive, prims.Softmax):
        return None
    largest, factor = unscaled(unbroadcast(floor))
    is_own = largest.primitive == prims.Reduce("maximum", (softmax.axis,))
    is_floor = is_own and largest.operands == (out,) and _is_near(factor, math.exp(-LOGIT_RANGE))
    return out if is_floor else None


_RULES: tuple[Callable[[Value], Value | None], ...] = (
    _gelu,
    _layer_norm,
    _hard_swish,
    _floored_softmax,
)


def recognized(value: Value) -> Value:
    """`value` as one layer, if it is the last piece of one."""
    found = (rule(value) for rule in _RULES) if value.dtype.kind == "f" else ()
    return next((whole for whole in found if whole is not None), value)


def likeliest(probabilities: Value, axis: int) -> tuple[Value, Value] | None:
    """The largest of a softmax and its position, without computing the others."""
    if probabilities.primitive != prims.Softmax(axis):
        return None
    (logits,) = probabilities.operands
    if not isinstance(count := logits.shape[axis], int) or not 0 < count <= _MOST_CLASSES:
        return None
    largest = prims.reduce("maximum", logits, [axis], keep=True)
    powers = prims.apply("exp", prims.maximum(logits - largest, -LOGIT_RANGE))
    # In float32 a vector holds twice as many positions as in int64, and x86 has a minimum of them.
    positions = prims.along(prims.constant(np.arange(count), FLOAT32), axis, logits.rank)
    first = prims.reduce(
        "minimum", prims.select(logits < largest, count, positions), [axis], keep=True
    )
    return 1 / prims.reduce("add", powers, [axis], keep=True), prims.cast(first, INT64)
