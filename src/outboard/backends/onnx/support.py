"""What ONNX can express, and from which opset on."""

from __future__ import annotations

from collections.abc import Iterator

from outboard import prims
from outboard.errors import InputError, UnsupportedError
from outboard.ir import Graph, Node
from outboard.prims.calls import require_no_calls
from outboard.prims.random import streams

# The first is the oldest with LayerNormalization. TensorRT, OpenVINO and ONNX Runtime all take it.
OPSETS = range(17, 22)
_MOST_LISTED = 10
_REDRAWN = "its random numbers are needed twice, but ONNX cannot repeat a draw. Feed them in."


def _obstacle(node: Node, opset: int | None) -> str | None:
    primitive = node.primitive
    if isinstance(primitive, prims.Uniform) and primitive.seed:
        return "ONNX cannot repeat Paddle's seeded random numbers. Use seed 0, or feed them in."
    if opset is not None and opset < _first_opset(node):
        return f"opset {opset} lacks it. Choose {_first_opset(node)}, or leave the opset open."
    return None


def _first_opset(node: Node) -> int:
    match node.primitive:
        case prims.Apply("and" | "or" | "xor") if node.result.dtype.kind != "b":
            return 18
        case prims.Scatter("maximum" | "minimum"):
            return 18
    return OPSETS[0]


def _repeated_draws(graph: Graph) -> Iterator[Node]:
    """Those that copy a draw of another region, as the derivative of a branch does."""
    homes: dict[int, Graph] = {}
    for region in (graph, *(r for node in graph.walk() for r in node.primitive.regions)):
        for node in region.nodes:
            if any(homes.setdefault(stream, region) is not region for stream in streams([node])):
                yield node


def choose_opset(graph: Graph, wanted: int | None) -> int:
    """`wanted`, or the oldest that will do. Refuses what it cannot express."""
    if wanted is not None and (type(wanted) is not int or wanted not in OPSETS):
        raise InputError(f"the opset is {wanted!r}, but must be from {OPSETS[0]} to {OPSETS[-1]}.")
    require_no_calls(graph, "ONNX")
    obstacles = [(node.origin, _obstacle(node, wanted)) for node in graph.walk()]
    obstacles += [(node.origin, _REDRAWN) for node in _repeated_draws(graph)]
    lines = list({str(prims.LocatedError(*pair)): None for pair in obstacles if pair[1]})
    if len(lines) > _MOST_LISTED:
        lines[_MOST_LISTED:] = [f"and {len(lines) - _MOST_LISTED} more."]
    if lines:
        raise UnsupportedError("\n  ".join(["the model cannot be exported to ONNX.", *lines]))
    return wanted or max(map(_first_opset, graph.walk()), default=OPSETS[0])
