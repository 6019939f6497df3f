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
from outboard.quantization.choices import choices
from outboard.quantization.layers import Quantized, Ranges
from outboard.runtime.model import Model
from outboard.store.building import build
from outboard.store.models import model_of
from outboard.store.rebuilding import silent

# By a name for messages: the inputs, in order.
Samples = Mapping[str, Sequence[Array]]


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


class _Switchable(prims.Rewriter):
    """Adds inputs: a switch for each layer, then a stand-in for each operand of a choice."""

    def __init__(self, builder: Builder, graph: Graph, layers: Mapping[Node, Quantized]) -> None:
        super().__init__()
        self._builder, self._layers, self._choices = builder, layers, choices(graph, layers)
        self._switches = builder.input(TensorType(BOOL, (len(layers),)))
        # For each such operand, what the choices read.
        self.held: dict[Value, Value] = {}

    def _hold(self, x: Value) -> Value:
        """The stand-in is flat, as its shape may depend on data. One of another size is ignored."""
        if x not in self.held:
            given = self._builder.input(x.type.with_shape([self._builder.symbol("held").dim]))
            fits = prims.equal(prims.from_sizes(given.size), prims.from_sizes(x.size))
            (self.held[x],) = prims.cond(fits, lambda: [prims.reshape(given, x.shape)], lambda: [x])
        return self.held[x]

    def visit(self, node: Node, operands: list[Value]) -> Sequence[Value]:
        floats, pairs = self._choices.get(node, ()), zip(node.operands, operands, strict=True)
        return super().visit(node, [self._hold(x) if old in floats else x for old, x in pairs])

    def rewrite(self, node: Node, primitive: Primitive, operands: list[Value]) -> Value | None:
        if not (layer := self._layers.get(node)):
            return None
        switch = self._switches[list(self._layers).index(node)]
        return prims.cond(
            switch,
            lambda: [layer.emit(primitive, operands[0])],
            lambda: [prims.emit(primitive, *operands)],
        )[0]


class Trial:
    """One compile of the model, with a switch for each layer. Its choices are the float model's."""

    def __init__(
        self, graph: Graph, layers: Mapping[Node, Quantized], samples: Samples, threads: int | None
    ) -> None:
        def switchable(builder: Builder, inputs: list[Value]) -> list[Value]:
            rewriter = _Switchable(builder, graph, layers)
            return [*rewriter.inline(graph, inputs), *rewriter.held]

        self._layers, self.samples = list(layers), list(samples.values())
        self._model = _compiled(_extended(graph, switchable), threads)
        self._own_outputs = len(graph.outputs)
        nothing = [np.empty(0, spec.dtype) for spec in self._model.outputs]
        self._expected = [self._run((), arrays, nothing) for arrays in self.samples]

    def _run(
        self, chosen: Collection[Node], arrays: Sequence[Array], expected: Sequence[Array]
    ) -> list[Array]:
        switches = np.array([node in chosen for node in self._layers])
        feeds = [*arrays, switches, *map(np.ravel, expected[self._own_outputs :])]
        names = (spec.name for spec in self._model.inputs)
        return self._model.run(dict(zip(names, feeds, strict=True)), seed=0)

    def error(self, chosen: Collection[Node], step: int = 1) -> float:
        """With those layers in int8, on every `step`-th sample: the worst output's error."""
        totals = np.zeros((len(self._model.outputs), 2))
        for arrays, expected in zip(self.samples[::step], self._expected[::step], strict=True):
            totals += list(map(_squares, self._run(chosen, arrays, expected), expected))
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
