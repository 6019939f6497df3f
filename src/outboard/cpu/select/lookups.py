"""Legalises the elementwise work between quantised layers.

Some quantisers round after every operator. A chain of those from one tensor of bytes to another is
a function of 256 levels, so it is worked out here and becomes a table.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from outboard import prims
from outboard.cpu.group import CHEAP_FUNCTIONS
from outboard.cpu.packed import Lookup
from outboard.cpu.select.roundings import BYTES, bounds_of, may_make_levels, rounding_of
from outboard.cpu.target import Target
from outboard.errors import OperandError
from outboard.interpreter import evaluate_primitive
from outboard.ir import Array, DType, Graph, Node, Primitive, Value
from outboard.ir.types import FLOAT32, INT8, UINT8
from outboard.passes.patterns import uniform_value

_LEVELS = 256
# Reading a table costs as much as a chain of about this many quick steps.
_FEWEST_STEPS = 13
_QUICK = {
    *CHEAP_FUNCTIONS,
    "cast",
    "rint",
    "trunc",
    "divide",
    "and",
    "or",
    "xor",
    "invert",
    "equal",
    "less_equal",
    "abs",
}


class _Function(NamedTuple):
    source: Value
    # By the bits of a level.
    table: Array
    steps: int = 0


def _identity(source: Value, dtype: DType) -> _Function:
    """A level that cannot come stands for the nearest that can, so it widens no range."""
    levels = np.arange(_LEVELS, dtype=UINT8).view(source.dtype)
    return _Function(source, np.clip(levels, *bounds_of(source)).astype(dtype))


def _as_bytes(function: _Function, dtype: DType) -> Value | None:
    """None if computing it is as quick."""
    source, table = function.source, function.table.astype(dtype)
    if dtype == source.dtype and np.array_equal(table, _identity(source, dtype).table):
        return source
    is_long = function.steps >= _FEWEST_STEPS
    return prims.emit(Lookup(table.tobytes(), dtype), source) if is_long else None


def requantize(graph: Graph, target: Target) -> Graph:
    return _Requantizer(target).run(graph) if any(map(may_make_levels, graph.walk())) else graph


class _Requantizer(prims.Rewriter):
    def __init__(self, target: Target) -> None:
        super().__init__()
        self._has_tables = target.shuffles_bytes
        # By the values of the old graph.
        self._functions: dict[Value, _Function] = {}

    def rewrite(self, node: Node, primitive: Primitive, operands: list[Value]) -> Value | None:
        if function := self._tabulated(node, primitive) if self._has_tables else None:
            self._functions[node.result] = function
        if isinstance(primitive, prims.Cast) and primitive.dtype in BYTES:
            if function and (levels := _as_bytes(function, primitive.dtype)):
                return levels
            rounding = rounding_of(operands[0], primitive.dtype)
            return rounding.emit(primitive.dtype) if rounding else None
        if primitive == prims.Apply("minimum") and self._has_tables:
            return self._held_as_floats(node.result, prims.emit(primitive, *operands))
        return None

    def _held_as_floats(self, old: Value, new: Value) -> Value | None:
        """Paddle's files never cast their levels to bytes."""
        is_cast = any(user and isinstance(user.primitive, prims.Cast) for user in self.users[old])
        if is_cast or not (rounding := rounding_of(new)):
            return None
        if not (function := self._functions.get(old)):
            self._functions[old] = _identity(rounding.emit(INT8), FLOAT32)
        elif np.isfinite(function.table).all() and (levels := _as_bytes(function, INT8)):
            return prims.cast(levels, FLOAT32)
        return None

    def _function_of(self, x: Value) -> _Function | None:
        if x.dtype in BYTES and x not in self._functions:
            return _identity(self.copies[x], x.dtype)
        return self._functions.get(x)

    def _tabulated(self, node: Node, primitive: Primitive) -> _Function | None:
        functions = list(map(self._function_of, node.operands))
        if len(sources := {function.source for function in functions if function}) != 1:
            return None
        if isinstance(primitive, prims.Reshape | prims.Transpose | prims.Slice) and functions[0]:
            return functions[0]._replace(source=prims.emit(primitive, *sources))
        if not isinstance(primitive, prims.Elementwise):
            return None
        arrays = list[Array]()
        for x, function in zip(node.operands, functions, strict=True):
            if function:
                arrays.append(function.table)
            elif (number := uniform_value(x)) is not None:
                arrays.append(np.full(_LEVELS, number, x.dtype))
            else:
                return None
        steps = max(function.steps for function in functions if function)
        steps += 1 if primitive.name in _QUICK else _FEWEST_STEPS
        try:
            return _Function(sources.pop(), evaluate_primitive(primitive, arrays), steps)
        except OperandError:
            return None  # A division by zero counts only if that level comes.
