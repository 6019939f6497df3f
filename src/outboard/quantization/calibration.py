"""Runs a model on the samples: for its layers' ranges, and with any of those layers in int8."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np

from outboard import prims
from outboard.errors import InputError
from outboard.ir import Array, Builder, Graph, Node, Primitive, TensorType, Value, dims
from outboard.ir.types import BOOL, FLOAT64
from outboard.passes.patterns import channel_axis
from outboard.program import Program
from outboard.quantization.layers import Quantized, Ranges
from outboard.runtime.model import Model
from outboard.store.building import build
from outboard.store.models import model_of
from outboard.store.rebuilding import silent

# By a name for messages: the inputs, in order.
Samples = Mapping[str, Sequence[Array]]


class LayerRewriter(prims.Rewriter):
    def __init__(
        self, layers: Collection[Node], rule: Callable[[Node, Primitive, list[Value]], Value | None]
    ) -> None:
        super().__init__()
        self._layers, self._rule = set(layers), rule

    def rewrite(self, node: Node, primitive: Primitive, operands: list[Value]) -> Value | None:
        return self._rule(node, primitive, operands) if node in self._layers else None


def _compiled(graph: Graph, threads: int | None) -> Model:
    """It is of no use afterwards, so it stays out of the cache."""
    inputs, outputs = (
        [f"{side}{k}" for k in range(len(ports))]
        for side, ports in (("x", graph.inputs), ("y", graph.outputs))
    )
    file = build(Program(graph, inputs, outputs), "native", silent, on_disk=False)
    return model_of(file, file.targets[0], threads, is_general=False)


def _extended(graph: Graph, extend: Callable[[Builder, list[Value]], Sequence[Value]]) -> Graph:
    """A graph of the same inputs, whose outputs `extend` gives."""
    with Builder().open() as builder:
        builder.symbols.update(graph.input_symbols)
        return builder.finish(extend(builder, [builder.input(x.type) for x in graph.inputs]))


def measure_ranges(
    graph: Graph, layers: Sequence[Node], samples: Samples, threads: int | None
) -> dict[Node, Ranges]:
    def statistics(builder: Builder, inputs: list[Value]) -> list[Value]:
        rewriter, results = prims.Rewriter(), list[Value]()
        rewriter.inline(graph, inputs)
        for node in layers:
            x = rewriter.copies[node.operands[0]]
            axes = [axis for axis in range(x.rank) if axis != channel_axis(node.primitive, x)]
            results += (prims.reduce(name, x, axes) for name in ("minimum", "maximum", "add"))
            results.append(prims.from_sizes(dims.product(x.shape[axis] for axis in axes)))
        return results

    model, runs = _compiled(_extended(graph, statistics), threads), []
    for name, arrays in samples.items():
        runs.append(results := model(*arrays))
        if not all(np.isfinite(total).all() for total in results[2::4]):
            raise InputError(f"{name} leads to NaN or infinity in the model. Leave it out.")
    ranges = {}
    for place, node in enumerate(layers):
        lows, highs, sums, counts = (
            np.array([run[4 * place + k] for run in runs], FLOAT64) for k in range(4)
        )
        if counts.any():  # A layer that no sample reaches stays as it is.
            ranges[node] = Ranges(lows.min(0), highs.max(0), sums.sum(0) / counts.sum())
    return ranges


class Trial:
    """One compile of the model, with a switch for each layer."""

    def __init__(
        self, graph: Graph, layers: Mapping[Node, Quantized], samples: Samples, threads: int | None
    ) -> None:
        self._layers, self.samples = list(layers), list(samples.values())

        def switchable(builder: Builder, inputs: list[Value]) -> list[Value]:
            switches = builder.input(TensorType(BOOL, (len(layers),)))

            def both(node: Node, product: Primitive, operands: list[Value]) -> Value:
                narrow, plain = (
                    layers[node].emit(product, operands[0]),
                    prims.emit(product, *operands),
                )
                return prims.select(switches[self._layers.index(node)], narrow, plain)

            return LayerRewriter(layers, both).inline(graph, inputs)

        self._model = _compiled(_extended(graph, switchable), threads)
        self._expected = [self._run((), arrays) for arrays in self.samples]

    def _run(self, chosen: Collection[Node], arrays: Sequence[Array]) -> list[Array]:
        switches = np.array([node in chosen for node in self._layers])
        names = (spec.name for spec in self._model.inputs)
        return self._model.run(dict(zip(names, [*arrays, switches], strict=True)), seed=0)

    def error(self, chosen: Collection[Node], step: int = 1) -> float:
        """With those layers in int8, on every `step`-th sample: the worst output's error."""
        totals = np.zeros((len(self._model.outputs), 2))
        for arrays, expected in zip(self.samples[::step], self._expected[::step], strict=True):
            totals += list(map(_squares, self._run(chosen, arrays), expected))
        lost, whole = totals.T
        return float(
            np.sqrt(
                np.divide(lost, whole, out=np.where(lost > 0, np.inf, 0), where=whole > 0).max()
            )
        )


def _squares(got: Array, expected: Array) -> tuple[float, float]:
    """The sums of squares of the differences and of `expected`. A wrong integer counts as 1."""
    if got.shape != expected.shape:
        return max(got.size, expected.size), expected.size
    if expected.dtype.kind != "f":
        return int(np.count_nonzero(got != expected)), expected.size
    with np.errstate(all="ignore"):
        if not (is_finite := np.isfinite(expected)).all():
            got, expected = got[is_finite], expected[is_finite]
        lost, whole = (
            float(np.einsum("i,i", x.ravel(), x.ravel(), dtype=FLOAT64))
            for x in (got - expected, expected)
        )
    return np.inf if np.isnan(lost) else lost, whole
