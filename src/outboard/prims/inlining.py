"""Calls a whole graph inside the open one, perhaps with other weights."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from outboard.ir import Graph, Node, Primitive, Value, dims
from outboard.prims.core import Weight
from outboard.prims.macro_ops import KeepingMacroOps
from outboard.prims.movement import conform
from outboard.prims.random import Reseeding
from outboard.prims.rewriter import Rewriter


def weights_of(graph: Graph) -> list[Weight]:
    found = (node.primitive for node in graph.walk())
    return list(dict.fromkeys(weight for weight in found if isinstance(weight, Weight)))


class Reweighting(Rewriter):
    """Puts tensors in place of some named weights."""

    def __init__(self, weights: Mapping[str, Value]) -> None:
        super().__init__()
        self._weights = weights

    def rewrite(self, node: Node, primitive: Primitive, operands: list[Value]) -> Value | None:
        if isinstance(primitive, Weight) and primitive.label in self._weights:
            return conform(self._weights[primitive.label], node.result.shape, "a weight")
        return super().rewrite(node, primitive, operands)


class _Call(Reweighting, Reseeding, KeepingMacroOps):
    pass


def call(graph: Graph, arguments: Sequence[Value], weights: Mapping[str, Value]) -> list[Value]:
    """The arguments have the dtypes and ranks of the inputs. Their sizes are guarded."""
    rewriter, pairs = _Call(weights), list(zip(graph.inputs, arguments, strict=True))
    for value, argument in reversed(pairs):
        for size, actual in zip(value.shape, argument.shape, strict=True):
            if symbol := dims.as_symbol(size):
                rewriter.sizes.bind(symbol, actual)
    fitted = [conform(x, map(rewriter.sizes, value.shape), "an argument") for value, x in pairs]
    return rewriter.inline(graph, fitted)
