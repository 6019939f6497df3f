"""Absorbs per-channel factors and offsets, such as batch norm, into the weights before them.

This changes the order of roundings, so it is done only after a convolution or a matrix product,
whose sums have no fixed order anyway. The factors in and after a hard swish go there too, and so do
parallel branches and following layers that an export left apart.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from outboard import prims
from outboard.ir import Graph, Node, Primitive, Value, current_builder
from outboard.ir.types import FLOAT64
from outboard.passes.gates import gate_after
from outboard.passes.linear_layers import Layer, in_parallel, in_series
from outboard.passes.patterns import constant_of


def absorb_affine(graph: Graph) -> Graph:
    """Expects folded constants."""
    return _Absorber().run(graph)


class _Absorber(prims.Rewriter):
    def __init__(self) -> None:
        super().__init__()
        self._layers: dict[Value, Layer] = {}
        self._gated: dict[Node, Value] = {}

    def rewrite(self, node: Node, primitive: Primitive, operands: list[Value]) -> Value | None:
        if isinstance(primitive, prims.Conv | prims.Matmul):
            x, weights = operands[0], prims.known(operands[1])
            is_conv = isinstance(primitive, prims.Conv)
            if weights is not None and x.dtype.kind == "f" and (is_conv or weights.ndim == 2):
                ones = np.ones(weights.shape[0 if is_conv else 1], FLOAT64)
                layer = Layer(primitive, node.origin, x, weights, ones, ones * 0)
                earlier = self._sole_layer(node.operands[0])
                merged = earlier and in_series(earlier, layer)
                self._layers[node.result] = merged or layer
                gated = self._before_gate(node.result)
                return merged.emit() if merged and gated is None else gated
        elif isinstance(primitive, prims.Apply) and (longer := self._extended(node, primitive)):
            self._layers[node.result] = longer
            # A layer in mid-chain is never built: its weights would be scaled for nothing.
            users = self.users[node.result]
            following = users[0] if len(users) == 1 else None
            if following is None or not self._extended(following, following.primitive):
                gated = self._before_gate(node.result)
                return longer.emit() if gated is None else gated
        return self._gated.get(node)

    def _sole_layer(self, value: Value) -> Layer | None:
        """The layer that gives `value`, if that has just one reader."""
        return self._layers.get(value) if len(self.users[value]) == 1 else None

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

    def _extended(self, node: Node, primitive: Primitive) -> Layer | None:
        if not isinstance(primitive, prims.Apply) or len(node.operands) != 2:
            return None
        value, other = node.operands
        first, second = map(self._sole_layer, node.operands)
        if first and second and primitive.function == "add":
            return in_parallel(first, second)
        if primitive.function in ("add", "multiply") and other in self._layers:
            value, other = other, value
        layer, array = self._sole_layer(value), constant_of(other)
        if layer is None or array is None:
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
