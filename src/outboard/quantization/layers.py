"""Which layers can be quantised, and what one becomes, given the ranges of its inputs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from outboard import prims
from outboard.cpu.select.quantized import levels_of
from outboard.ir import Array, Graph, Node, Primitive, Value
from outboard.ir.types import FLOAT32, FLOAT64, INT8
from outboard.passes.patterns import channel_axis

_TOP = 127
# A narrower layer gains less than its conversions cost.
_FEWEST_INPUTS, _FEWEST_OUTPUTS = 32, 16
# Other inputs reach further than the samples, most of all in a channel that those left quiet.
_MARGIN, _QUIETEST = 1.25, 1 / 64


def quantizable(graph: Graph) -> list[Node]:
    """Dense products with known weights. Those in regions or already quantised are left out."""

    def suits(node: Node) -> bool:
        product = node.primitive
        is_dense = isinstance(product, prims.Conv) and {product.groups, *product.spacing} == {1}
        if not (is_dense or isinstance(product, prims.Matmul)) or node.result.dtype != FLOAT32:
            return False
        if (weights := prims.known(node.operands[1])) is None or not (
            is_dense or weights.ndim == 2
        ):
            return False
        outputs, inputs = weights.shape[:2] if is_dense else weights.shape[::-1]
        return (
            inputs >= _FEWEST_INPUTS
            and outputs >= _FEWEST_OUTPUTS
            and bool(np.isfinite(weights).all())
            and not levels_of(node.operands[0])
        )

    return list(filter(suits, graph.nodes))


@dataclass(frozen=True)
class Ranges:
    """Of each input channel, over the samples."""

    low: Array
    high: Array
    mean: Array


@dataclass(frozen=True)
class Quantized:
    """product(rint(x * factors + shifts), levels * steps) + bias. `levels` is [out, in, ...]."""

    factors: Array
    shifts: Array
    levels: Array
    steps: Array
    bias: Array

    @staticmethod
    def of(node: Node, ranges: Ranges) -> Quantized:
        product, weights = node.primitive, prims.known(node.operands[1])
        assert weights is not None
        filters = weights if isinstance(product, prims.Conv) else weights.T
        taps = filters.reshape(*filters.shape[:2], -1).astype(FLOAT64)
        # Padding needs a level for zero, and levels that are never negative have a faster kernel.
        is_padded = isinstance(product, prims.Conv) and set(product.padding) != {(0, 0)}
        middle = (ranges.low + ranges.high) / 2 * (not is_padded and ranges.low.min() < 0)
        reach = np.maximum(ranges.high - middle, middle - ranges.low)
        reach = _balanced(reach, np.abs(taps).max((0, 2))) * _MARGIN
        scaled = taps * (reach / _TOP)[:, None]
        steps = np.abs(scaled).max((1, 2), keepdims=True) / _TOP
        levels = np.rint(np.divide(scaled, steps, out=np.zeros_like(scaled), where=steps > 0))
        # The second term is the mean of what the weights' rounding loses.
        lost = (scaled - levels * steps).sum(2) @ ((ranges.mean - middle) * _TOP / reach)
        bias = taps.sum(2) @ middle + lost
        return Quantized(
            _TOP / reach,
            -middle * _TOP / reach,
            levels.astype(INT8).reshape(filters.shape),
            steps.ravel(),
            bias,
        )

    def emit(self, product: Primitive, x: Value) -> Value:
        def along(vector: Array, axis: int, rank: int) -> Value:
            return prims.along(prims.constant(vector, FLOAT32), axis, rank)

        axis = channel_axis(product, x)
        ratios = x * along(self.factors, axis, x.rank)
        ratios = ratios + along(self.shifts, axis, x.rank) if self.shifts.any() else ratios
        levels, is_conv = self.levels, isinstance(product, prims.Conv)
        stored = prims.constant(levels if is_conv else np.ascontiguousarray(levels.T))
        weights = prims.cast(stored, FLOAT32) * along(self.steps, 0 if is_conv else 1, stored.rank)
        sums = prims.emit(product, prims.clip(prims.apply("rint", ratios), -_TOP, _TOP), weights)
        return sums + along(self.bias, axis, x.rank)


def with_layers(graph: Graph, layers: Mapping[Node, Quantized]) -> Graph:
    class Replacing(prims.Rewriter):
        def rewrite(self, node: Node, primitive: Primitive, operands: list[Value]) -> Value | None:
            return layers[node].emit(primitive, operands[0]) if node in layers else None

    return Replacing().run(graph)


def _balanced(reach: Array, weights: Array) -> Array:
    """A range for each channel, at least its `reach`.

    A channel's own range makes its inputs most exact, but one whose products are small then has
    few levels left for its weights. So each goes a quarter of the way to the largest, in ratio.
    """
    if not (largest := reach.max()) > np.finfo(FLOAT32).tiny * 2**24:
        return np.ones(reach.shape)
    reach = np.maximum(reach, largest * _QUIETEST)
    products = reach * weights
    shares = products / products.max() if products.any() else 1
    return np.asarray(reach / np.maximum(shares, _QUIETEST) ** 0.25)
