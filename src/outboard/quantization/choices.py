"""Finds where a model ranks or filters by value, as a detector does with its boxes.

The least error there reorders the results, so comparing them place by place would measure nothing.
A trial therefore gives each choice the float model's operands, and compares those operands too.
"""

from __future__ import annotations

from collections.abc import Collection

from outboard import prims
from outboard.ir import Graph, Node, Value


def _is_discrete(x: Value) -> bool:
    """Floats that a threshold has masked jump as integers do."""
    if isinstance(x.primitive, prims.Reshape | prims.Transpose):
        return _is_discrete(x.operands[0])
    return x.dtype.kind != "f" or isinstance(x.primitive, prims.Select)


def choices(graph: Graph, layers: Collection[Node]) -> dict[Node, list[Value]]:
    """The nodes that decide an order or a size, each with its floats that `layers` affect."""
    affected = set[Value]()
    for node in graph.nodes:
        if node in layers or not affected.isdisjoint(node.operands):
            affected.update(node.results)
    found, deciding = dict[Node, list[Value]](), set[Value]()
    for node in reversed(graph.nodes):
        primitives = [inner.primitive for inner in Graph((), (node,), ()).walk()]
        # A decoder's loop is a network in itself, whose results are what must be measured.
        if any(isinstance(p, prims.Conv | prims.Matmul) for p in primitives):
            continue
        chooses = any(isinstance(p, prims.Argsort | prims.ReadSizes) for p in primitives)
        if chooses or not deciding.isdisjoint(node.results):
            operands = [x for x in node.operands if x in affected]
            deciding.update(filter(_is_discrete, operands))
            if floats := [x for x in operands if x not in deciding]:
                found[node] = floats
    return found
