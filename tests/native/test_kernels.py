"""Seeded random layers: the generated kernels agree with the interpreter at every size."""

import dataclasses
import itertools
import random

import numpy as np
import pytest

import outboard
from graphs import assert_engines_agree, conv, normal, spec, weights
from outboard import compiler, prims
from outboard.cpu import build
from outboard.runtime import targets
from outboard.runtime.profile import profile

CHANNELS = (1, 2, 3, 5, 8, 12, 18, 24, 42)


@pytest.fixture(params=targets.TARGETS, ids=lambda target: target.name)
def target(request, monkeypatch):
    """Where this CPU lacks a target, its tiles are still tested, on narrower instructions."""
    target = request.param
    if not target.runs_here:
        native = targets.find_target()
        shape = {"vector_bytes": target.vector_bytes, "registers": target.registers}
        target = dataclasses.replace(native, name=f"as {target.name}", **shape)
    monkeypatch.setattr(compiler, "find_target", lambda _: target)
    return target


def check_layers(make_layer, seed, count=4, tolerance=1e-5):
    """`make_layer` gives an input shape, with ranges for dynamic sizes, and a function of it."""
    choose, rng = random.Random(seed), np.random.default_rng(random.Random(seed).getrandbits(32))
    shapes, functions = zip(*(make_layer(choose, rng) for _ in range(count)), strict=True)

    def pick(shape):
        return [choose.choice(size) if isinstance(size, range) else size for size in shape]

    if choose.random() < 0.25:
        shapes = list(map(pick, shapes))
    inputs = [
        spec(f"x{index}", *(None if isinstance(size, range) else size for size in shape))
        for index, shape in enumerate(shapes)
    ]
    program = outboard.trace(lambda *xs: [f(x) for f, x in zip(functions, xs, strict=True)], inputs)
    feeds = [[normal(rng, *pick(shape)) for shape in shapes] for _ in range(3)]
    assert_engines_agree(program, *feeds, tolerance=tolerance, threads=choose.choice([1, 2, 3]))


def window(choose, rank):
    """Attributes, a window, and the ranges of sizes that it fits."""
    strides, dilations = ([choose.choice([1, 1, 2, 3]) for _ in range(rank)] for _ in range(2))
    padding = [(choose.randint(-1, 3), choose.randint(0, 3)) for _ in range(rank)]
    sizes = [choose.choice([1, 2, 3, 5, 13] if rank == 1 else [1, 2, 3, 3, 5]) for _ in range(rank)]
    fits = [
        range(low := max((k - 1) * d + 1 - sum(pair), 2), low + (200, 40, 6)[rank - 1])
        for k, d, pair in zip(sizes, dilations, padding, strict=True)
    ]
    return {"strides": strides, "dilations": dilations, "padding": padding}, sizes, fits


def activated(choose, rng, y):
    if choose.random() < 0.3:
        return y
    return prims.maximum(y + prims.along(weights(rng, y.shape[1]), 1, y.rank), -1) * 0.7


def convolution(choose, rng):
    rank, kind = choose.choice([1, 2, 2, 2, 3]), choose.choice(["dense", "grouped", "depthwise"])
    attributes, sizes, fits = window(choose, rank)
    groups = {"dense": 1, "grouped": choose.randint(2, 3), "depthwise": choose.choice(CHANNELS)}[
        kind
    ]
    inputs, outputs = choose.choices(CHANNELS, k=2)
    if kind == "depthwise":
        inputs, outputs = 1, choose.choice([1, 1, 2])
    if choose.random() < 0.35:
        attributes["spacing"] = [choose.randint(1, 3) for _ in range(rank)]
        attributes["strides"] = choose.choice([[1] * rank] * 3 + [attributes["strides"]])

    def layer(x):
        filters = weights(rng, outputs * groups, inputs, *sizes)
        return activated(choose, rng, prims.conv(x, filters, groups=groups, **attributes))

    return [range(1, 3), inputs * groups, *fits], layer


def winograd(choose, rng):
    inputs, outputs = choose.choice([(16, 16), (18, 42), (24, 20), (200, 180), (264, 250)])
    padding, joins = choose.randint(0, 2), choose.random() < 0.5

    def layer(x):
        x = prims.concat([x, x * x], 1) if joins else x
        y = conv(x, weights(rng, outputs, x.shape[1], 3, 3), padding=padding)
        return activated(choose, rng, y)

    return [range(1, 3), inputs, range(3, 30), range(3, 70)], layer


def rectified(choose, rng):
    """A product whose input has no zeros, some, or hardly anything else."""
    attributes, sizes, fits = window(choose, choose.choice([1, 2, 2]))
    channels, outputs = choose.choice([64, 75, 160]), choose.choice([128, 131, 200])
    shift, kind = choose.choice([-2, 0, 0, 0.3, 9]), choose.choice(["window", "pointwise", "slow"])

    def layer(x):
        ones = [1] * len(sizes)
        y = prims.maximum(conv(x, weights(rng, channels, 3, *ones)) + shift, 0)
        if kind == "window":
            filters = weights(rng, outputs, channels, *sizes)
            return activated(choose, rng, prims.conv(y, filters, **attributes))
        y = conv(y, weights(rng, outputs, channels, *ones))
        return prims.sigmoid(y * 0.1) if kind == "slow" else y + prims.mean(x, [1], keep=True)

    return [range(1, 3), 3, *fits], layer


