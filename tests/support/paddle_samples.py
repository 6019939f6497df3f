"""Seeded programs that cover each primitive's parameters, and the traps in Paddle's kernels.

A sample is a program and several feeds. Two of them have one shape, since Paddle caches by shape.
"""

import functools
import random

import numpy as np

import outboard
from graphs import conv, normal, spec
from outboard import ops, prims
from outboard.ir import dims
from outboard.prims.elementwise import FUNCTIONS
from outboard.store.portable.vocabulary import UNARY_FUNCTIONS

DTYPES = ("bool", "int8", "uint8", "int16", "int32", "int64", "float16", "float32", "float64")
EDGES = (0, -0.0, 0.5, 1.5, 2.5, -2.5, 1e-20, 1, -1, 3, 100, -100, np.nan, np.inf, -np.inf)
# A size that varies, as it is in each feed.
N, M, MAYBE_NONE = (3, 3, 5), (6, 6, 4), (2, 2, 0, 1)
SAMPLES = {}


def _array(rng, shape, dtype, values):
    if values is not None:
        return rng.choice(np.array(values), shape).astype(dtype)
    if np.dtype(dtype).kind == "f":
        return normal(rng, *shape, dtype=dtype)
    return (
        rng.integers(0, 2, shape) > 0
        if dtype == "bool"
        else rng.integers(-120, 120, shape).astype(dtype)
    )


def traced(function, *shapes, dtype="float32", values=None):
    """Inputs agree on a size where they have the same tuple."""
    specs = [
        spec(f"x{i}", *(f"n{n}" if isinstance(n, tuple) else n for n in shape), dtype=dtype)
        for i, shape in enumerate(shapes)
    ]
    rng, feeds = np.random.default_rng(0), []
    count = max((len(n) for shape in shapes for n in shape if isinstance(n, tuple)), default=2)
    for k in range(count):
        sizes = ([n[k % len(n)] if isinstance(n, tuple) else n for n in s] for s in shapes)
        feeds.append(
            {x.name: _array(rng, s, dtype, values) for x, s in zip(specs, sizes, strict=True)}
        )
    return outboard.trace(function, specs), feeds


def sample(*variants):
    """Registers a function, once for each variant. A number stands for a seeded generator."""

    def register(make):
        for variant in variants or [None]:
            name = make.__name__ if variant is None else f"{make.__name__}_{variant}"
            given = random.Random(name) if isinstance(variant, int) else variant
            SAMPLES[name] = make if variant is None else functools.partial(make, given)
        return make

    return register


def _kind(dtype):
    return np.dtype(dtype).kind.replace("u", "i")


@sample(*DTYPES)
def functions(dtype):
    def every(x, y):
        results = []
        for name, function in FUNCTIONS.items():
            if _kind(dtype) in function.kinds:
                is_unary = name in UNARY_FUNCTIONS
                divides = _kind(dtype) == "i" and name in ("divide", "floor_divide", "modulo")
                divisor = prims.select(prims.equal(y, 0), 7, y) if divides else y
                results.append(prims.apply(name, x) if is_unary else prims.apply(name, x, divisor))
        return [*results, prims.sigmoid(x), prims.softmax(x, 0)] if _kind(dtype) == "f" else results

    return traced(every, [N, 60], [60], dtype=dtype, values=EDGES if _kind(dtype) == "f" else None)


@sample(*DTYPES)
def casts(dtype):
    values = (*EDGES, 300, -300, 1e10, 2049, 2051, 0.3) if _kind(dtype) == "f" else None

    def every(x):
        cast = {to: ops.cast(x, to) for to in DTYPES}
        return [*(cast | {"int16": ops.cast(cast["int16"], "int32")}).values()]

    with np.errstate(over="ignore"):
        return traced(every, [99], dtype=dtype, values=values)


def _combiners(dtype):
    return ["maximum", "minimum"] + ([] if dtype == "bool" else ["add", "multiply"])


