"""Lays a graph's constants out in one block of memory."""

from __future__ import annotations

from outboard import prims
from outboard.ir import Array, Graph, Node
from outboard.runtime.artifact import aligned, aligned_zeros


def _data(node: Node) -> prims.Constant | None:
    if isinstance(node.primitive, prims.CustomCall):
        return prims.Constant(node.primitive.plan(node.operands))
    return node.primitive if isinstance(node.primitive, prims.Constant) else None


class Constants:
    def __init__(self, graph: Graph) -> None:
        self.size, self._starts = 0, dict[prims.Constant, int]()
        # Of each constant's elements, and of each custom call's description of its arguments.
        self.offsets: dict[Node, int] = {}
        for node in graph.walk():
            if constant := _data(node):
                self.offsets[node] = self._starts.setdefault(constant, self.size)
                self.size = max(self.size, self.offsets[node] + aligned(constant.array.nbytes))

    def block(self) -> Array:
        block = aligned_zeros(self.size)
        for constant, offset in self._starts.items():
            array, place = constant.array, block[offset : offset + constant.array.nbytes]
            place.view(array.dtype).reshape(array.shape)[...] = array
        return block
