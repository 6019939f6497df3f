"""Sampling at computed positions."""

import paddle.nn.functional as F
import paddle.vision.ops as V

from blocks import N, among, ints, positive, real, weight
from export import Case
from image_blocks import random_float_type, random_ints, random_size


def grid_sample(rng):
    count, dtype = rng.choice([2, 2, 3]), random_float_type(rng)
    mode, padding = (
        rng.choice(["bilinear", "nearest"]),
        rng.choice(["zeros", "border", "reflection"]),
    )
    x = real(N, 2, *(random_size(rng, 1, 6) for _ in range(count)), dtype=dtype)
    shape = [N, *(random_size(rng) for _ in range(count)), count]
    ties = among([quarter / 4 for quarter in range(-12, 13)], *shape, dtype=dtype)
    grid, corners = rng.choice([ties, real(*shape, dtype=dtype)]), rng.random() < 0.5
    return Case("", "", lambda x, grid: F.grid_sample(x, grid, mode, padding, corners), x, grid)


def affine_grid(rng):
    count, corners = rng.choice([2, 3]), rng.random() < 0.5
    shapes = [[2, 1, *random_ints(rng, count, 1, 5)] for _ in range(2)]
    theta = real(2, count, count + 1, dtype=random_float_type(rng))
    if rng.random() < 0.5:
        return Case("", "", lambda x: F.affine_grid(x, shapes[0], corners), theta)
    return Case("", "", lambda x, y: F.affine_grid(x, y, corners), theta, ints(*shapes))


def deformable_conv(rng):
    parts, groups = random_ints(rng, 2, 1, 3)
    window, strides, dilations = (random_ints(rng, 2, 1, high) for high in (3, 2, 2))
    padding, sizes = random_ints(rng, 2, 0, 2), [random_ints(rng, 2, 5, 8) for _ in range(2)]
    axes = zip(sizes, window, strides, padding, dilations, strict=True)
    out = [tuple((n + 2 * p - (k - 1) * d - 1) // s + 1 for n in ns) for ns, k, s, p, d in axes]
    taps, is_masked = parts * window[0] * window[1], rng.random() < 0.5

    def build(x, offset, mask):
        filters, attrs = (
            weight(2 * groups, parts, *window),
            (strides, padding, dilations, parts, groups),
        )
        return V.deform_conv2d(x, offset, filters, None, *attrs, mask if is_masked else None), -mask

    x = real(N, parts * groups, *map(tuple, sizes))
    return Case("", "", build, x, real(N, 2 * taps, *out), positive(N, taps, *out))


def roi_align(rng):
    counts, dtype = [random_ints(rng, batch, 0, 3) for batch in N], random_float_type(rng)
    attrs = (
        tuple(random_ints(rng, 2, 1, 3)),
        rng.choice([0.25, 0.7, 1.0]),
        rng.choice([-1, 0, 1, 2, 3]),
    )
    x, aligned = real(N, 2, random_size(rng), random_size(rng), dtype=dtype), rng.random() < 0.5
    boxes = real(tuple(map(sum, counts)), 4, low=-4, high=14, dtype=dtype)
    return Case(
        "", "", lambda x, y, n: V.roi_align(x, y, n, *attrs, aligned), x, boxes, ints(*counts)
    )


FUZZERS = [grid_sample, affine_grid, deformable_conv, roi_align]
