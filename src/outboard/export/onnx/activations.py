"""Finds the activations that ONNX has names for. Each rule sees the ones found before it."""

from __future__ import annotations

import math
from collections.abc import Callable

from outboard import prims
from outboard.export.onnx.primitives import attributes_of, operands_of, operator
from outboard.ir import Graph, Node, Primitive, Value
from outboard.ir.types import FLOAT64
from outboard.passes.patterns import unbroadcast, uniform_value


def name_activations(graph: Graph) -> Graph:
    """Expects folded constants."""
    return _Namer().run(graph)


class _Namer(prims.Rewriter):
    def rewrite(self, node: Node, primitive: Primitive, operands: list[Value]) -> Value | None:
        rule, dtype = _RULES.get(primitive.name), node.result.dtype
        # In float64, ONNX Runtime has few of these, and their attributes would be rounded.
        return rule(*operands) if rule and dtype.kind == "f" and dtype != FLOAT64 else None


def _with_number(value: Value, function: str) -> tuple[Value, float] | None:
    """(x, n), if `value` is function(x, n) for a number n."""
    operands = operands_of(value, function)
    number = uniform_value(operands[1]) if operands else None
    return None if number is None else (operands[0], number)


def _maximum(x: Value, bound: Value) -> Value | None:
    return operator("Relu", x.type, x) if uniform_value(bound) == 0 else None


def _minimum(raised: Value, bound: Value) -> Value | None:
    is_relu = attributes_of(raised, "Relu") is not None
    found = (raised.operands[0], 0.0) if is_relu else _with_number(raised, "maximum")
    if found is None or (high := uniform_value(bound)) is None or not found[1] <= high:
        return None
    x, low = found
    if (low, high) == (0, 1) and (shifted := _with_number(x, "add")):
        x, slope = _with_number(shifted[0], "multiply") or (shifted[0], 1)
        return operator("HardSigmoid", x.type, x, alpha=float(slope), beta=float(shifted[1]))
    return operator("Clip", x.type, x, *(prims.constant(end, x.dtype) for end in (low, high)))


def _multiply(x: Value, gate: Value) -> Value | None:
    sixth = {"alpha": float(x.dtype.type(1 / 6)), "beta": 0.5}
    if attributes_of(gate, "HardSigmoid") == sixth and gate.operands == (x,):
        return operator("HardSwish", x.type, x)
    return None


def _select(condition: Value, x: Value, otherwise: Value) -> Value | None:
    compared = operands_of(condition, "less")
    if not compared or compared[1] is not x or uniform_value(compared[0]) != 0:
        return None
    if uniform_value(otherwise) == 0:
        return operator("Relu", x.type, x)
    scaled = operands_of(otherwise, "multiply")
    curve, factor = scaled or (otherwise, None)
    alpha = 1 if factor is None else uniform_value(factor)
    if curve is x and factor:
        if alpha is not None and math.isfinite(alpha):
            return operator("LeakyRelu", x.type, x, alpha=float(alpha))
        return operator("PRelu", x.type, x, unbroadcast(factor))
    for argument in operands_of(curve, "expm1"):
        is_negative_part = isinstance(argument.primitive, prims.Select) and (
            argument.operands[::2] == (condition, x)
        )
        if is_negative_part and alpha is not None:
            return operator("Elu", x.type, x, alpha=float(alpha))
    return None


def _log1p(power: Value) -> Value | None:
    # Only where the argument is kept small: Softplus would not overflow, as these two do.
    for x in operands_of(power, "exp"):
        if isinstance(x.primitive, prims.Select):
            return operator("Softplus", x.type, x)
    return None


_RULES: dict[str, Callable[..., Value | None]] = {
    "maximum": _maximum,
    "minimum": _minimum,
    "multiply": _multiply,
    "select": _select,
    "log1p": _log1p,
}
