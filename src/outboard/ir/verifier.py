"""Checks a graph's invariants. A failure is a fault in whatever made the graph."""

from __future__ import annotations

from outboard.ir import dims
from outboard.ir.dims import Dim, Symbol
from outboard.ir.graph import Graph, Node


def _sizes_in(node: Node) -> list[Dim]:
    found = [dim for result in node.results for dim in result.shape]

    def note(dim: Dim) -> Dim:
        found.append(dim)
        return dim

    node.primitive.map_dims(note)
    return found


def verify(graph: Graph, outer: frozenset[Symbol] = frozenset()) -> None:
    """Values and symbols are defined before use, and result types are the inferred ones."""
    defined = set(graph.inputs)
    bound = {*outer, *graph.input_symbols}
    for node in graph.nodes:
        primitive = node.primitive
        where = f"{primitive.name} from {node.origin}"
        assert defined.issuperset(node.operands), f"{where} reads an undefined value"
        inferred = primitive.infer(*(operand.type for operand in node.operands))
        types = inferred if isinstance(inferred, tuple) else (inferred,)
        assert types == tuple(result.type for result in node.results), f"{where} is mistyped"
        for region in primitive.regions:
            verify(region, frozenset(bound))
        bound.update(primitive.binds)
        for dim in _sizes_in(node):
            assert dims.symbols(dim) <= bound, f"{where} uses an unbound symbol in {dim}"
        defined.update(node.results)
    assert defined.issuperset(graph.outputs), "an output is undefined"
