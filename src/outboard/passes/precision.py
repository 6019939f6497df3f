"""float16 is a format for storage: arithmetic on it is done in float32."""

from __future__ import annotations

from outboard import prims
from outboard.ir import Graph, Node, Primitive, Value
from outboard.ir.types import FLOAT16, FLOAT32

_ARITHMETIC = (
    *(prims.Apply, prims.Composite, prims.Matmul, prims.Windowed),
    *(prims.Reduce, prims.Accumulate),
)


def widen_halves(graph: Graph) -> Graph:
    return _Widener().run(graph)


class _Widener(prims.Rewriter):
    def rewrite(self, node: Node, primitive: Primitive, operands: list[Value]) -> Value | None:
        if not isinstance(primitive, _ARITHMETIC) or operands[0].dtype != FLOAT16:
            return None
        result = prims.emit(primitive, *(prims.cast(x, FLOAT32) for x in operands))
        return prims.cast(result, node.result.dtype)
