"""Forward mode: copies a graph into the open one, with a tangent beside each value."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

from outboard import prims
from outboard.autodiff import rules
from outboard.autodiff.rules import Push, Tangent
from outboard.ir import Builder, Graph, Node, Primitive, Value, current_builder, dims

Duals = tuple[Sequence[Value], Sequence[Tangent]]


class Forward(prims.Rewriter):
    """`sizes` says what the graph's symbols are in the open graph; by default, themselves."""

    def __init__(self, sizes: dims.Substitution | None = None, *, for_reverse: bool = False):
        super().__init__()
        self.sizes, self.for_reverse = sizes or self.sizes, for_reverse
        self._tangents: dict[Value, Tangent] = {}

    def push(self, graph: Graph, arguments: Sequence[Value], tangents: Sequence[Tangent]) -> Duals:
        self._tangents.update(zip(graph.inputs, tangents, strict=True))
        outputs = self.inline(graph, arguments)
        return outputs, [self._tangents.get(output) for output in graph.outputs]

    def visit(self, node: Node, operands: list[Value]) -> Sequence[Value]:
        given = [self._tangents.get(operand) for operand in node.operands]
        has_floats = any(result.dtype.kind == "f" for result in node.results)
        tangents: Sequence[Tangent]
        if not has_floats or all(tangent is None for tangent in given):
            results = super().visit(node, operands)
            tangents = [None] * len(results)
        elif node.primitive.regions:
            results, tangents = push_regions(node.primitive, self, node, operands, given)
        else:
            results = super().visit(node, operands)
            at = Push(operands, given, results, self.for_reverse)
            tangents = rules.listed(rules.jvp(node.primitive.map_dims(self.sizes), at))
        for old, new, tangent in zip(node.results, results, tangents, strict=True):
            self._tangents[old] = None if tangent is None else prims.reshape(tangent, new.shape)
        return results


@functools.singledispatch
def push_regions(
    primitive: Primitive,
    forward: Forward,
    node: Node,
    operands: Sequence[Value],
    tangents: Sequence[Tangent],
) -> Duals:
    """The jvp rule of a primitive with regions. It computes the results too, in the same pass."""
    raise AssertionError(f"{primitive.name} has no rule")


def graph_of_function(function: Callable[..., Sequence[Value]], like: Sequence[Value]) -> Graph:
    """A graph over the open graph's symbols. The function reads no tensor but its arguments."""
    with Builder(current_builder()).open() as region:
        return region.finish(function(*(region.input(value.type) for value in like)))


def tangent_of(equivalent: Callable[..., Value], at: Push) -> Tangent:
    """Differentiate another way of computing the same result."""
    graph = graph_of_function(lambda *operands: [equivalent(*operands)], at.operands)
    return Forward(for_reverse=at.for_reverse).push(graph, at.operands, at.tangents)[1][0]
