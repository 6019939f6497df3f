"""Legalises the elementwise work between quantised layers.

Some quantisers round after every operator. A chain of those from one tensor of bytes to another is
a function of 256 levels, so it is worked out here and becomes a table.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from outboard import prims
from outboard.cpu.packed import Lookup
from outboard.cpu.select.quantized import BYTES, rounded_to_bytes
from outboard.cpu.target import Target
from outboard.errors import OperandError
from outboard.interpreter import evaluate_primitive
from outboard.ir import Array, Graph, Node, Primitive, Value
from outboard.ir.types import UINT8
from outboard.passes.patterns import uniform_value

_LEVELS = np.arange(256, dtype=UINT8)


class _Function(NamedTuple):
    source: Value
    # By the bits of a level.
    table: Array


def requantize(graph: Graph, target: Target) -> Graph:
    has_bytes = any(x.dtype in BYTES for node in graph.walk() for x in node.results)
    return _Requantizer(target).run(graph) if has_bytes else graph


class _Requantizer(prims.Rewriter):
    def __init__(self, target: Target) -> None:
        super().__init__()
        self._has_tables = target.shuffles_bytes
        # By the values of the old graph.
        self._functions: dict[Value, _Function] = {}

    def rewrite(self, node: Node, primitive: Primitive, operands: list[Value]) -> Value | None:
        if function := self._has_tables and self._tabulated(node, primitive):
            self._functions[node.result] = function
        if node.result.dtype not in BYTES or not isinstance(primitive, prims.Cast):
            return None
        if not function or operands[0].dtype.kind != "f":
            return rounded_to_bytes(operands[0], primitive.dtype)
        source, table = function
        if source.dtype == table.dtype and table.tobytes() == _LEVELS.tobytes():
            return source
        return prims.emit(Lookup(table.tobytes(), table.dtype), source)

    def _function_of(self, x: Value) -> _Function | None:
        own = _Function(self.copies[x], _LEVELS.view(x.dtype)) if x.dtype in BYTES else None
        return self._functions.get(x, own)

    def _tabulated(self, node: Node, primitive: Primitive) -> _Function | None:
        functions = list(map(self._function_of, node.operands))
        if len(sources := {function.source for function in functions if function}) != 1:
            return None
        if isinstance(primitive, prims.Reshape | prims.Transpose | prims.Slice) and functions[0]:
            return _Function(prims.emit(primitive, *sources), functions[0].table)
        if not isinstance(primitive, prims.Elementwise):
            return None
        arrays = list[Array]()
        for x, function in zip(node.operands, functions, strict=True):
            if function:
                arrays.append(function.table)
            elif (number := uniform_value(x)) is not None:
                arrays.append(np.full(len(_LEVELS), number, x.dtype))
            else:
                return None
        try:
            return _Function(sources.pop(), evaluate_primitive(primitive, arrays))
        except OperandError:
            return None  # A division by zero counts only if that level comes.
