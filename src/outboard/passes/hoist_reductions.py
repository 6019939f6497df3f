"""Sums a narrow tensor in place of the wide one that a pointwise convolution makes of it.

Squeeze-excite blocks pool such results. Left with one reader, the convolution can also apply their
scaling as it writes.
"""

from __future__ import annotations

from outboard import prims
from outboard.ir import Graph, Node, Primitive, Value, dims


def hoist_reductions(graph: Graph) -> Graph:
    return _Hoister().run(graph) if any(map(_can_move, graph.walk())) else graph


def _can_move(node: Node) -> bool:
    total = node.primitive
    if not isinstance(total, prims.Reduce) or total.combiner != "add":
        return False
    (y,) = node.operands
    if not isinstance(conv := y.primitive, prims.Conv):
        return False
    outputs, inputs, *window = y.operands[1].shape
    is_pointwise = {*window, *conv.strides, *conv.spacing} == {1} and set(conv.padding) == {(0, 0)}
    keeps_channels = (y.rank - 1 if conv.channels_last else 1) not in total.axes
    return is_pointwise and keeps_channels and dims.proven(outputs >= 2 * inputs * conv.groups)


class _Hoister(prims.Rewriter):
    def rewrite(self, node: Node, primitive: Primitive, operands: list[Value]) -> Value | None:
        if not _can_move(node) or not isinstance(conv := operands[0].primitive, prims.Conv):
            return None
        x, filters = operands[0].operands
        return prims.emit(conv, prims.emit(primitive, x), filters)
