"""Which values of a graph can have a tangent."""

from __future__ import annotations

from collections.abc import Sequence

from outboard import prims
from outboard.ir import Graph


def active_outputs(graph: Graph, inputs: Sequence[bool]) -> list[bool]:
    active = {value for value, flag in zip(graph.inputs, inputs, strict=True) if flag}
    for node in graph.nodes:
        operands = [operand in active for operand in node.operands]
        if isinstance(node.primitive, prims.Control) and any(operands):
            flags = active_results(node.primitive, operands[1:])
        else:
            flags = [any(operands) and result.dtype.kind == "f" for result in node.results]
        active.update(result for result, flag in zip(node.results, flags, strict=True) if flag)
    return [output in active for output in graph.outputs]


def active_results(control: prims.Control, operands: Sequence[bool]) -> list[bool]:
    """`operands` leaves out the condition."""
    if not isinstance(control, prims.While):
        arms = (active_outputs(region, operands) for region in control.regions)
        return list(map(any, zip(*arms, strict=True)))
    count = len(control.types)
    carried = list(operands[:count])
    while True:
        following = active_outputs(control.body, [*carried, *operands[count:]])[1:]
        if (merged := list(map(any, zip(carried, following, strict=True)))) == carried:
            return carried
        carried = merged
