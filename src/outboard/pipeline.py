"""The order of the stages between a primitive graph and machine code."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

from outboard import passes, prims
from outboard.cpu import build
from outboard.cpu.schedule.planning import make_schedule
from outboard.cpu.schedule.printer import format_schedule
from outboard.cpu.schedule.steps import Schedule
from outboard.cpu.select.legalize import legalize
from outboard.cpu.select.paired import may_be_paired
from outboard.cpu.select.roundings import may_make_levels
from outboard.cpu.target import Target, find_target
from outboard.ir import Graph
from outboard.ir.printer import format_graph
from outboard.program import Program, graph_of, precision_of
from outboard.runtime.artifact import Artifact
from outboard.system.instruction_sets import find_instruction_set

# Takes what is being done, and the fraction of the whole compilation that is finished.
Progress = Callable[[str, float], None]


_GRAPH_STAGES: dict[str, Callable[[Graph, Target], Graph]] = {
    "primitives": lambda graph, _: graph,
    "simplified": lambda graph, _: passes.absorb_affine(passes.simplify(graph)),
    "layout": lambda graph, _: passes.simplify(
        passes.put_channels_last(passes.hoist_broadcasts(passes.hoist_reductions(graph)))
    ),
    "packed": lambda graph, target: passes.simplify(legalize(graph, target)),
}
GRAPH_STAGES = tuple(_GRAPH_STAGES)
STAGES = (*GRAPH_STAGES, "schedule", "llvm", "asm")


def graph_at(stage: str, graph: Graph, target: Target) -> Graph:
    for name in GRAPH_STAGES[: GRAPH_STAGES.index(stage) + 1]:
        graph = _GRAPH_STAGES[name](graph, target)
    return graph


def schedule_for(graph: Graph, target: Target) -> Schedule:
    return make_schedule(graph_at(GRAPH_STAGES[-1], graph, target), target)


def listing(stage: str, graph: Graph, target: Target, threads: int) -> str:
    if stage in GRAPH_STAGES:
        return format_graph(graph_at(stage, graph, target))
    if stage == "schedule":
        return format_schedule(schedule_for(graph, target), threads)
    return build.listing(schedule_for(graph, target), "ll" if stage == "llvm" else "s")


def _kinds_of_product(program: Program) -> Iterator[str]:
    """A quick look at a graph that is not yet simplified. It may find too many."""
    yield precision_of(program)
    nodes = list(graph_of(program).walk())
    products = [node for node in nodes if isinstance(node.primitive, prims.Conv | prims.Matmul)]
    if products and any(map(may_make_levels, nodes)):
        yield "int8"
    if any(may_be_paired(node.primitive, node.operands[1]) for node in products):
        yield "paired"


def target_for(program: Program, name: str) -> Target:
    """The named target, or the level that it extends if the program gains nothing from it."""
    needed = find_instruction_set(name).needed_for(_kinds_of_product(program))
    return replace(find_target(needed.name), precision=precision_of(program))


def build_artifact(program: Program, target: Target, progress: Progress) -> Artifact:
    progress("Simplifying", 0)
    schedule = schedule_for(graph_of(program), target)
    progress("Generating kernels", 0.3)
    return build.build(program, schedule, lambda done: progress("Building", 0.7 + 0.3 * done))
