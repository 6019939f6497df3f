"""Drops the results of branches and loops that nothing reads, and the work behind them."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from outboard import prims
from outboard.ir import Graph, Node, Value
from outboard.prims.control import varying_sizes


def drop_dead_results(graph: Graph) -> Graph:
    if not any(node.primitive.regions for node in graph.nodes):
        return graph
    dropper = _Dropper()
    dropper.needed_inputs(graph, [True] * len(graph.outputs))
    return dropper.run(graph)


class _Dropper(prims.Rewriter):
    def __init__(self) -> None:
        super().__init__()
        self._needed: dict[Node, list[bool]] = {}

    def needed_inputs(self, graph: Graph, outputs: Sequence[bool]) -> list[bool]:
        needed = set(itertools.compress(graph.outputs, outputs))
        for node in reversed(graph.nodes):
            results = [result in needed for result in node.results]
            if isinstance(node.primitive, prims.Control):
                operands = self._needed_operands(node, node.primitive, results)
                needed.update(itertools.compress(node.operands, operands))
            elif any(results) or not results or node.primitive.binds:
                needed.update(node.operands)
        return [value in needed for value in graph.inputs]

    def _needed_operands(self, node: Node, control: prims.Control, kept: list[bool]) -> list[bool]:
        self._needed[node] = kept
        for _, index, _ in varying_sizes(control, node.results):
            kept[index] = True  # Its size may be used.
        if not isinstance(control, prims.While):
            arms = (self.needed_inputs(region, kept) for region in control.regions)
            return [True, *map(any, zip(*arms, strict=True))]
        while True:
            inputs = self.needed_inputs(control.body, [True, *kept])
            if (merged := list(map(any, zip(kept, inputs, strict=False)))) == kept:
                return [True, *kept, *inputs[len(kept) :]]
            kept[:] = merged

    def visit(self, node: Node, operands: list[Value]) -> Sequence[Value]:
        if (kept := self._needed.get(node)) is None or all(kept):
            return super().visit(node, operands)
        control, (condition, *rest) = node.primitive, operands
        if isinstance(control, prims.While):

            def trip(*values: Value) -> list[Value]:
                arguments = [*self.enter_loop(control, values), *rest[len(kept) :]]
                again, *following = self.inline(control.body, arguments)
                # A value that is passed on untouched is not carried.
                return [again, *(following[i] if k else values[i] for i, k in enumerate(kept))]

            return self.leave(node, prims.while_loop(condition, rest[: len(kept)], trip))

        def arm(index: int) -> list[Value]:
            return list(itertools.compress(self.inline(control.regions[index], rest), kept))

        given = iter(prims.cond(condition, lambda: arm(0), lambda: arm(1)))
        results = [
            next(given) if flag else prims.full(map(self.sizes, old.shape), 0, old.dtype)
            for old, flag in zip(node.results, kept, strict=True)
        ]
        return self.leave(node, results)
