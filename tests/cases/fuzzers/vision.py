"""Regions, pyramids, polygons and the rarer layers of vision models, with random attributes."""

import paddle.nn.functional as F
from paddle.vision import ops as V

from blocks import among, ints, multiclass_nms, op, positive, real
from definitions.vision import sized_boxes, stars
from operands import coin, fuzzed, size


def picture(rng, channels, batch=None, least=1):
    sides = [(rng.randint(least, 12), rng.randint(least, 12)) for _ in range(2)]
    return real(batch or size(rng), channels, *sides)


def pair(rng, low, high):
    return [rng.randint(low, high), rng.randint(low, high)]


def region_pooling(rng):
    (rows, columns), scale = pair(rng, 1, 4), rng.choice([1, 0.5, 0.3])
    bins = {"pooled_height": rows, "pooled_width": columns}

    def build(x, rois, n):
        inputs = {"X": x, "ROIs": rois, "RoisNum": n}
        return [
            op("psroi_pool", inputs, **bins, output_channels=2, spatial_scale=scale),
            V.roi_pool(x, rois, n, (rows, columns), scale),
        ]

    rois = among([-3, 0, 0.5, 1.5, 2.4, 5, 7, 11, 20], 9, 4)
    return fuzzed(build, picture(rng, 2 * rows * columns, 2), rois, ints([4, 5], [8, 1]))


def pyramid(rng):
    low = rng.randint(1, 4)
    levels = low, low + rng.randint(1, 4), rng.randint(2, 5), rng.choice([56, 112, 224]), coin(rng)
    return fuzzed(
        lambda rois, n: V.distribute_fpn_proposals(rois, *levels, n),
        sized_boxes(20),
        ints([20], [7, 13]),
    )


def polygons(rng):
    limits = {"top": rng.choice([-1, 6]), "keep": rng.choice([-1, 2, 9]), "iou": rng.random() * 0.6}
    return fuzzed(
        lambda b, s: multiclass_nms(b, s, **limits),
        stars(rng.choice([4, 8, 12, 16]), 2, 15),
        real(2, 2, 15, low=0, high=1),
    )


def fold(rng):
    sizes, window = pair(rng, 5, 9), pair(rng, 1, 3)
    steps = pair(rng, 1, 3), pair(rng, 0, 2), pair(rng, 1, 2)
    rows, columns = (
        (n + 2 * p - d * (k - 1) - 1) // s + 1
        for n, k, s, p, d in zip(sizes, window, *steps, strict=True)
    )
    x = real(2, 2 * window[0] * window[1], rows * columns)
    return fuzzed(lambda x: F.fold(x, sizes, window, *steps), x)


def lp_pool(rng):
    options = (
        rng.choice([1, 2, 2.5, 3]),
        pair(rng, 2, 3),
        pair(rng, 1, 3),
        pair(rng, 0, 1),
        coin(rng),
    )
    return fuzzed(lambda x: F.lp_pool2d(x, *options), positive(2, 2, (7, 5), (4, 8)), only="pir")


def fractional_pool(rng):
    options = pair(rng, 1, 4), rng.choice([None, 1, 2, [3, 2]]), rng.uniform(0.01, 0.99), True
    x = picture(rng, 2, least=6)
    return fuzzed(lambda x: F.fractional_max_pool2d(x, *options), x, only="pir")


def resizing(rng):
    target = {"size": pair(rng, 1, 15)} if coin(rng) else {"scale_factor": rng.uniform(0.4, 2.5)}
    return target | {"align_corners": coin(rng), "data_format": rng.choice(["NCHW", "NHWC"])}


def antialias(rng):
    options = resizing(rng) | {"mode": rng.choice(["bilinear", "bicubic"]), "antialias": True}
    return fuzzed(lambda x: F.interpolate(x, **options), picture(rng, 5, least=3), only="pir")


def resized_bytes(rng):
    options = resizing(rng) | {"mode": "bilinear", "align_mode": rng.randint(0, 1)}
    x = among([255] * 6 + [0, 93], 1, 7, (9, 4), (5, 11), dtype="uint8")
    return fuzzed(lambda x: F.interpolate(x, **options), x)


FUZZERS = [
    region_pooling,
    pyramid,
    polygons,
    fold,
    lp_pool,
    fractional_pool,
    antialias,
    resized_bytes,
]
