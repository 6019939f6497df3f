"""Random products that run as integers: quantised ones, and float ones for `precision="fast"`."""

import numpy as np

from graphs import conv, spec
from outboard import prims, trace
from outboard.lowering.numeric import round_half_away

# Each spells levels in its own way, and gives those of the highest and the lowest input.
SPELLINGS = {
    "rounded": lambda x: prims.clip(prims.apply("rint", x), -128, 127),
    "rectified": lambda x: prims.clip(prims.apply("rint", prims.maximum(x, 0) * 2), -128, 127),
    "truncated": lambda x: prims.clip(prims.apply("trunc", x), -7, 7),
    "away": lambda x: ties_away(x, 31.75),
    "away rectified": lambda x: ties_away(prims.maximum(x, 0), 127),
    "away, clipped early": lambda x: ties_away(x, 127, 100),
    "unsigned": lambda x: from_bytes(prims.clip(x + 3, 0, 255), "uint8", 3),
    "signed": lambda x: from_bytes(prims.clip(x, -128, 127), "int8", -128),
}


def ties_away(x, scale, limit=None):
    """As the `fake_quantize_*` family rounds."""
    limit = limit or scale
    return prims.clip(round_half_away(prims.clip(x, -limit, limit) * (127 / scale)), -127, 127)


def from_bytes(x, dtype, zero):
    levels = prims.cast(prims.cast(x, np.dtype(dtype)), np.dtype("int32"))
    return prims.cast(levels - zero, np.dtype("float32"))


def random_product(choose, channels, columns):
    """The shapes of an input and of weights, and their product. Channels are the second axis."""
    window = choose.choice([(), (), (1, 1), (3, 3), (2, 3), (5,)])
    if not window:
        return [37, channels], (columns, channels), lambda x, w: x @ prims.transpose(w, (1, 0))
    strides = [2 if window == (3, 3) else choose.choice([1, 2]) for _ in window]
    padding = [(choose.choice([0, size // 2]), choose.choice([0, 1])) for size in window]
    options = {
        "strides": strides,
        "padding": padding,
        "dilations": [choose.choice([1, 2])] * len(window),
    }
    shape = [2, channels, *(choose.randint(9, 14) for _ in window)]
    return shape, (columns, channels, *window), lambda x, w: prims.conv(x, w, **options)


def _traced(functions, arrays):
    inputs = [spec(f"x{k}", None, x.shape[1], *[None] * (x.ndim - 2)) for k, x in enumerate(arrays)]
    program = trace(lambda *xs: [f(x) for f, x in zip(functions, xs, strict=True)], inputs)
    return program, {port.name: x for port, x in zip(inputs, arrays, strict=True)}


def quantized_layers(choose, rng):
    """One for each spelling, with the largest levels. float32 holds every sum exactly."""

    def layer(spelling):
        shape, filters, product = random_product(
            choose, choose.choice([16, 18, 27]), choose.choice([16, 23, 70])
        )
        levels = rng.integers(-128, 128, filters).astype("f")
        levels[:4] = np.reshape([127, -128, 0, 1], [4] + [1] * (len(filters) - 1))
        x = rng.choice([-1e9, 1e9, 0.5, 1.5, -2.5, 77.2], shape).astype("f")
        x[0], x[-1, ..., :3] = 1e9, -1e9
        return lambda x: product(spelling(x) * 0.5, prims.constant(levels * 4)), x

    return _traced(*zip(*map(layer, SPELLINGS.values()), strict=True))


def quantized_stems(choose, rng):
    """A network's first layers: large windows over a few channels, which come in planes."""

    def layer(spelling, channels, size):
        levels = rng.integers(-128, 128, (choose.choice([16, 40]), channels, size, size))
        x = rng.choice([-1e9, 1e9, 0.5, -2.5, 77.2], (2, channels, 13, 21)).astype("f")
        stride, filters = choose.choice([1, 2]), levels.astype("f")
        return lambda x: conv(SPELLINGS[spelling](x), prims.constant(filters), stride, 3), x

    layers = layer("rounded", 3, 7), layer("unsigned", 1, 8), layer("signed", 9, 3)
    return _traced(*zip(*layers, strict=True))


def rounded_at_every_step(choose, rng):
    """As ONNX Runtime's quantiser and Paddle's write them. With few bits, no step is inexact."""

    def pair(x, step):
        limits = np.iinfo(choose.choice(["int8", "uint8"]))
        zero = choose.choice([limits.min, choose.randint(limits.min, limits.max)])
        levels = prims.clip(prims.apply("rint", x / step) + zero, limits.min, limits.max)
        return from_bytes(levels, limits.dtype, zero) * step

    def held_as_floats(x, step):
        return ties_away(x, 127 * step) * step

    def chain(x, pair=pair):
        x = pair(x, 1 / 16)
        gate = pair(prims.clip(x / 4 + 0.5, 0, 1), 1 / 256)
        x = pair(prims.transpose(x * gate, range(x.rank)[::-1]), 3 / 64)
        return pair(prims.transpose(x * -1.5 + 2, range(x.rank)[::-1]), 5 / 64)

    def layers(x):
        shapes = (channels, 32, 1, 1), (channels, 1, 3, 3)
        dense, taps = (rng.integers(-128, 128, shape).astype("f") for shape in shapes)
        x = chain(conv(pair(prims.maximum(x, 0), 1 / 4), prims.constant(dense / 2**12)))
        return chain(conv(x, prims.constant(taps / 256), 1, 1, groups=channels))

    channels = choose.choice([35, 48])
    ramp, image = np.arange(-600, 600).reshape(-1, 75) / 32, 20 * rng.standard_normal((2, 32, 5, 9))
    return _traced(
        [chain, lambda x: chain(x, held_as_floats), layers],
        [x.astype("f") for x in (ramp, ramp, image)],
    )


def float_layers(choose, rng, count=4):
    """Their channels differ in scale, in the inputs and against that in the weights."""

    def layer():
        shape, filters, product = random_product(
            choose, choose.choice([48, 51, 130]), choose.choice([48, 70])
        )
        scales = np.exp(rng.uniform(-9, 9, shape[1])).reshape(-1, *[1] * (len(shape) - 2))
        weights = (rng.standard_normal(filters) / scales).astype("f")
        x = (rng.standard_normal(shape) * scales).astype("f")
        return lambda x: product(x, prims.constant(weights)), x

    return _traced(*zip(*(layer() for _ in range(count)), strict=True))
