"""Folds constants, moves broadcasts outwards, and drops work that changes nothing."""

from __future__ import annotations

import numpy as np

from outboard import prims
from outboard.errors import OperandError
from outboard.interpreter import evaluate_primitive
from outboard.ir import Graph, Node, Primitive, TensorType, Value, dims
from outboard.ir.shapes import keeps_order, reshape_groups
from outboard.passes.patterns import holds_levels, unbroadcast, uniform_value
from outboard.prims.core import is_foldable
from outboard.prims.rewriter import copy

# For each function, the right operand that leaves the left one as it is.
_NEUTRAL = {"add": 0, "subtract": 0, "multiply": 1, "divide": 1, "floor_divide": 1, "power": 1}
# A folded constant may outgrow its operands only this far, in elements.
_GROWTH = 1 << 20


def simplify(graph: Graph, *, keeps_levels: bool = False) -> Graph:
    """`keeps_levels` leaves int8 weights as they are, so that a file stays small."""
    return Simplifier(keeps_levels).run(graph)


class Simplifier(prims.Rewriter):
    def __init__(self, keeps_levels: bool) -> None:
        super().__init__()
        self._keeps_levels = keeps_levels

    def rewrite(self, node: Node, primitive: Primitive, operands: list[Value]) -> Value | None:
        if self._keeps_levels and isinstance(primitive, prims.Cast) and holds_levels(operands[0]):
            return None
        return simplified(primitive, *operands)


def simplified(primitive: Primitive, *operands: Value) -> Value:
    for rule in (_neutral, _broadcast_last, _fold, _merge_movement):
        if (result := rule(primitive, operands)) is not None:
            return result
    return copy(primitive, operands)


def _fold(primitive: Primitive, operands: tuple[Value, ...]) -> Value | None:
    if isinstance(primitive, prims.Weight):
        return prims.constant(primitive.array)
    if not operands or isinstance(primitive, prims.Broadcast) or not is_foldable(primitive):
        return None
    sources = [unbroadcast(operand) for operand in operands]
    if not all(isinstance(source.primitive, prims.Constant) for source in sources):
        return None
    result = primitive.infer(*(operand.type for operand in operands))
    assert isinstance(result, TensorType)
    types = [result, *(operand.type for operand in operands)]
    if not all(dims.is_static(type.shape) for type in types):
        return None
    largest = max(dims.static(type.size) for type in types)
    if largest > 8 * sum(dims.static(source.size) for source in sources) + _GROWTH:
        return None
    arrays = [
        np.broadcast_to(array, dims.static_shape(operand.shape))
        for operand, source in zip(operands, sources, strict=True)
        if (array := prims.known(source)) is not None
    ]
    try:
        return prims.constant(evaluate_primitive(primitive, arrays))
    except OperandError:
        return None  # A bad index counts only if this node runs.


def _neutral(primitive: Primitive, operands: tuple[Value, ...]) -> Value | None:
    if isinstance(primitive, prims.Select) and (choice := uniform_value(operands[0])) is not None:
        return operands[1] if choice else operands[2]
    if isinstance(primitive, prims.Cast) and isinstance(operands[0].primitive, prims.Cast):
        wide, (x,) = operands[0].dtype, operands[0].operands
        is_exact = wide.kind == x.dtype.kind and wide.itemsize > x.dtype.itemsize
        return x if is_exact and x.dtype == primitive.dtype else None
    if not isinstance(primitive, prims.Apply) or primitive.function not in _NEUTRAL:
        return None
    (x, y), neutral = operands, _NEUTRAL[primitive.function]
    if uniform_value(y) == neutral:
        return x
    return y if primitive.function in ("add", "multiply") and uniform_value(x) == neutral else None


def _broadcast_last(primitive: Primitive, operands: tuple[Value, ...]) -> Value | None:
    """Work on the few elements of a broadcast's source, then broadcast the result."""
    sources = [unbroadcast(operand) for operand in operands]
    if not operands or sources[0] is operands[0]:
        return None
    x, source = operands[0], sources[0]
    match primitive:
        case prims.Broadcast(shape):
            return prims.broadcast_to(source, shape)
        case prims.Transpose(order):
            return prims.broadcast_to(simplified(primitive, source), (x.shape[a] for a in order))
        case prims.Reshape(shape):
            small = list(shape)
            for old, new in reshape_groups(x.shape, shape):
                if all(source.shape[axis] == 1 for axis in old):
                    small = [1 if axis in new else size for axis, size in enumerate(small)]
                elif any(source.shape[axis] != x.shape[axis] for axis in old):
                    return None
            return prims.broadcast_to(simplified(prims.Reshape(tuple(small)), source), shape)
        case prims.Elementwise():
            common = tuple(
                1 if all(s.shape[axis] == 1 for s in sources) else size
                for axis, size in enumerate(x.shape)
            )
            if common != x.shape:
                narrow = (prims.broadcast_to(source, common) for source in sources)
                return prims.broadcast_to(simplified(primitive, *narrow), x.shape)
    return None


def _merge_movement(primitive: Primitive, operands: tuple[Value, ...]) -> Value | None:
    match primitive:
        case prims.Transpose(order):
            result = prims.transpose(operands[0], order)
            merged = result.primitive
            if isinstance(merged, prims.Transpose):
                source = result.operands[0]
                if keeps_order(source.shape, merged.order):
                    return prims.reshape(source, result.shape)
            return result
        case prims.Concat(axis):
            parts = [part for part in operands if part.shape[axis] != 0]
            return prims.concat(parts or operands[:1], axis)
    return None
