"""Merges neighbouring nodes that are one operator in ONNX, such as a convolution and its bias."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from outboard import prims
from outboard.export.onnx.calls import Call, Input, call_of, extra_ones
from outboard.ir import Graph, Node, Shape, Value, dims
from outboard.ir.types import replaced
from outboard.passes.patterns import unbroadcast, uniform_value

_NORMS = ("LayerNormalization", "InstanceNormalization")


def choose_calls(graph: Graph) -> dict[Node, Call]:
    """A call for each node that computes a tensor from others."""
    users, calls = graph.users(), dict[Node, Call]()
    guarded = {
        node.primitive.condition for node in graph.nodes if isinstance(node.primitive, prims.Guard)
    }

    def private(x: Value) -> Call | None:
        return calls.get(x.node) if x.node and len(users[x]) == 1 else None

    for node in graph.nodes:
        if not node.operands or isinstance(node.primitive, prims.Control | prims.ReadSizes):
            continue
        first, merged = node.operands[0], None
        match node.primitive:
            case prims.Apply("add" | "multiply" as function) if inner := private(first):
                merged = _affine(inner, function, first, unbroadcast(node.operands[1]))
            case prims.Reshape() if _only_respells(node, users[node.result], guarded):
                merged = Call("Identity", [first])
            case prims.Reshape(shape) if inner := private(first):
                merged = _without_kept_axes(inner, first.shape, shape)
        if merged and first.node:
            merged = replace(merged, origin=merged.origin or first.origin)
        calls[node] = merged or call_of(node)
    return calls


def _only_respells(node: Node, users: list[Node | None], guarded: set[dims.Condition]) -> bool:
    """Whether a reshape just says that sizes are equal, to operators that check this anyway."""
    old, new = node.operands[0].shape, node.result.shape
    checking = prims.Concat | prims.Matmul | prims.Windowed
    return (
        len(old) == len(new)
        and all(a == b or dims.equal(a, b) in guarded for a, b in zip(old, new, strict=True))
        and all(user and isinstance(user.primitive, checking) for user in users)
    )


def _without_kept_axes(inner: Call, old: Shape, new: Shape) -> Call | None:
    if inner.op_type.startswith("Reduce"):
        axes = inner.attributes["axes"]
    elif inner.op_type in ("ArgMax", "ArgMin"):
        axes = (inner.attributes["axis"],)
    else:
        return None
    rest = tuple(size for axis, size in enumerate(old) if axis not in axes)
    is_plain = "keepdims" not in inner.attributes and extra_ones(old, new)
    return inner.with_attributes(keepdims=0) if is_plain and rest == new else None


def _parameter(term: Value, spread: Shape, shape: Shape) -> Input:
    """`term` as a tensor of `shape`, if it broadcasts to `spread`, which is that with more ones."""
    if isinstance(term.primitive, prims.Constant) and dims.is_static(spread):
        if all(own in (1, size) for own, size in zip(term.shape, spread, strict=True)):
            whole = np.broadcast_to(term.primitive.array, dims.static_shape(spread))
            return whole.reshape(dims.static_shape(shape))
    elif isinstance(term.primitive, prims.Reshape) and term.shape == spread:
        return term.operands[0] if term.operands[0].shape == shape else None
    return None


def _is_neutral(parameter: Input, number: int) -> bool:
    return parameter is None or (
        isinstance(parameter, Value) and uniform_value(parameter) == number
    )


def _affine(inner: Call, function: str, x: Value, term: Value) -> Call | None:
    """`inner` with `term` as its bias or its scale."""
    first, second, bias = (*inner.inputs, None, None)[:3]
    if inner.op_type == "LayerNormalization":
        shape = x.shape[inner.attributes["axis"] :]
        parameter = _parameter(term, (1,) * (x.rank - len(shape)) + shape, shape)
    elif inner.op_type in ("Conv", "ConvTranspose", "InstanceNormalization") or (
        inner.op_type == "MatMul" and x.rank == 2 and x.dtype.kind == "f"
    ):
        parameter = _parameter(term, replaced((1,) * x.rank, 1, x.shape[1]), x.shape[1:2])
    else:
        return None
    if parameter is None or not _is_neutral(bias, 0):
        return None
    if function == "add":
        op_type = "Gemm" if inner.op_type == "MatMul" else inner.op_type
        return replace(inner, op_type=op_type, inputs=[first, second, parameter])
    if inner.op_type in _NORMS and _is_neutral(second, 1):
        return replace(inner, inputs=[first, parameter, bias])
    return None
