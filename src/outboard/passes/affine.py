"""Absorbs per-channel factors and offsets, such as batch norm, into the weights before them.

This changes the order of roundings, so it is done only after a convolution or a matrix product,
whose sums have no fixed order anyway. The factors in and after a hard swish go there too.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from outboard import prims
from outboard.ir import Array, Graph, Node, Origin, Primitive, Value, current_builder
from outboard.ir.types import FLOAT64
from outboard.passes.gates import gate_after
from outboard.passes.patterns import constant_of


def absorb_affine(graph: Graph) -> Graph:
    """Expects folded constants."""
    return _Absorber().run(graph)


@dataclass(frozen=True)
class _Layer:
    """primitive(x, weights) * factor + offset, with a factor and an offset for each channel."""

    primitive: prims.Conv | prims.Matmul
    origin: Origin | None
    x: Value
    weights: Array
    factor: Array
    offset: Array

    @property
    def channel_axis(self) -> int:
        first = isinstance(self.primitive, prims.Conv) and not self.primitive.channels_last
        return 1 if first else self.x.rank - 1

    def emit(self) -> Value:
        weights = self.weights
        if (self.factor != 1).any():
            axis = 0 if isinstance(self.primitive, prims.Conv) else 1
            others = [other for other in range(weights.ndim) if other != axis]
            # Multiplied in float64, without holding the whole product in that type.
            factor, scaled = np.expand_dims(self.factor, others), np.empty_like(weights)
            with np.errstate(over="ignore"):
                weights = np.multiply(weights, factor, out=scaled)
        with current_builder().originating(self.origin):
            result = prims.emit(self.primitive, self.x, prims.constant(weights, self.x.dtype))
        if not self.offset.any():
            return result
        offset = prims.constant(self.offset, result.dtype)
        return result + prims.along(offset, self.channel_axis, result.rank)


class _Absorber(prims.Rewriter):
    def __init__(self) -> None:
        super().__init__()
        self._layers: dict[Value, _Layer] = {}
        self._gated: dict[Node, Value] = {}

    def rewrite(self, node: Node, primitive: Primitive, operands: list[Value]) -> Value | None:
        if isinstance(primitive, prims.Conv | prims.Matmul):
            x, weights = operands[0], prims.known(operands[1])
            is_conv = isinstance(primitive, prims.Conv)
            if weights is not None and x.dtype.kind == "f" and (is_conv or weights.ndim == 2):
                ones = np.ones(weights.shape[0 if is_conv else 1], FLOAT64)
                self._layers[node.result] = _Layer(
                    primitive, node.origin, x, weights, ones, ones * 0
                )
                return self._before_gate(node.result)
        elif isinstance(primitive, prims.Apply) and (layer := self._extended(node, primitive)):
            self._layers[node.result] = layer
            # A layer in mid-chain is never built: its weights would be scaled for nothing.
            users = self.users[node.result]
            following = users[0] if len(users) == 1 else None
            if following is None or not self._extended(following, following.primitive):
                gated = self._before_gate(node.result)
                return layer.emit() if gated is None else gated
        return self._gated.get(node)

    def _before_gate(self, value: Value) -> Value | None:
        """If a gate follows a layer, build both. The layer's own value is then left unused."""
        if (gate := gate_after(value, self.users)) is None:
            return None
        layer = self._layers[value]
        scaled = replace(
            layer, factor=layer.factor * gate.factor, offset=layer.offset * gate.factor
        ).emit()
        with current_builder().originating(gate.origin):
            self._gated[gate.last] = gate.emit(scaled)
        return scaled / gate.factor

    def _extended(self, node: Node, primitive: Primitive) -> _Layer | None:
        if not isinstance(primitive, prims.Apply) or len(node.operands) != 2:
            return None
        value, other = node.operands
        if primitive.function in ("add", "multiply") and other in self._layers:
            value, other = other, value
        layer, array = self._layers.get(value), constant_of(other)
        if layer is None or array is None or len(self.users[value]) > 1:
            return None
        if array.size != array.shape[layer.channel_axis]:
            return None
        amount, factor, offset = array.ravel().astype(FLOAT64), layer.factor, layer.offset
        with np.errstate(all="ignore"):
            match primitive.function:
                case "add" | "subtract":
                    offset = offset + (amount if primitive.function == "add" else -amount)
                case "multiply" | "divide":
                    amount = amount if primitive.function == "multiply" else 1 / amount
                    factor, offset = factor * amount, offset * amount
                case _:
                    return None
            finite = np.isfinite(np.append(factor, offset).astype(value.dtype)).all()
        return replace(layer, factor=factor, offset=offset) if finite else None
