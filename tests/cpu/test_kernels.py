"""Seeded random layers: the generated kernels agree with the interpreter at every size."""

import itertools
import os
import random
from dataclasses import replace

import numpy as np
import pytest

import outboard
from graphs import assert_engines_agree, conv, normal, spec, weights
from outboard import pipeline, prims
from outboard.cpu import build
from outboard.cpu.target import TARGETS, find_target
from outboard.program import graph_of
from outboard.runtime.profile import profile
from outboard.store import building
from random_graphs import random_graph
from random_layers import LAYERS, along_axes, attention, convolution, movement, pick


@pytest.fixture(params=TARGETS, ids=lambda target: target.name)
def target(request, monkeypatch, tmp_path):
    """Where this CPU lacks a target, its tiles are still tested, on narrower instructions."""
    target, native = request.param, find_target(find_target().base.name)
    shape = {x: getattr(target, x) for x in ("vector_bytes", "registers", "microkernels")}
    built = target if target.runs_here else replace(native, **shape)
    monkeypatch.setattr(building, "target_for", lambda *_: replace(built, level=native.level))
    monkeypatch.setenv("OUTBOARD_CACHE", str(tmp_path))
    return target


def check_layers(make_layer, seed, count=4, tolerance=1e-5):
    choose, rng = random.Random(seed), np.random.default_rng(random.Random(seed).getrandbits(32))
    shapes, functions = zip(*(make_layer(choose, rng) for _ in range(count)), strict=True)

    if choose.random() < 0.25:
        shapes = [pick(choose, shape) for shape in shapes]
    inputs = [
        spec(f"x{index}", *(None if isinstance(size, range) else size for size in shape))
        for index, shape in enumerate(shapes)
    ]
    program = outboard.trace(lambda *xs: [f(x) for f, x in zip(functions, xs, strict=True)], inputs)
    feeds = [[normal(rng, *pick(choose, shape)) for shape in shapes] for _ in range(3)]
    assert_engines_agree(program, *feeds, tolerance=tolerance, threads=choose.choice([1, 2, 3]))


@pytest.mark.parametrize("make_layer", LAYERS)
def test_every_target(make_layer, target):
    check_layers(make_layer, f"{make_layer.__name__} {target.name}", count=3)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("make_layer", [convolution, along_axes, movement, attention])
def test_more_layers(make_layer, seed):
    check_layers(make_layer, seed, count=5)


def test_every_count_of_rows_left_over(target):
    """Rows past the whole tiles go to low tiles, or to a whole one that overlaps."""
    rng = np.random.default_rng(0)

    def function(x, image):
        products = [x @ weights(rng, 37, columns) for columns in (9, 32, 70)]
        return [*products, conv(image, weights(rng, 20, 5, 1, 3), padding=1)]

    program = outboard.trace(function, [spec("x", None, 37), spec("image", 1, 5, 2, None)])
    feeds = ([normal(rng, rows, 37), normal(rng, 1, 5, 2, rows)] for rows in range(1, 64))
    assert_engines_agree(program, *feeds, tolerance=1e-5)


def after_a_relu(filters):
    def function(x):
        return prims.maximum(x @ np.eye(70, dtype="f"), 0) @ filters

    return outboard.compile(outboard.trace(function, [spec("x", None, 70)]))


def kinds_run(model, x):
    return {step.kind for step in profile(model, {"x": x}, 1)}


def test_zeros_are_skipped_only_where_there_are_enough():
    rng = np.random.default_rng(0)
    filters, x = normal(rng, 70, 150), normal(rng, 99, 70)
    model = after_a_relu(filters)
    for given, skips in ((x, True), (x + 2, False), (x[:9], False), (x * 0, True)):
        assert ("sparse_matmul" in kinds_run(model, given)) == skips
        np.testing.assert_allclose(model(given)[0], given.clip(0) @ filters, atol=1e-4)


def test_layers_of_different_widths_share_a_kernel_that_skips_zeros():
    rng = np.random.default_rng(0)

    def function(x):
        for width in (64, 512, 256, 512, 384, 200, 256):
            x = prims.maximum(conv(x, weights(rng, width, x.shape[1], 1, 1)), 0)
        return x

    program = outboard.trace(function, [spec("x", None, 3, None, None)])
    images = [normal(rng, 2, 3, 9, 11), normal(rng, 1, 3, 1, 70)]
    model = assert_engines_agree(program, *([x] for x in images), tolerance=1e-5)
    emitter = build.Emitter(pipeline.schedule_for(graph_of(program), find_target()))
    list(emitter.units())
    sparse = [e.number for k, e in emitter.entries.items() if k.algorithm.name == "sparse_matmul"]
    assert len(set(sparse)) < len(sparse)
    assert "sparse_matmul" in kinds_run(model, images[0])


