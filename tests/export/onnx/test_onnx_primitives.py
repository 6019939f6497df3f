"""Each primitive over its whole range of parameters and dtypes, against the interpreter."""

import functools
import itertools

import numpy as np
import pytest

import outboard
from graphs import normal, spec
from onnx_runs import assert_export_agrees, check, runner, traced
from outboard import prims
from outboard.ir import dims
from outboard.prims.elementwise import FUNCTIONS
from outboard.store.portable.vocabulary import BINARY_FUNCTIONS

FLOATS = ("float16", "float32", "float64")
INTEGERS = ("int8", "uint8", "int16", "int32", "uint32", "int64")
DTYPES = (*FLOATS, *INTEGERS, "bool")
TOLERANCES = {"float16": 4e-3, "float32": 1e-5, "float64": 1e-13}
COMBINERS = ("add", "multiply", "maximum", "minimum")


def seeded(count):
    return pytest.mark.parametrize("seed", range(count))


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def numbers(rng, low, high, count):
    return rng.integers(low, high + 1, count).tolist()


def tensor(rng, dtype, *shape):
    """Small whole numbers, so that sums are exact and ties are common."""
    return rng.integers(-3 if np.dtype(dtype).kind in "fi" else 0, 4, shape).astype(dtype)


def is_defined(function, dtype):
    return np.dtype(dtype).kind.replace("u", "i") in FUNCTIONS[function].kinds


@pytest.mark.parametrize("dtype", DTYPES)
def test_elementwise_functions_are_right_in_every_element(dtype):
    if dtype in FLOATS:
        sizes = [0, 1e-12, 1e-4, 0.3, 0.5, 0.999, 1, 1.5, 2.5, 5.9, 7, 10, 80, np.inf]
        values = np.array([*sizes, *np.negative(sizes), np.nan], dtype)
    else:
        ends = [0] if dtype == "bool" else [np.iinfo(dtype).min + 2, np.iinfo(dtype).max]
        values = np.array([-7, -2, 0, 1, 2, 7, 100, *ends]).astype(dtype)
    x, y = (side.ravel() for side in np.meshgrid(values, values))
    names = [name for name in FUNCTIONS if is_defined(name, dtype)]

    def everything(x, y):
        divisor = y if dtype in FLOATS else prims.select(prims.equal(y, 0), 1, y)
        right = {"divide": divisor, "floor_divide": divisor, "modulo": divisor}
        return {n: prims.apply(n, x, *[right.get(n, y)] * (n in BINARY_FUNCTIONS)) for n in names}

    program, feeds = traced(everything, x, y), {"x0": x, "x1": y}
    results = runner(outboard.to_onnx(program))(feeds)
    for name, got, wanted in zip(names, results, outboard.interpret(program, feeds), strict=True):
        assert got.dtype == wanted.dtype
        if dtype in FLOATS:
            limits = {"rtol": TOLERANCES[dtype], "atol": np.finfo(dtype).tiny}
            np.testing.assert_allclose(got, wanted, err_msg=name, **limits)
        else:
            np.testing.assert_array_equal(got, wanted, err_msg=name)


@pytest.mark.parametrize("dtype", DTYPES)
def test_casts_selection_and_padding(dtype):
    x = np.array([-300.7, -1.5, 0, 0.5, 1, 200.9, 300]).astype(dtype if dtype in FLOATS else int)

    def everything(x):
        chosen = prims.select(prims.iota(7) < 3, x, prims.flip(x, 0))
        padded = prims.pad(x, [(1, 2)], 1)
        return [chosen, padded, *(prims.cast(x, np.dtype(other)) for other in DTYPES)]

    check(everything, x.astype(dtype), tolerance=0)


def window_options(rng, rank):
    return {
        "strides": numbers(rng, 1, 3, rank),
        "channels_last": pick(rng, [False, False, True]),
    }


