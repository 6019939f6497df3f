"""Lays a graph's constants out in one block of memory."""

from __future__ import annotations

import itertools

from outboard import prims
from outboard.ir import Array, Graph, Node
from outboard.runtime.artifact import aligned, aligned_zeros


def _data(node: Node) -> prims.Constant | None:
    if isinstance(node.primitive, prims.CustomCall):
        return prims.Constant(node.primitive.plan(node.operands))
    return node.primitive if isinstance(node.primitive, prims.Constant) else None


class Constants:
    def __init__(self, graph: Graph) -> None:
        distinct: dict[prims.Constant, int] = {}
        # For each constant, and for each custom call's description of its arguments.
        self.numbers = {
            node: distinct.setdefault(constant, len(distinct))
            for node in graph.walk()
            if (constant := _data(node))
        }
        self.arrays = [constant.array for constant in distinct]
        sizes = (aligned(array.nbytes) for array in self.arrays)
        *self.offsets, self.size = itertools.accumulate(sizes, initial=0)

    def block(self) -> Array:
        block = aligned_zeros(self.size)
        for array, offset in zip(self.arrays, self.offsets, strict=True):
            place = block[offset : offset + array.nbytes]
            place.view(array.dtype).reshape(array.shape)[...] = array
        return block
