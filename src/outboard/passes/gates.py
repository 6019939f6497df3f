"""Finds hard swish and its like: a value multiplied by a clipped straight line of itself."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from outboard import prims
from outboard.ir import Node, Origin, Value
from outboard.passes.patterns import uniform_value

Users = Mapping[Value, Sequence[Node | None]]

# Beyond this factor either way, scaled weights could overflow or vanish.
_LARGEST_FACTOR = 100.0


@dataclass(frozen=True)
class Gate:
    """x * clip(x + offset, low, high) * scale, which is the value of `last`."""

    last: Node
    origin: Origin | None
    offset: float
    low: float
    high: float
    scale: float

    @property
    def factor(self) -> float:
        """Both halves of the product grow with x, so an x this much larger needs no `scale`."""
        return math.sqrt(self.scale)

    def emit(self, scaled: Value) -> Value:
        """The gate's value, from x * factor."""
        offset, low, high = (self.factor * n for n in (self.offset, self.low, self.high))
        return scaled * prims.clip(scaled + offset, low, high)


def _step(node: Node | None, value: Value, function: str) -> float | None:
    """The number with which `node` applies `function` to `value`, if that is what it does."""
    if node is None or node.primitive != prims.Apply(function):
        return None
    x, y = node.operands
    return uniform_value(y if x is value else x) if x is value or function != "divide" else None


def gate_after(x: Value, users: Users) -> Gate | None:
    """The gate that is the only use of `x`."""
    if len(users[x]) != 2:
        return None
    following, product = users[x]
    value, numbers = x, {"multiply": 1.0, "add": 0.0, "maximum": math.nan, "minimum": math.nan}
    for function in numbers:
        if following and (number := _step(following, value, function)) is not None:
            value, numbers[function] = following.result, number
            following = _only_user(value, users)
    if product is None or following is not product or product.primitive != prims.Apply("multiply"):
        return None
    slope, *rest = numbers.values()
    if not (slope > 0 and all(map(math.isfinite, rest))):
        return None
    offset, low, high = (number / slope for number in rest)
    gate = Gate(product, product.origin, offset, low, high, slope)
    while after := _only_user(gate.last.result, users):
        times, over = (_step(after, gate.last.result, f) for f in ("multiply", "divide"))
        if not (scale := times or (1 / over if over else 0)) > 0:
            break
        gate = replace(gate, last=after, scale=gate.scale * scale)
    return gate if 1 / _LARGEST_FACTOR < gate.factor < _LARGEST_FACTOR else None


def _only_user(value: Value, users: Users) -> Node | None:
    return users[value][0] if len(users[value]) == 1 else None