def any_padding(rng, x, rank, channels_last):
    """Negative, plain, or dependent on the size."""
    low, sizes = pick(rng, [0, 0, -1]), x.shape[1:-1] if channels_last else x.shape[2:]
    extra = pick(rng, [lambda n: 0, lambda n: 0, lambda n: n % 3 - 1])
    return [(a, b + extra(n)) for n in sizes for a, b in [numbers(rng, low, 3, 2)]]


@seeded(30)
def test_convolution(seed):
    rng = np.random.default_rng(seed)
    rank, groups, dtype = pick(rng, [1, 2, 2, 3]), pick(rng, [1, 1, 2]), pick(rng, FLOATS)
    options = window_options(rng, rank) | {"groups": groups, "dilations": numbers(rng, 1, 2, rank)}
    if seed % 2:
        options["spacing"] = numbers(rng, 1, 3, rank)
        options["strides"] = pick(rng, [options["strides"], [1] * rank, [1] * rank])
    x = tensor(rng, dtype, pick(rng, [0, 1, 2, 2]), 2 * groups, *numbers(rng, 8, 9, rank))
    x = np.moveaxis(x, 1, -1) if options["channels_last"] else x
    filters, bias = tensor(rng, dtype, 4, 2, *numbers(rng, 1, 3, rank)), tensor(rng, dtype, 4)

    def layer(x):
        padding = any_padding(rng, x, rank, options["channels_last"])
        out = prims.conv(x, prims.constant(filters), padding=padding, **options)
        axis = -1 if options["channels_last"] else 1
        return out + prims.along(prims.constant(bias), axis, x.rank)

    check(layer, x, varying=pick(rng, [False, True]))


@seeded(20)
def test_pooling(seed):
    rng = np.random.default_rng(seed)
    rank, dtype = pick(rng, [1, 2, 2, 3]), pick(rng, FLOATS)
    options, combiner = window_options(rng, rank), pick(rng, ["add", "maximum"])

    def layer(x):
        padding = any_padding(rng, x, rank, options["channels_last"])
        return prims.pool(combiner, x, numbers(rng, 1, 3, rank), padding=padding, **options)

    x, opset = tensor(rng, dtype, 2, *numbers(rng, 6, 8, rank + 1)), pick(rng, [17, 19])
    check(layer, x, varying=pick(rng, [False, True]), opset=opset, tolerance=TOLERANCES[dtype])