@sample(*DTYPES)
def combinations(dtype):
    def every(x):
        results, rows = [], prims.apply("floor_divide", prims.iota(x.shape[0]), 2)
        for combiner in _combiners(dtype):
            results += [prims.reduce(combiner, x, axes) for axes in ([0], [1], [0, 1])]
            results += [prims.accumulate(combiner, x, axis) for axis in (0, 1)]
        for combiner in ("set", *_combiners(dtype)):
            results.append(prims.scatter(combiner, x, prims.flip(x, 1), rows))
            results.append(prims.scatter(combiner, x, x, prims.constant([4, 0, 4, 1, 4]), axis=1))
        if dtype != "bool":
            results += [prims.argsort(x, 0), prims.argsort(x, descending=True)]
            results += [prims.arg_extreme(combiner, x, 1) for combiner in ("maximum", "minimum")]
            results.append(prims.move_axis(x, 0, 1) @ x)
        return results

    values = (-2, -1, 0, 0.5, 1, 3, 3, 2, np.nan) if _kind(dtype) == "f" else None
    return traced(every, [(4, 4, 0, 1), 5], dtype=dtype, values=values)


def _moved(rng, x):
    axis = rng.randrange(x.rank)
    size = x.shape[axis]
    match rng.choice(["slice", "flip", "pad", "transpose", "concat", "merge", "repeat", "sum"]):
        case "slice":
            step, skipped = rng.choice([1, 1, 2, 3, -1, -2]), rng.randrange(3)
            count = dims.ceildiv(dims.maximum(size - skipped, 0), abs(step))
            return prims.narrow(x, axis, skipped if step > 0 else size - 1 - skipped, count, step)
        case "flip":
            return prims.flip(x, axis)
        case "pad":
            pair = rng.choice([0, 1, size % 2]), rng.choice([0, 2, size // 3])
            return prims.pad(x, [pair if a == axis else (0, 0) for a in range(x.rank)], 1)
        case "transpose":
            return prims.transpose(x, rng.sample(range(x.rank), x.rank))
        case "concat":
            return prims.concat([x, prims.flip(x, 0)], axis)
        case "merge":
            return prims.unsqueeze(prims.reshape(x, (dims.product(x.shape[:2]), *x.shape[2:])), -1)
        case "repeat":
            return prims.broadcast_to(x, (2 if n == 1 else n for n in x.shape))
    return prims.reduce("maximum", x, rng.sample(range(x.rank), (x.rank + 1) // 2), keep=True)


@sample(*range(12))
def movement(rng):
    rank = rng.choice([2, 3, 4, 7, 9])
    sizes = [rng.choice([1, 2, 2]) for _ in range(rank - 2)]
    shape = rng.sample([*sizes, rng.choice([N, MAYBE_NONE, 4]), rng.choice([M, 3])], rank)

    def chains(x):
        return [functools.reduce(lambda y, _: _moved(rng, y), range(3), x) for _ in range(4)]

    return traced(chains, shape, dtype=rng.choice(["float32", "float32", *DTYPES]))


@sample(*range(8))
def indexing(rng):
    shape = [rng.choice([2, 3, N]) for _ in range(rng.randint(1, 4))]
    axis, dtype = rng.randrange(len(shape)), rng.choice(["float32", "float64", "int64", "bool"])
    count, rank = rng.randint(1, len(shape) - axis), rng.randrange(3)

    def read_and_write(x, other):
        places = (other.size, 3)[:rank]
        numbers = prims.reshape(prims.iota(dims.product(places)), places)
        sizes = enumerate(x.shape[axis : axis + count], 1)
        indices = [prims.apply("modulo", numbers * k + 1, size) for k, size in sizes]
        updates = prims.gather(prims.flip(x, -1), *indices, axis=axis)
        combiners = ("set", *_combiners(dtype))
        return [updates, *(prims.scatter(c, x, updates, *indices, axis=axis) for c in combiners)]

    return traced(read_and_write, shape, [MAYBE_NONE], dtype=dtype)


def _windows(rng, channels):
    """An input's shape, and a function from the input to what all windows take."""
    rank, last = rng.choice([1, 2, 2, 3]), rng.random() < 0.4
    sizes = [rng.choice([9, (10, 10, 9)]) for _ in range(rank)]

    def sliding(x):
        widths = rng.choice([[0], [1], [0, 1, 2], [0, 3, -1], [1, x.shape[2] % 3 - 1]])
        return {
            "strides": tuple(rng.choice([1, 1, 2, 3]) for _ in range(rank)),
            "padding": tuple((rng.choice(widths), rng.choice(widths)) for _ in range(rank)),
            "dilations": tuple(rng.choice([1, 1, 2]) for _ in range(rank)),
            "channels_last": last,
        }

    return [N, *sizes, channels] if last else [N, channels, *sizes], sliding


@sample(*range(16))
def convolution(rng):
    groups, inputs, outputs = rng.choice([(1, 3, 4), (2, 2, 3), (8, 1, 1), (1, 16, 16)])
    shape, sliding = _windows(rng, groups * inputs)
    filters = [groups * outputs, inputs, *(rng.randint(1, 3) for _ in shape[2:])]
    dtype = rng.choice(["float32", "float32", "float64"])
    fixed = normal(np.random.default_rng(0), *filters, dtype=dtype)

    def layers(x, computed):
        results = []
        for weight in (prims.weight("w", fixed), prims.weight("w", fixed), computed):
            options = sliding(x) | {"spacing": [rng.choice([1, 1, 2, 3]) for _ in shape[2:]]}
            if rng.random() < 0.5:
                options["strides"] = (1,) * len(shape[2:])
            y = prims.conv(x, weight, groups=groups, **options)
            results.append(prims.apply("abs", y + prims.reduce("add", y, [0], keep=True)))
        return results

    return traced(layers, shape, filters, dtype=dtype)


@sample(*range(10))
def pooling(rng):
    shape, sliding = _windows(rng, rng.choice([3, 8]))

    def layers(x):
        windows = (tuple(rng.randint(1, 3) for _ in shape[2:]) for _ in range(4))
        kinds = zip(windows, ["add", "maximum"] * 2, strict=True)
        return [prims.emit(prims.Pool(**sliding(x), combiner=c, window=w), x) for w, c in kinds]

    return traced(layers, shape, dtype=rng.choice(["float32", "float32", "float64"]))


@sample("float32", "float64")
def fusible_neighbours(dtype):
    def layers(x, y):
        weight = prims.weight("w", normal(np.random.default_rng(1), 4, 4, dtype=dtype))
        bias = prims.weight("b", np.arange(4, dtype=dtype))
        turned = prims.transpose(prims.reshape(x, (2, 2, 4)), (1, 0, 2))
        doubled = x * 2
        return [
            *(prims.apply("tanh", x * y), prims.sigmoid(x - y), prims.gelu(x + y)),
            *(prims.gelu(x @ weight + bias, approximate=True), x @ y + bias, turned @ y),
            *(prims.reshape(turned, (16,)), prims.apply("sin", doubled) + doubled),
        ]

    return traced(layers, [4, 4], [4, 4], dtype=dtype)


@sample()
def many_axes():
    def arithmetic(x, y):
        z = prims.gelu(x * y) - prims.sigmoid(y)
        sums = [prims.reduce("add", z, axes) for axes in ([0, 3, 8], [1], range(9))]
        others = [z @ prims.move_axis(z, -1, -2), prims.accumulate("add", z, 7), prims.argsort(z)]
        return [prims.select(x < y, z, x), *sums, *others]

    return traced(arithmetic, [2, 1, N, 2, 1, 2, 2, 1, 3], [1, 2, N, 2, 2, 1, 1, 2, 3])


@sample()
def repeated_outputs():
    def same(x, y):
        total = prims.reduce("add", x, [0])
        return [x, x, x + y, y + x, total, total, prims.reshape(total, [1]), y, y]

    return traced(same, [N], [])


@sample()
def unused_inputs():
    return traced(lambda x, y, z: y * 2, [2], [2], [N])


@sample()
def constants():
    arrays = [np.nan, -np.inf, -0.0, 2**53 + 1, -(2**63), [], [[2**62 + 1]], [True, False], 1e300]
    arrays += [np.ones((0, 2), "float32"), np.full([1] * 8 + [3], 2, "float32")]
    weights = [("s", np.float32(2)), ("h", np.ones(3, "float16")), ("none", np.ones((0, 2)))]
    return traced(
        lambda: [*map(prims.constant, arrays), *(prims.weight(n, np.array(w)) for n, w in weights)]
    )


@sample()
def sizes():
    def formulas(x, y):
        (n,), (m,) = x.shape, y.shape
        listed = [
            n * m - 2 * n + 1,
            (n - 3) // 2,
            7 // (n - 1),
            -n % (m + 1),
            dims.choose(n >= m, n, 9),
        ]
        return [
            prims.from_sizes(listed),
            ops.shape(x),
            x + y,
            prims.from_sizes(dims.broadcast(n, m)),
        ]

    return traced(formulas, [(4, 1, 1, 3, 0)], [(1, 4, 0, 3, 1)])


@sample()
def branches():
    def nested(x):
        def inner():
            return prims.cond(prims.from_sizes(x.size) > 3, lambda: [x, x], lambda: [x * 2, -x])

        is_positive = prims.reduce("add", x, [0]) > 0
        a, b = prims.cond(
            is_positive, inner, lambda: [prims.concat([x, x], 0), prims.constant([1], x.dtype)]
        )
        by_weight = prims.weight("w", np.ones((), "float32")) > 0
        return [a, a + 1, b, x, *prims.cond(by_weight, lambda: [x + 1], lambda: [x - 1])]

    return traced(nested, [(3, 3, 5, 5, 5, 2, 0)])


@sample("float32", "int8")
def loops(dtype):
    def nested(x):
        def trip(index, a, b, grown):
            (inner,) = prims.repeat(index, [a], lambda _, y: [y + x])
            return [b, inner, prims.concat([grown, a], 0)]

        def shrink(_, y):
            return [prims.narrow(y, 0, 0, y.size // 2)]

        start = prims.weight("w", np.ones(2, dtype))
        (steps,) = prims.while_loop(
            prims.constant(True), [start], lambda y: [prims.reduce("add", y, [0]) < 9, y * 2]
        )
        return [*prims.repeat(x.size, [x, x, start], trip), *prims.repeat(2, [x], shrink), steps]

    return traced(nested, [(3, 3, 0, 4)], dtype=dtype)


@sample()
def found_by_data():
    def chosen(x):
        rows = prims.gather(x, prims.true_positions(prims.reduce("add", x, [1, 2, 3]) > 0))
        filters = prims.constant(np.ones((2, 1, 2, 2), "float32"))
        pooled = prims.pool(
            "add", conv(rows, filters), [2, 2], strides=[1, 1], padding=[(0, 0)] * 2
        )
        return [prims.softmax(pooled, 1), prims.reduce("maximum", rows, [0])]

    return traced(chosen, [(4, 4, 1, 1, 1, 1, 0), 1, 3, 3])


@sample()
def draws():
    def seeded(x):
        shapes = ([], [x.shape[0], 200])
        uniforms = [ops.uniform(s, d, -0.3, 2.1, -7) for s in shapes for d in DTYPES[-3:]]
        return [*uniforms, *(ops.gaussian(s, 0.3, 2.1, 7, d) for s in shapes for d in DTYPES[-3:])]

    return traced(seeded, [MAYBE_NONE])


@sample()
def quotients():
    def divided(x):
        y = prims.flip(x, 1)
        pairs = [(x, y), (prims.cast(x, np.dtype("f")), prims.cast(y, np.dtype("f")))]
        return [a / b for a, b in pairs] + [ops.sum(x * 0 + 1) / 7]

    return traced(divided, [MAYBE_NONE, 3000], dtype="float64")


def noisy_branch():
    """x times random numbers that a branch draws, and the gradient of that."""

    def noisy(x):
        return prims.cond(ops.sum(x) > 0, lambda: [x * ops.uniform(ops.shape(x))], lambda: [x])

    program = outboard.trace(noisy, [spec("x", None)])
    return outboard.grad(program, keep_outputs=True)


def tolerance_of(name):
    if name.startswith(("draws", "quotients", "casts", "constants", "movement")):
        return 0
    # An export rounds a whole sigmoid or running sum to float16; the interpreter rounds each step.
    return 2 * float(np.finfo("float16").eps) if name.endswith("float16") else 1e-5