def separable(choose, rng):
    attributes, sizes, fits = window(choose, choose.choice([1, 2, 2]))
    channels, outputs = choose.choices(CHANNELS[1:], k=2)

    def layer(x):
        y = prims.conv(x, weights(rng, channels, 1, *sizes), groups=channels, **attributes)
        y = conv(activated(choose, rng, y), weights(rng, outputs, channels, *[1] * len(sizes)))
        return activated(choose, rng, y)

    return [range(1, 4), channels, *fits], layer


def pooling(choose, rng):
    attributes, sizes, fits = window(choose, choose.choice([1, 2, 2, 3]))
    del attributes["dilations"]
    combiner, channels = choose.choice(["add", "maximum"]), choose.choice([*CHANNELS, range(1, 30)])
    return [range(1, 3), channels, *fits], lambda x: prims.pool(combiner, x, sizes, **attributes)


def product(choose, rng):
    depth, columns = choose.choice([*CHANNELS, 130]), choose.choice([*CHANNELS, 64, 250])

    def linear(x):
        return prims.sigmoid((x * x) @ weights(rng, depth, columns) * 0.1 + weights(rng, columns))

    def attention(x):
        return prims.softmax(x @ prims.move_axis(x, -1, -2) * 0.05, -1) @ x

    return [range(1, 4), range(1, 150), depth], choose.choice([linear, linear, attention])


def along_axes(choose, rng):
    rank = choose.randint(1, 4)
    shape = [
        choose.choice([1, 3, 8, 21, range(2, (5000, 90, 20, 9)[rank - 1])]) for _ in range(rank)
    ]
    axes = choose.sample(range(rank), choose.randint(1, rank))
    return shape, choose.choice(
        [
            lambda x: prims.reduce("add", x * x, axes),
            lambda x: prims.reduce("maximum", x, axes),
            lambda x: prims.softmax(x, axes[0]),
            lambda x: prims.normalize(x, axes, 0.1) * 2 + x,
            lambda x: prims.accumulate("add", x, axes[0]),
            lambda x: prims.argsort(prims.apply("rint", x), axes[0], descending=len(axes) > 1),
            lambda x: prims.arg_extreme("minimum", x, axes[0]),
        ]
    )


def movement(choose, rng):
    def step(x):
        axis = choose.randrange(x.rank)
        size = x.shape[axis]
        return choose.choice(
            [
                lambda: prims.transpose(x, choose.sample(range(x.rank), x.rank)),
                lambda: prims.reshape(x, (*x.shape[2:], x.shape[0] * x.shape[1], 1)),
                lambda: prims.narrow(x, axis, 0, (size + 1) // 2, 2),
                lambda: prims.flip(x, axis) + x,
                lambda: prims.concat([x, -x], axis),
                lambda: prims.pad(x, [(choose.randint(0, 2), choose.randint(0, 1))] * x.rank, 7),
                lambda: prims.gather(
                    x, prims.apply("floor_divide", prims.iota(2 * size), 2), axis=axis
                ),
                lambda: x * prims.cast(prims.iota(size, axis, x.rank), x.dtype),
                lambda: prims.select(x > 0, x, prims.reduce("add", x, [axis], keep=True)),
            ]
        )()

    def chain(x):
        for _ in range(choose.randint(2, 5)):
            x = step(x)
        return x

    return [choose.choice([1, 4, 11, range(20)]) for _ in range(3)], chain


LAYERS = [convolution, winograd, rectified, separable, pooling, product, along_axes, movement]


@pytest.mark.parametrize("make_layer", LAYERS)
def test_every_target(make_layer, target):
    check_layers(make_layer, f"{make_layer.__name__} {target.name}", count=3)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("make_layer", [convolution, along_axes, movement])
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


def test_layers_of_different_widths_share_a_kernel_that_skips_zeros(monkeypatch):
    rng, numbers, add = np.random.default_rng(0), [], build._Kernels.add

    def noting(kernels, group, skips_zeros):
        launch = add(kernels, group, skips_zeros)
        numbers.extend([launch.number] * skips_zeros)
        return launch

    def function(x):
        for width in (64, 512, 256, 512, 384, 200, 256):
            x = prims.maximum(conv(x, weights(rng, width, x.shape[1], 1, 1)), 0)
        return x

    monkeypatch.setattr(build._Kernels, "add", noting)
    program = outboard.trace(function, [spec("x", None, 3, None, None)])
    images = [normal(rng, 2, 3, 9, 11), normal(rng, 1, 3, 1, 70)]
    model = assert_engines_agree(program, *([x] for x in images), tolerance=1e-5)
    assert len(set(numbers)) < len(numbers)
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
