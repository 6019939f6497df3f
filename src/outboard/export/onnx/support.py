"""What ONNX can express, and from which opset on."""

from __future__ import annotations

from outboard import prims
from outboard.errors import InputError, UnsupportedError
from outboard.ir import Graph, Node
from outboard.prims.calls import require_no_calls

# The first is the oldest with LayerNormalization. TensorRT, OpenVINO and ONNX Runtime all take it.
OPSETS = range(17, 22)
_MOST_LISTED = 10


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


def choose_opset(graph: Graph, wanted: int | None) -> int:
    """`wanted`, or the oldest that will do. Refuses what it cannot express."""
    if wanted is not None and (type(wanted) is not int or wanted not in OPSETS):
        raise InputError(f"the opset is {wanted!r}, but must be from {OPSETS[0]} to {OPSETS[-1]}.")
    require_no_calls(graph, "ONNX")
    obstacles = [(node.origin, _obstacle(node, wanted)) for node in graph.walk()]
    lines = list({str(prims.LocatedError(*pair)): None for pair in obstacles if pair[1]})
    if len(lines) > _MOST_LISTED:
        lines[_MOST_LISTED:] = [f"and {len(lines) - _MOST_LISTED} more."]
    if lines:
        raise UnsupportedError("\n  ".join(["the model cannot be exported to ONNX.", *lines]))
    return wanted or max(map(_first_opset, graph.walk()), default=OPSETS[0])
