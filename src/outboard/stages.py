"""The order of the stages between a primitive graph and machine code."""

from __future__ import annotations

from collections.abc import Callable

from outboard import passes
from outboard.cpu.select.legalize import legalize
from outboard.ir import Graph
from outboard.runtime.targets import Target

_STAGES: dict[str, Callable[[Graph, Target], Graph]] = {
    "primitives": lambda graph, _: graph,
    "simplified": lambda graph, _: passes.absorb_affine(passes.simplify(graph)),
    "layout": lambda graph, _: passes.simplify(
        passes.put_channels_last(passes.sum_before_widening(graph))
    ),
    "packed": lambda graph, target: passes.simplify(legalize(graph, target)),
}
STAGES = tuple(_STAGES)
CODE_STAGES = {"llvm": "ll", "asm": "s"}


def graph_at(stage: str, graph: Graph, target: Target) -> Graph:
    for name in STAGES[: STAGES.index(stage) + 1]:
        graph = _STAGES[name](graph, target)
    return graph
