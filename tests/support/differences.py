"""Checks derivatives against central differences, in float64."""

import dataclasses

import numpy as np

import outboard
from outboard import prims
from outboard.ir.types import FLOAT64
from outboard.program import graph_of

STEP, TOLERANCE = 1e-7, 1e-5


class _Widener(prims.Rewriter):
    """Makes float64 of every float, and takes the weights from `given`."""

    def __init__(self, given):
        super().__init__()
        self._given = given

    def rewrite(self, node, primitive, operands):
        if isinstance(primitive, prims.Weight):
            return self._given[primitive.label]
        if node.result.dtype.kind != "f":
            return None
        if isinstance(primitive, prims.Constant):
            return prims.constant(primitive.array, FLOAT64)
        if isinstance(primitive, prims.Cast):
            return prims.cast(operands[0], FLOAT64)
        if isinstance(primitive, prims.Uniform):
            return prims.emit(dataclasses.replace(primitive, dtype=FLOAT64))
        return None


def widened(program, feeds):
    """The program in float64 with its weights as more inputs, and the feeds for that."""
    graph, weights = graph_of(program), program.weights

    def function(*tensors):
        widener = _Widener(dict(zip(weights, tensors[len(graph.inputs) :], strict=True)))
        for old, new in zip(graph.inputs, tensors, strict=False):
            for size, actual in zip(old.shape, new.shape, strict=True):
                for symbol in getattr(size, "symbols", ()):
                    widener.sizes.bind(symbol, actual)
        return widener.inline(graph, tensors[: len(graph.inputs)])

    specs = [*program.inputs, *(outboard.TensorSpec(n, "f8", w.shape) for n, w in weights.items())]
    specs = [
        outboard.TensorSpec(s.name, FLOAT64 if s.dtype.kind == "f" else s.dtype, s.shape)
        for s in specs
    ]
    given = {**feeds, **weights}
    return outboard.trace(function, specs), {s.name: given[s.name].astype(s.dtype) for s in specs}


def nudged(feeds, rng):
    """Moves floats off the corners and ties that cases like to sit on."""

    def nudge(x):
        return x * (1 + 1e-3 * rng.uniform(-1, 1, x.shape)) + 1e-3 * rng.uniform(0.5, 1, x.shape)

    return {name: nudge(x) if x.dtype.kind == "f" else x for name, x in feeds.items()}


def _floats(arrays):
    return [x for x in arrays if x.dtype.kind == "f"]


def _with_more(program, feeds, arrays):
    more = program.inputs[len(feeds) :]
    return feeds | {spec.name: x for spec, x in zip(more, arrays, strict=True)}


def compiled(program, feeds):
    return outboard.compile(program).run(feeds)


def check_derivatives(program, feeds, rng, order=3, run=outboard.interpret):
    """Both modes at each order, along a random direction. Reverse mode gives the next order.

    Returns False, having checked nothing, if there is no finite float to differentiate.
    """
    names = [spec.name for spec in program.inputs if spec.dtype.kind == "f"]
    outputs = _floats(outboard.interpret(program, feeds))
    if not names or not outputs or not all(np.isfinite(y).all() for y in outputs):
        return False
    for level in range(1, order + 1):
        direction = {name: rng.standard_normal(feeds[name].shape) for name in names}
        ahead, behind = (
            _floats(
                outboard.interpret(
                    program, feeds | {n: feeds[n] + step * direction[n] for n in names}
                )
            )
            for step in (STEP, -STEP)
        )
        forward, reverse = outboard.jvp(program, names), outboard.vjp(program, names)
        tangents = run(forward, _with_more(forward, feeds, direction.values()))
        for index, (got, a, b) in enumerate(zip(tangents, ahead, behind, strict=True)):
            expected = (a - b) / (2 * STEP)
            scale = 1 + np.abs(expected).max(initial=0) + 0.01 * np.abs(a).max(initial=0)
            np.testing.assert_allclose(
                got,
                expected,
                rtol=0,
                atol=TOLERANCE * scale,
                equal_nan=False,
                err_msg=f"jvp of output {index} at order {level}",
            )
        cotangents = [rng.standard_normal(y.shape) for y in tangents]
        program, feeds = reverse, _with_more(reverse, feeds, cotangents)
        gradients = run(reverse, feeds)
        assert [g.shape for g in gradients] == [feeds[name].shape for name in names]
        there = [(c * t).sum() for c, t in zip(cotangents, tangents, strict=True)]
        back = [(g * d).sum() for g, d in zip(gradients, direction.values(), strict=True)]
        scale = 1 + np.abs(there + back).sum()
        assert abs(sum(there) - sum(back)) <= 1e-9 * scale, f"vjp at order {level}"
    return True
