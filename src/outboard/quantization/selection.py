"""Chooses the layers to quantise: as much of the work as the limit on the error allows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from outboard import passes, prims
from outboard.errors import InputError
from outboard.ir import Graph, Node, dims
from outboard.pipeline import Progress
from outboard.program import Program, graph_of, with_graph
from outboard.quantization.calibration import Samples, Trial, measure_ranges
from outboard.quantization.layers import Quantized, quantizable, with_layers

DEFAULT_ERROR = 0.1
# Each layer's harm is measured on about this many samples. The result is checked on all.
_HARM_SAMPLES = 3
# Beside the largest layer, one this small has nothing to gain for the error that it would add.
_LEAST_WORK = 0.01


@dataclass(frozen=True)
class LayerReport:
    name: str
    # Of the multiply-adds of all the dense layers.
    share: float
    # The error with this layer alone in int8, or NaN if that was not measured.
    harm: float
    is_quantized: bool


@dataclass(frozen=True)
class Outcome:
    program: Program
    error: float
    layers: Sequence[LayerReport]


def _work(graph: Graph, node: Node, samples: Samples) -> float:
    """Its multiply-adds on the first sample. A size that depends on data counts as 1."""
    assert isinstance(node.primitive, prims.Conv | prims.Matmul)
    work = node.primitive.multiply_adds(*(x.type for x in node.operands))
    sizes: dict[dims.Symbol, dims.Dim] = dict.fromkeys(dims.symbols(work), 1)
    for x, array in zip(graph.inputs, next(iter(samples.values())), strict=True):
        pairs = zip(map(dims.as_symbol, x.shape), array.shape, strict=True)
        sizes |= {symbol: size for symbol, size in pairs if symbol}
    return max(dims.static(dims.Substitution(sizes)(work)), 1)


def _longest_fitting(
    trial: Trial, order: list[Node], max_error: float, progress: Progress
) -> tuple[list[Node], float]:
    """The first layers of `order`, and their error. All of them are too many."""
    fitting, too_many, error = 0, len(order), 0.0
    while too_many - fitting > 1:
        progress("Choosing layers", 1 - 0.25 * math.log(too_many - fitting, len(order)))
        count = (fitting + too_many) // 2
        if (found := trial.error(order[:count])) <= max_error:
            fitting, error = count, found
        else:
            too_many = count
    return order[:fitting], error


def quantize(
    program: Program,
    samples: Samples,
    max_error: float,
    threads: int | None,
    progress: Progress,
    *,
    wants_harms: bool = False,
) -> Outcome:
    """Measuring each layer's harm takes most of the time. It is needless if all the layers fit."""
    if not isinstance(max_error, int | float) or not 0 <= max_error <= math.inf:
        raise InputError(
            f"the largest error is {max_error!r}, but must be a number, such as {DEFAULT_ERROR}."
        )
    if not samples:
        raise InputError("there are no samples. Give some of the model's usual inputs.")
    progress("Calibrating", 0)
    graph = passes.absorb_affine(passes.simplify(graph_of(program)))
    work = {node: _work(graph, node, samples) for node in quantizable(graph)}
    least, total = _LEAST_WORK * max(work.values(), default=0), sum(work.values())
    candidates = [node for node in work if work[node] >= least]
    ranges = measure_ranges(graph, candidates, samples, threads) if candidates else {}
    if not (layers := {node: Quantized.of(node, own) for node, own in ranges.items()}):
        return Outcome(program, 0, [])
    progress("Compiling", 0.1)
    trial, harms = Trial(graph, layers, samples, threads), dict[Node, float]()
    chosen, error = list(layers), trial.error(layers)
    for node in layers if error > max_error or wants_harms else ():
        progress("Measuring layers", 0.25 + 0.5 * len(harms) / len(layers))
        harms[node] = trial.error([node], max(len(samples) // _HARM_SAMPLES, 1))
    if error > max_error:
        # The layers' errors are unrelated, so their squares add up.
        order = sorted(layers, key=lambda node: harms[node] ** 2 / work[node])
        chosen, error = _longest_fitting(trial, order, max_error, progress)
    if chosen:
        program = with_graph(program, with_layers(graph, {node: layers[node] for node in chosen}))
    reports = [
        LayerReport(
            node.origin.variable if node.origin else "",
            work[node] / total,
            harms.get(node, math.nan),
            node in chosen,
        )
        for node in layers
    ]
    return Outcome(program, error, reports)
