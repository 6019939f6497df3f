"""Each pass does its job, and changes no result."""

from collections import Counter

import numpy as np
import pytest

import outboard
from graphs import conv, normal, spec, weights
from outboard import interpreter, ops, pipeline, prims
from outboard.cpu.target import find_target
from outboard.ir.verifier import verify
from outboard.program import graph_of
from random_layers import mobile_block
from recordings import assert_agrees

IMAGE = spec("x", None, 8, None, None)


def staged(function, stage, inputs=(IMAGE,)):
    original = graph_of(outboard.trace(function, inputs))
    graph = pipeline.graph_at(stage, original, find_target())
    verify(graph)
    if stage != "packed":
        rng = np.random.default_rng(0)
        arrays = [normal(rng, *(n if isinstance(n, int) else 4 for n in s.shape)) for s in inputs]
        results = (interpreter.evaluate(g, arrays) for g in (graph, original))
        for got, expected in zip(*results, strict=True):
            assert_agrees(got, expected)
    return graph


def census(graph):
    return Counter(node.primitive.name for node in graph.walk())


def test_affine_layers_go_into_the_weights():
    rng = np.random.default_rng(1)

    def function(x):
        y = conv(x, weights(rng, 5, 8, 3, 3), padding=1) + weights(rng, 5, 1, 1)
        return (y - weights(rng, 5, 1, 1)) / weights(rng, 5, 1, 1) * 3 + 1

    counts = census(staged(function, "simplified"))
    assert [counts[name] for name in ("conv", "add", "multiply", "divide")] == [1, 1, 0, 0]


@pytest.mark.parametrize(
    ("gate", "products"),
    [
        (ops.hardswish, 1),
        (lambda y: 1.7 * ops.hardswish(y * 0.8 + 0.1) + 0.2, 1),
        (lambda y: prims.clip(y + 3, 0, 6) * y / 6, 1),
        (lambda y: y * prims.clip(y * 0.3, -1, 2) * 4 / 5, 1),
        (lambda y: ops.hardswish(y) * -2, 2),
        (lambda y: 2 / (ops.hardswish(y) + 9) * ops.hardswish(y), 2),
        (lambda y: y * prims.clip(y * -0.3 + 0.5, 0, 1), 2),
        (lambda y: y * prims.minimum(y * 0.3 + 0.5, 1), 2),
        (lambda y: ops.hardswish(y) * 1e-30, 3),
        (lambda y: [ops.hardswish(y), y], 2),
    ],
)
def test_a_gates_factors_go_into_the_weights_where_they_can(gate, products):
    rng = np.random.default_rng(1)
    graph = staged(lambda x: gate(conv(x, weights(rng, 5, 8, 3, 3))), "simplified")
    assert census(graph)["multiply"] == products


@pytest.mark.parametrize(
    ("filters", "options", "axes", "summed"),
    [
        ((20, 8, 1, 1), {}, [2, 3], 8),
        ((20, 4, 1, 1), {"groups": 2}, [0, 3], 8),
        ((20, 8, 1, 1), {}, [1, 2], 20),
        ((20, 8, 1, 1), {"padding": 1}, [2, 3], 20),
        ((20, 8, 1, 1), {"stride": 2}, [2, 3], 20),
        ((20, 8, 3, 3), {}, [2, 3], 20),
        ((9, 8, 1, 1), {}, [2, 3], 9),
    ],
)
def test_a_sum_moves_before_a_pointwise_layer_that_widens(filters, options, axes, summed):
    def function(x):
        y = conv(x, weights(np.random.default_rng(1), *filters), **options)
        return y * prims.mean(y, axes, keep=True)

    nodes = staged(function, "layout").walk()
    (total,) = (node for node in nodes if isinstance(node.primitive, prims.Reduce))
    assert summed in total.operands[0].shape


@pytest.mark.parametrize(
    "tail",
    [
        lambda y: [y * 2, y],
        lambda y: y * np.inf,
        lambda y: y * prims.constant(np.arange(1, 5, dtype="float32")),
    ],
    ids=["shared", "infinite", "along another axis"],
)
def test_other_factors_stay(tail):
    rng = np.random.default_rng(1)
    graph = staged(lambda x: tail(conv(x, weights(rng, 4, 8, 1, 1))), "simplified")
    assert (census(graph)["conv"], census(graph)["multiply"]) == (1, 1)


def test_arithmetic_elsewhere_keeps_its_order_of_rounding():
    counts = census(staged(lambda x: x + 1e8 - 1e8, "simplified"))
    assert (counts["add"], counts["subtract"]) == (1, 1)


def test_only_the_input_and_the_output_are_transposed():
    assert census(staged(mobile_block, "layout"))["transpose"] == 2


def test_a_sequence_between_convolutions_needs_no_transposition():
    rng = np.random.default_rng(1)

    def function(x):
        image = conv(x, weights(rng, 8, 8, 1, 1))
        n, c, h, w = image.shape
        tokens = prims.softmax(prims.transpose(prims.reshape(image, (n, c, h * w)), (0, 2, 1)), -1)
        image = prims.reshape(prims.transpose(tokens, (0, 2, 1)), (n, c, h, w))
        return conv(image, weights(rng, 8, 8, 1, 1))

    assert census(staged(function, "layout"))["transpose"] == 2


@pytest.mark.parametrize(("middle", "casts"), [("float64", 0), ("float16", 2), ("int64", 2)])
def test_a_cast_there_and_back_goes_if_it_loses_nothing(middle, casts):
    graph = staged(lambda x: prims.cast(prims.cast(x, np.dtype(middle)), x.dtype), "simplified")
    assert census(graph)["cast"] == casts
