"""Shrinks a derivative before the next order multiplies its size.

Every rewrite is exact, and weights keep their names. Signs and powers of two move outwards, so that
the builder merges terms which differ only in those.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from outboard import prims
from outboard.ir import Graph, Node, Primitive, Value
from outboard.ir.types import FLOAT32, FLOAT64
from outboard.passes import drop_dead_results
from outboard.passes.patterns import uniform_value
from outboard.passes.simplify import simplified


def canonicalize(graph: Graph) -> Graph:
    return _Canonicalizer().run(drop_dead_results(graph))


def _is_exact_factor(number: float | None) -> bool:
    """Plus or minus a small power of two: multiplying by it commutes with rounding."""
    return number is not None and abs(math.frexp(number)[0]) == 0.5 and 2**-8 <= abs(number) <= 2**8


def _apply(function: str, *operands: Value) -> Value:
    return simplified(prims.Apply(function), *operands)


class _Canonicalizer(prims.Rewriter):
    def __init__(self) -> None:
        super().__init__()
        # For a value that is an exact factor times another: the factor and that other.
        self._scaled: dict[Value, tuple[float, Value]] = {}

    def rewrite(self, node: Node, primitive: Primitive, operands: list[Value]) -> Value | None:
        if isinstance(primitive, prims.Weight):
            return None
        result = None
        # In float16, even a small factor can overflow when it is applied later.
        if isinstance(primitive, prims.Apply) and node.result.dtype in (FLOAT32, FLOAT64):
            result = self._arithmetic(primitive.function, operands)
        return simplified(primitive, *operands) if result is None else result

    def _split(self, value: Value) -> tuple[float, Value]:
        return self._scaled.get(value, (1, value))

    def _scale(self, factor: float, value: Value) -> Value:
        if factor == 1:
            return value
        scale = prims.full_like(value, factor)
        result = _apply("negative", value) if factor == -1 else _apply("multiply", value, scale)
        if _is_exact_factor(factor):
            self._scaled[result] = factor, value
        return result

    def _arithmetic(self, function: str, operands: Sequence[Value]) -> Value | None:
        if function == "negative":
            factor, value = self._split(operands[0])
            return self._scale(-factor, value)
        if function not in ("add", "subtract", "multiply"):
            return None
        (a, x), (b, y) = map(self._split, operands)
        if function == "multiply":
            for value, other in ((x, y), (y, x)):
                if (number := uniform_value(other)) and _is_exact_factor(number):
                    return self._scale(a * b * number, value)
            return self._scale(a * b, _apply(function, x, y))
        b = -b if function == "subtract" else b
        if x is y and a == b:
            return self._scale(2 * a, x)
        if a == b:
            return self._scale(a, _apply("add", x, y))
        if a == -b:
            return self._scale(abs(a), _apply("subtract", *((x, y) if a > 0 else (y, x))))
        return _apply(function, *operands)