def test_skipping_zeros_loses_no_nan():
    rng = np.random.default_rng(0)
    filters, x = normal(rng, 70, 150), normal(rng, 99, 70)
    x[5, 69] = np.nan
    assert np.isnan(after_a_relu(filters)(x)[0]).sum(1).tolist() == [0] * 5 + [150] + [0] * 93
    x[5, 69], x[:, 3], filters[3, 7] = 1, -1, np.inf
    assert np.isnan(after_a_relu(filters)(x)[0]).sum(0).tolist() == [0] * 7 + [99] + [0] * 142


def test_unknown_sizes_broadcast_at_run_time():
    program = outboard.trace(lambda x, y: x - y, [spec("x", None, None), spec("y", None, None)])
    rng, shapes = np.random.default_rng(0), [(1, 1), (1, 19), (5, 1), (5, 19)]
    pairs = itertools.product(shapes, shapes)
    model = assert_engines_agree(program, *([normal(rng, *a), normal(rng, *b)] for a, b in pairs))
    with pytest.raises(outboard.OutboardError, match="do not broadcast"):
        model(normal(rng, 2, 3), normal(rng, 2, 4))


def test_empty_operands():
    def function(x, y):
        return [x @ y, prims.reduce("add", x, [1]), prims.softmax(x, 1), prims.concat([x, x], 1)]

    program = outboard.trace(function, [spec("x", "m", "k"), spec("y", "k", "n")])
    sizes = itertools.product([0, 3], repeat=3)
    assert_engines_agree(
        program, *([np.ones((m, k), "f"), np.ones((k, n), "f")] for m, k, n in sizes)
    )


@pytest.mark.parametrize("dtype", ["float16", "float64", "int32", "int64"])
def test_products_in_other_types(dtype):
    program = outboard.trace(
        lambda x: x @ prims.transpose(x, (1, 0)), [spec("x", None, 7, dtype=dtype)]
    )
    x = np.random.default_rng(0).integers(-9, 9, (21, 7)).astype(dtype)
    assert_engines_agree(program, [x], tolerance=0)


def test_a_long_sum_stays_accurate():
    program = outboard.trace(lambda x: prims.reduce("add", x, [0]), [spec("x", None)])
    (total,) = outboard.compile(program)(np.full(4_000_003, 0.1, "float32"))
    assert total == pytest.approx(4_000_003 * float(np.float32(0.1)), rel=1e-5)


def test_a_long_chain_compiles():
    def function(x):
        for step in range(600):
            x = prims.flip(x, 0) if step % 3 else x * 0.999 + 1
        return x

    assert_engines_agree(outboard.trace(function, [spec("x", None)]), [np.arange(9, dtype="f")])


def test_a_softmax_down_columns_takes_whole_blocks_and_a_ragged_one():
    model = outboard.compile(
        outboard.trace(lambda x: prims.softmax(x, 1), [spec("x", 2, 19, None)])
    )
    for columns in 1, 31, 32, 64, 107:
        x = np.random.default_rng(columns).standard_normal((2, 19, columns), "f")
        powers = np.exp(x.astype("d"))
        np.testing.assert_allclose(model(x)[0], powers / powers.sum(1, keepdims=True), rtol=2e-6)


@pytest.mark.parametrize("seed", range(int(os.environ.get("RANDOM_GRAPHS", 20))))
def test_random_graphs(seed):
    program, feeds = random_graph(random.Random(seed), np.random.default_rng(seed))
    assert_engines_agree(program, *feeds, tolerance=1e-4)


def test_a_product_reads_a_mask():
    rng = np.random.default_rng(0)

    def function(x, mask):
        return prims.select(mask, x, 0) @ weights(rng, 9, 5), prims.cast(mask, x.dtype) @ weights(
            rng, 9, 5
        )

    program = outboard.trace(function, [spec("x", None, 9), spec("mask", None, 9, dtype="bool")])
    assert_engines_agree(program, (normal(rng, 20, 9), rng.random((20, 9)) < 0.5))
