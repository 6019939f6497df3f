"""Simulated quantisation."""

from blocks import among, linear_quant, op, parameter, real, whole
from operands import coin, fuzzed, shape
from quantizers import MEASURE_AGAIN, MEASURED, TRAINED, dequantize_channels, measured, trained


def channelled(rng, last_axis=1):
    """A shape, an axis of fixed size, and a scale for each position on it."""
    sizes = shape(rng, 2)
    axis = rng.randint(0, min(last_axis, len(sizes) - 1))
    sizes[axis] = rng.randint(1, 4)
    return sizes, axis, [rng.choice([0, 1, 127, rng.uniform(0.1, 3)]) for _ in range(sizes[axis])]


def values(rng, sizes):
    return real(*sizes) if coin(rng) else among([0, 0.5, -0.5, 1.5, -2.5, 127, -200], *sizes)


def precision(rng):
    return {"bits": rng.choice([4, 8, 8, 10]), "rounding": rng.randint(0, 1)}


def linear(rng):
    (sizes, axis, scales), attrs = channelled(rng), precision(rng)
    axis, scales = (axis, scales) if coin(rng) else (-1, scales[:1])
    kind = rng.choice(["quantize_linear", "dequantize_linear"])
    return fuzzed(
        lambda x: linear_quant(kind, x, scales, axis, **attrs),
        values(rng, sizes)
        if kind == "quantize_linear"
        else whole(*sizes, dtype=rng.choice(["int8", "float32"])),
        # Paddle 3.3 runs quantize_linear for PIR's dequantize_linear.
        only="legacy" if kind == "dequantize_linear" else None,
    )


def measuring(rng):
    kind, (sizes, axis, _), attrs = rng.choice(MEASURED), channelled(rng), precision(rng)
    return fuzzed(
        lambda x: measured(kind, x, axis, **attrs),
        values(rng, sizes),
        rewrite=MEASURE_AGAIN,
        only="legacy" if kind == "fake_channel_wise_quantize_abs_max" else None,
    )


def training(rng):
    kind, scale, attrs = rng.choice(TRAINED), rng.choice([0, 1.5, 127]), precision(rng)
    return fuzzed(lambda x: trained(kind, x, scale, **attrs), values(rng, shape(rng)))


def dequantize(rng):
    scale, top = rng.uniform(0, 3), rng.choice([7.0, 127.0, 16129.0])
    return fuzzed(
        lambda x: op(
            "fake_dequantize_max_abs", {"X": x, "Scale": parameter([scale])}, max_range=top
        ),
        real(*shape(rng)),
    )


def channels(rng):
    sizes, axis, scales = channelled(rng, 2)
    if axis == 0 or (axis == 1 and coin(rng)):
        return fuzzed(lambda x: dequantize_channels(x, [scales], [6], axis), real(*sizes))
    sizes = sizes[:3] if axis == 2 else sizes  # Paddle then takes the channels to be last.
    return fuzzed(lambda x: dequantize_channels(x, [scales, [1.5]], [8, 4], 1, axis), real(*sizes))


FUZZERS = [linear, measuring, training, dequantize, channels]
