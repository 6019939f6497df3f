"""Makes each random draw appear once, for formats in which every operator draws anew.

Reverse mode runs a branch again, and relies on a copy of a draw to repeat its numbers.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from outboard import prims
from outboard.ir import Builder, Graph, Node, Symbol, Value, current_builder, dims
from outboard.prims.random import streams


def _copied(graph: Graph) -> set[int]:
    return {stream for stream, count in Counter(streams(graph.walk())).items() if count > 1}


def hoist_random(graph: Graph) -> Graph:
    """Moves each draw that has copies out of its branches. One that cannot leave is refused."""
    if copied := _copied(graph):
        graph = _Hoister(copied).run(graph)
    if copied := _copied(graph):
        node = next(node for node in graph.walk() if copied.intersection(streams([node])))
        raise prims.LocatedError(
            node.origin,
            "a derivative needs its random numbers twice, but they depend on a loop or on data "
            "inside a branch. Draw them before the branch.",
        )
    return graph


def _movable(node: Node, inner: frozenset[Symbol] = frozenset()) -> Iterator[Node]:
    """The node, and those in its branches whose sizes are known outside them."""
    if inner.isdisjoint(s for x in node.results for size in x.shape for s in dims.symbols(size)):
        yield node
    for region in node.primitive.regions if isinstance(node.primitive, prims.If) else ():
        bound = inner.union(*(other.primitive.binds for other in region.nodes))
        for other in region.nodes:
            yield from _movable(other, bound)


class _Hoister(prims.Rewriter):
    def __init__(self, copied: set[int]) -> None:
        super().__init__()
        self._copied = copied
        self._drawn: dict[tuple[Builder, int], Value] = {}

    def _find(self, draw: prims.Uniform) -> Value | None:
        graph: Builder | None = current_builder()
        while graph and (graph, draw.stream) not in self._drawn:
            graph = graph.parent
        return self._drawn[graph, draw.stream] if graph else None

    def _numbers(self, draw: prims.Uniform) -> Value:
        if (found := self._find(draw)) is None:
            # The branch in which the sizes are valid may not be taken.
            shape = tuple(dims.maximum(self.sizes(size), 0) for size in draw.shape)
            found = prims.emit(replace(draw, shape=shape))
            self._drawn[current_builder(), draw.stream] = found
        return found

    def visit(self, node: Node, operands: list[Value]) -> Sequence[Value]:
        for inner in _movable(node):
            draw = inner.primitive
            if isinstance(draw, prims.Uniform) and not draw.seed and draw.stream in self._copied:
                with current_builder().originating(inner.origin):
                    numbers = self._numbers(draw)
                if inner is node:
                    return [prims.reshape(numbers, map(self.sizes, draw.shape))]
        return super().visit(node, operands)
