"""Chooses the guards that an exported model keeps."""

from __future__ import annotations

from outboard import prims
from outboard.ir import Graph, Origin, dims

Check = tuple[Origin | None, str]


def checks_to_keep(graph: Graph) -> set[Check]:
    """The origin and message of each guard that no ONNX operator stands in for.

    Runtimes refuse by themselves sizes that must be equal, or that an operator cannot take. Any
    other guard may mark a limit of Outboard's, past which the model would give a wrong answer.
    """
    nodes = list(graph.walk())
    own = {
        requirement.message
        for node in nodes
        for requirement in node.primitive.requirements(*(x.type for x in node.operands))
    }
    return {
        (node.origin, guard.message)
        for node in nodes
        if isinstance(guard := node.primitive, prims.Guard)
        and guard.message not in own
        and not (len(guard.sizes) == 2 and guard.condition == dims.equal(*guard.sizes))
    }