@seeded(30)
def test_resizing(seed):
    rng = np.random.default_rng(seed)
    method, alignment = (
        pick(rng, ["nearest", "linear", "cubic"]),
        pick(rng, ["corners", "centres", "origins"]),
    )
    rank = 4 if method == "cubic" else pick(rng, [3, 4, 4, 5])
    axes = pick(rng, [tuple(range(2, rank))] * 2 + [tuple(range(1, rank - 1))])
    alignment = "origins" if (method, alignment) == ("nearest", "centres") else alignment
    scales = [pick(rng, [0.5, 0.75, 1.0, 1.25, 1.5, 2.0, 3.0]) for _ in axes]
    kind = pick(rng, ["scales", "scales", "multiples", "sizes"])

    def layer(x):
        ratios = (scale.as_integer_ratio() for scale in scales)
        sizes = [x.shape[axis] * a // b for axis, (a, b) in zip(axes, ratios, strict=True)]
        sizes = numbers(rng, 1, 12, len(axes)) if kind == "sizes" else sizes
        given = scales if kind == "scales" else [None] * len(axes)
        return prims.emit(prims.Resize(method, alignment, axes, tuple(sizes), tuple(given)), x)

    x = normal(
        rng, 2, *numbers(rng, 2, 7, rank - 1), dtype=pick(rng, ["float32"] * 4 + ["float64"])
    )
    check(layer, x, varying=pick(rng, [False, True, [0]]), opset=pick(rng, [17, 21]))


@seeded(20)
def test_reductions_scans_and_sorts(seed):
    rng, dtype = np.random.default_rng(seed), DTYPES[seed % len(DTYPES)]
    x = tensor(rng, dtype, *(pick(rng, [0, 1, 2, 3, 5, 5]) for _ in range(pick(rng, [1, 2, 3]))))
    if dtype in FLOATS:
        x = np.where(rng.random(x.shape) < 0.2, rng.choice([np.nan, np.inf, -np.inf], x.shape), x)
    axis, axes = rng.integers(x.ndim).item(), set(numbers(rng, 0, x.ndim - 1, 2))
    combiners = [name for name in COMBINERS if is_defined(name, dtype)]
    has_elements = x.shape[axis] > 0
    short = x.size <= 15  # Or a product would overflow, and ONNX Runtime's saturates.

    def everything(x):
        out = [
            prims.reduce(c, x, axes, keep=seed % 3 == 0)
            for c in combiners
            if short or c != "multiply"
        ]
        out += [prims.accumulate(combiner, x, axis) for combiner in combiners]
        if dtype != "bool":
            orders = [prims.argsort(x, axis, descending=flag) for flag in (False, True)]
            out += [*orders, prims.narrow(orders[1], axis, 0, dims.minimum(x.shape[axis], 2))]
        if has_elements:
            out += [prims.arg_extreme(c, x, axis) for c in ("maximum", "minimum")]
        return out

    check(everything, x.astype(dtype), varying=pick(rng, [False, True]), opset=pick(rng, [17, 18]))


@seeded(20)
def test_gathering_and_scattering(seed):
    rng, dtype = np.random.default_rng(seed), DTYPES[seed % len(DTYPES)]
    shape = numbers(rng, 1, 4, rank := pick(rng, [1, 2, 3, 4]))
    axis = rng.integers(rank).item()
    count, places = rng.integers(1, rank - axis + 1), numbers(rng, 0, 3, pick(rng, [0, 1, 2]))
    indices = [rng.integers(0, size, places) for size in shape[axis : axis + count]]
    along = rng.integers(0, shape[axis], shape)
    combiners = ["set", *(name for name in COMBINERS if is_defined(name, dtype))]

    def everything(x, along, *indices):
        out = []
        for first, where in ((axis, indices), (0, prims.indices_along(along, axis))):
            taken = prims.gather(x, *where, axis=first)
            updates = functools.reduce(prims.flip, range(taken.rank), taken)
            out += [taken, *(prims.scatter(c, x, updates, *where, axis=first) for c in combiners)]
        return out

    check(everything, tensor(rng, dtype, *shape), along, *indices, varying=pick(rng, [False, True]))


def test_slices_with_any_start_size_and_step():
    def cuts(x, bounds):
        start, size, step = prims.to_sizes(bounds)
        return prims.narrow(x, 0, start, size, step)

    program = outboard.trace(cuts, [spec("x", None), spec("bounds", 3, dtype="int64")])
    feeds = [
        (np.arange(extent, dtype="float32"), [start, size, step])
        for extent, start, size, step in itertools.product(
            [0, 1, 4], range(-6, 6), range(5), [-3, -1, 1, 2]
        )
        if size == 0 or (0 <= start < extent and 0 <= start + (size - 1) * step < extent)
    ]
    assert_export_agrees(program, *feeds)


def test_slices_relative_to_the_end():
    def cuts(x):
        n = x.shape[0]
        windows = [
            (n - 2, 2, 1),
            (1, n - 2, 1),
            (n - 1, n, -1),
            (n - 2, n - 1, -1),
            (0, n // 2, 2),
            (n - 4, 0, 1),
        ]
        return [prims.narrow(x, 0, *window) for window in windows]

    program = outboard.trace(cuts, [spec("x", None)])
    assert_export_agrees(program, *([np.arange(n, dtype="float32")] for n in (2, 3, 6)))


def test_reshaping_keeps_sizes_of_zero():
    def shapes(x):
        a, b, _ = x.shape
        targets = [
            (a * b, 2),
            (a, 2 * b),
            (2, a, b),
            (b, a, 2),
            (a, b, 1, 2),
            (2 * a * b,),
            (a, b, 2, 1),
        ]
        return [prims.reshape(x, target) for target in targets]

    program = outboard.trace(shapes, [spec("x", None, None, 2)])
    rng, sizes = np.random.default_rng(0), itertools.product([0, 1, 3], repeat=2)
    assert_export_agrees(program, *([normal(rng, a, b, 2)] for a, b in sizes))


def test_arithmetic_on_sizes():
    def formulas(pair):
        a, b = prims.to_sizes(pair)
        sizes = [a // b, a % b, a // 3, -a // -4, a * a * b - 2 * b + 1, -a - b]
        sizes += [dims.maximum(a, b), dims.minimum(a, 1), dims.choose(a >= 0, b, 7)]
        return prims.from_sizes(sizes), prims.from_sizes(a, np.dtype("int32"))

    program = outboard.trace(formulas, [spec("pair", 2, dtype="int64")])
    assert_export_agrees(
        program, *([pair] for pair in itertools.product([-7, -1, 0, 2, 5], repeat=2))
    )


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "int8"])
def test_products_broadcast_either_way(dtype):
    def products(x, y):
        return x @ y, prims.transpose(y, (0, 2, 1)) @ prims.transpose(x, (0, 2, 1)), x * x + 1

    rng = np.random.default_rng(0)
    program = outboard.trace(products, [spec(name, None, None, None, dtype=dtype) for name in "xy"])
    shapes = [(2, 1, 3), (1, 2, 3), (2, 2, 0), (0, 1, 2)]
    feeds = ([tensor(rng, dtype, a, 2, k), tensor(rng, dtype, b, k, 4)] for a, b, k in shapes)
    assert_export_agrees(program, *feeds)


@seeded(12)
def test_composites(seed):
    rng, dtype = np.random.default_rng(seed), FLOATS[seed % 3]
    x = normal(rng, *numbers(rng, 2, 4, rank := pick(rng, [2, 3, 4, 5])), dtype=dtype)
    axes = pick(rng, [range(rng.integers(rank), rank)] * 2 + [set(numbers(rng, 0, rank - 1, 2))])

    def everything(x):
        gelus = [prims.gelu(x, approximate=flag) for flag in (False, True)]
        means = [prims.mean(x, axes, keep=flag) for flag in (False, True)]
        others = [prims.softmax(x, seed % rank), prims.normalize(x, axes, 0.1)]
        tail = prims.sigmoid(x - (3 if dtype == "float16" else 30))
        return [tail, x * prims.sigmoid(x), *gelus, *means, *others]

    varying, opset = pick(rng, [False, True, [0]]), pick(rng, [17, 20])
    check(everything, x + 1, varying=varying, opset=opset, tolerance=TOLERANCES[dtype])


def test_the_mean_of_nothing_is_nan():
    check(lambda x: prims.mean(x, [1]), np.zeros((2, 0), "float32"), varying=True)


def test_regions_return_constants_captures_and_growing_values():
    def flow(x, count):
        def grow(_, longer, first, second):
            def both():
                return [prims.concat([longer, x], 0), x, x]

            swapped = [longer, second, prims.constant([1, 2], "float32")]
            return prims.cond(prims.from_sizes(longer.shape[0]) < 5, both, lambda: swapped)

        return [*prims.repeat(count, [x, x, x], grow), x, prims.constant(3)]

    program = outboard.trace(flow, [spec("x", None), spec("count", dtype="int64")])
    sizes = itertools.product([0, 3], [0, 1, 3])
    assert_export_agrees(program, *((np.arange(n, dtype="float32"), trips) for n, trips in sizes))
