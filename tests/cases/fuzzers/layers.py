"""Norms, dropout, padding, rearranged pixels and cross entropy."""

import math

import paddle.nn.functional as F

from blocks import index, ints, op, real, tied, weight
from export import LEGACY, Case
from image_blocks import (
    cross_entropy,
    data_norm,
    pad3d,
    random_image,
    random_ints,
    random_layout,
    random_size,
)


def _affine(rng, size):
    """A function that makes a scale and a bias, either of which may be absent."""
    present = [rng.random() < 0.7 for _ in range(2)]
    return lambda: [weight(size) if is_present else None for is_present in present]


def batch_norm(rng):
    layout, affine = rng.choice(["NCHW", "NHWC"]), _affine(rng, 3)
    running = rng.choice([None, True, False])

    def build(x):
        statistics = weight(3), weight(3, low=0.1)
        return F.batch_norm(x, *statistics, *affine(), False, 0.9, 0.001, layout, running)

    return Case("", "", build, random_image(rng, 3, rng.randint(0, 3), layout, high=3))


def layer_norm(rng):
    inner = random_ints(rng, rng.randint(1, 3), 1, 4)
    outer = [random_size(rng) for _ in range(rng.randint(0, 2))]
    affine = _affine(rng, math.prod(inner))
    return Case("", "", lambda x: F.layer_norm(x, inner, *affine(), 0.001), real(*outer, *inner))


def group_norm(rng):
    groups, layout = rng.randint(1, 3), rng.choice(["NCHW", "NHWC"])
    affine = _affine(rng, channels := groups * rng.randint(1, 3))

    def build(x):
        inputs = dict(zip(["X", "Scale", "Bias"], [x, *affine()], strict=True))
        out = op(
            "group_norm", inputs, "Y Mean Variance", epsilon=0.1, groups=groups, data_layout=layout
        )
        return out[0] if LEGACY else out

    return Case("", "", build, random_image(rng, channels, rng.randint(0, 3), layout))


def instance_norm(rng):
    affine = _affine(rng, 3)
    x = random_image(rng, 3, rng.randint(0, 3))
    return Case("", "", lambda x: F.instance_norm(x, None, None, *affine(), eps=0.01), x)


def accumulated_norm(rng):
    slot, is_affine = rng.choice([-1, 2, 3]), rng.random() < 0.5

    def build(x):
        statistics = weight(6, low=1, high=9), weight(6), weight(6, low=1, high=9)
        return data_norm(x, statistics, (weight(6), weight(6)) if is_affine else (None, None), slot)

    return Case("", "", build, tied(random_size(rng), 6), only="legacy")


def affine_channel(rng):
    layout = rng.choice(["NCHW", "NHWC", "AnyLayout"])

    def build(x):
        inputs = {"X": x, "Scale": weight(3), "Bias": weight(3)}
        return op("affine_channel", inputs, data_layout=layout)

    return Case("", "", build, random_image(rng, 3, rng.choice([0, 2]), low=3, high=3))


def local_response_norm(rng):
    layout = random_layout(rng, 2)
    attrs = {"n": rng.choice([1, 3, 5]), "k": 1.5, "alpha": 0.3, "beta": rng.random()}

    def build(x):
        return op("lrn", {"X": x}, "Out MidOut", data_format=layout, **attrs)[0]

    return Case("", "", build, random_image(rng, rng.randint(1, 6), 2, layout), only="legacy")


def dropout(rng):
    mode, chance = rng.choice(["upscale_in_train", "downscale_in_infer"]), rng.choice([0.3, 1.0])
    x = real(*(random_size(rng) for _ in range(rng.randint(0, 3))))
    if rng.random() < 0.5:
        return Case("", "", lambda x: F.dropout(x, chance, training=False, mode=mode), x)
    p = real(1, low=0, high=1)
    return Case("", "", lambda x, p: F.dropout(x, p, training=False, mode=mode), x, p)


def pad(rng):
    shape = [random_size(rng, 0, 4) for _ in range(rng.randint(1, 4))]
    widths, value = random_ints(rng, 2 * len(shape), 0, 2), rng.uniform(-3, 3)
    x = real(*shape, dtype=rng.choice(["float32", "float64", "int64"]))
    return Case("", "", lambda x: F.pad(x, widths, value=value), x)


def pad_volume(rng):
    layout, mode = (
        random_layout(rng, 3),
        rng.choice(["constant", "reflect", "replicate", "circular"]),
    )
    widths = [random_ints(rng, 6, rng.choice([0, -1]), 3) for _ in range(2)]
    x = random_image(rng, 2, 3, layout, 4 if mode == "reflect" else 2, 5)
    if rng.random() < 0.5:
        return Case("", "", lambda x: pad3d(x, widths[0], mode, 1.5, layout), x)
    return Case("", "", lambda x, y: pad3d(x, y, mode, 1.5, layout), x, ints(*widths))


def shuffles(rng):
    layout, factor = random_layout(rng, 2), rng.randint(1, 3)

    def build(x):
        shuffled = F.pixel_shuffle(x, factor, layout)
        outputs = [shuffled, F.channel_shuffle(x, factor, layout)]
        if LEGACY or min(shuffled.shape[1:]) > 0:  # Paddle 3 unshuffles fixed sizes only.
            outputs.append(F.pixel_unshuffle(shuffled, factor, layout))
        return outputs

    return Case("", "", build, random_image(rng, factor * factor * rng.randint(1, 2), 2, layout))


def unfold(rng):
    window, strides, dilations = (random_ints(rng, 2, 1, high) for high in (3, 3, 2))
    paddings = random_ints(rng, rng.choice([2, 4]), 0, 2)
    x = random_image(rng, 2, 2, low=5)
    return Case("", "", lambda x: F.unfold(x, window, strides, paddings, dilations), x)


def temporal_shift(rng):
    frames, layout = rng.randint(1, 4), random_layout(rng, 2)
    ratio = rng.choice([0.1, 0.125, 0.2, 0.25, 0.3, 1 / 3, 0.45])
    x = real((frames, frames * 2), random_size(rng, 1, 12), 2, random_size(rng, 1, 12))
    return Case("", "", lambda x: F.temporal_shift(x, frames, ratio, data_format=layout), x)


def loss(rng):
    shape = [random_size(rng, 1, 4) for _ in range(rng.randint(1, 3))]
    axis, soft, softmax = (
        rng.randrange(-len(shape), len(shape)),
        rng.random() < 0.4,
        rng.random() < 0.7,
    )
    shape[axis], extent = 4, rng.choice([2, 100])
    x = real(*shape, low=-extent, high=extent) if softmax else real(*shape, low=0, high=1)
    shape[axis] = 4 if soft else 1
    label = real(*shape, low=0, high=1) if soft else index(*shape, below=4)
    return Case("", "", lambda x, y: cross_entropy(x, y, soft, softmax, 2, axis), x, label)


FUZZERS = [
    *(batch_norm, layer_norm, group_norm, instance_norm, accumulated_norm, affine_channel),
    *(local_response_norm, dropout, pad, pad_volume, shuffles, unfold, temporal_shift),
    loss,
]
