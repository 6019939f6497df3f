"""Puts the macro-ops that an exporter accepts in place of the primitives they stand for."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from outboard.ir import Graph, Node, Value
from outboard.prims.macro_ops import macro_op_for


def raise_macro_ops(graph: Graph, accepts: Callable[[Node], bool]) -> Graph:
    """`graph` must come straight from lowering. The result holds `MacroOp` primitives."""
    nodes: list[Node] = []
    values = {value: value for value in graph.inputs}

    def find(value: Value) -> Value:
        if value not in values:  # Only a macro-op reads it, so it was pruned.
            assert value.node
            visit(value.node)
        return values[value]

    def copy(node: Node) -> tuple[Value, ...]:
        regions = {
            name: raise_macro_ops(parameter, accepts)
            for name, parameter in node.primitive.parameters.items()
            if isinstance(parameter, Graph)
        }
        primitive = replace(node.primitive, **regions) if regions else node.primitive
        types = (result.type for result in node.results)
        nodes.append(Node(primitive, map(find, node.operands), types, node.origin))
        return nodes[-1].results

    def visit(node: Node) -> None:
        values.update(zip(node.results, copy(node), strict=True))
        for result in node.results:
            if (macro_op := macro_op_for(result, values)) and accepts(macro_op):
                (values[result],) = copy(macro_op)

    for node in graph.nodes:
        visit(node)
    return Graph(graph.inputs, tuple(nodes), tuple(map(find, graph.outputs))).pruned()
