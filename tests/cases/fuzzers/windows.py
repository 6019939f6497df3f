"""Convolutions, pooling and interpolation."""

import paddle.nn.functional as F

from blocks import given, ints, weight
from export import Case
from image_blocks import (
    indexed_pool,
    interp,
    pool,
    random_float_type,
    random_image,
    random_ints,
    random_layout,
)


def _convolution_parts(rng):
    count, groups, dtype = rng.choice([2, 2, 3]), rng.randint(1, 3), random_float_type(rng)
    padding = random_ints(rng, count * rng.randint(1, 2), 0, 2)
    attrs = {
        "stride": random_ints(rng, count, 1, 3),
        "padding": rng.choice([padding, padding, "SAME", "VALID"]),
        "dilation": random_ints(rng, count, 1, 2),
        "groups": groups,
        "data_format": random_layout(rng, count),
    }
    return count, groups, dtype, attrs


def convolution(rng):
    count, groups, dtype, attrs = _convolution_parts(rng)
    inputs, outputs = random_ints(rng, 2, 1, 2)
    filters = [outputs * groups, inputs, *random_ints(rng, count, 1, 3)]
    function = getattr(F, f"conv{count}d")
    x = random_image(rng, inputs * groups, count, attrs["data_format"], 5, dtype=dtype)
    return Case("", "", lambda x: function(x, weight(*filters, dtype=dtype), **attrs), x)


def transposed_convolution(rng):
    count, groups, dtype, attrs = _convolution_parts(rng)
    inputs, outputs = random_ints(rng, 2, 1, 2)
    window, extra = random_ints(rng, count, 1, 4), [rng.randrange(s) for s in attrs["stride"]]
    # Smaller inputs could leave an empty result, which Outboard refuses.
    function, low, high = getattr(F, f"conv{count}d_transpose"), 5, 7
    if rng.random() < 0.3:
        low = high = 4
        axes = zip(window, attrs["stride"], attrs["dilation"], extra, strict=True)
        attrs |= {"padding": 1, "output_size": [3 * s + (k - 1) * d - 1 + e for k, s, d, e in axes]}
    else:
        attrs["output_padding"] = rng.choice([0, extra])
    filters = [inputs * groups, outputs, *window]
    x = random_image(rng, inputs * groups, count, attrs["data_format"], low, high, dtype)
    return Case("", "", lambda x: function(x, weight(*filters, dtype=dtype), **attrs), x)


def pooling(rng):
    count = rng.choice([2, 2, 3])
    kernel, layout = random_ints(rng, count, 1, 4), random_layout(rng, count)
    attrs = {
        "strides": random_ints(rng, count, 1, 3),
        "paddings": random_ints(rng, count * rng.randint(1, 2), 0, 2),
        "ceil_mode": rng.random() < 0.5,
        "exclusive": rng.random() < 0.5,
        "data_format": layout,
        "global_pooling": rng.random() < 0.1,
        "adaptive": rng.random() < 0.2,
        "padding_algorithm": rng.choice(["EXPLICIT", "EXPLICIT", "SAME", "VALID"]),
    }
    kinds = ["avg"] if attrs["adaptive"] else ["avg", "max"]

    def build(x):
        outputs = [pool(x, kernel, pooling_type=kind, **attrs) for kind in kinds]
        # An empty window's maximum would make the tolerance huge.
        return [outputs, F.tanh(outputs[-1])]

    return Case("", "", build, random_image(rng, 2, count, layout, 3, dtype=random_float_type(rng)))


def indexed_pooling(rng):
    count = rng.choice([2, 2, 3])
    attrs = [random_ints(rng, count, low, high) for low, high in ((1, 4), (1, 3), (0, 2))]
    attrs += [rng.random() < chance for chance in (0.1, 0.3, 0.5)]
    x = random_image(rng, 2, count, low=4, dtype=random_float_type(rng))
    return Case("", "", lambda x: indexed_pool(x.floor(), *attrs), x)


def interpolation(rng):
    modes = [("nearest", 2), ("nearest", 3), ("linear", 1), ("bilinear", 2), ("trilinear", 3)]
    mode, count = rng.choice([*modes, ("bicubic", 2), ("nearest", 2), ("bilinear", 2)])
    v1 = rng.random() < 0.2 and (mode, count) != ("nearest", 3)
    layout = rng.choice(["NCHW", "NHWC"])
    options = {"corners": rng.random() < 0.3, "align": rng.randint(0, 1), "layout": layout}
    factors = [0.5, 0.6, 0.7, 1.0, 1.05, 1.1, 1.3, 1.5, 2.0, 2.3, 3.0, 4.0, 1 / 3, 5 / 3]
    scales = [[rng.choice(factors) for _ in range(1 if v1 else count)] for _ in range(2)]
    sizes = [random_ints(rng, count, 1, 14) for _ in range(2)]
    source = rng.choice(["fixed", "scale", "scale", "scale", "OutSize", "SizeTensor", "Scale"])
    x = random_image(rng, 2, count, layout, 2, 20 if count < 3 else 10, random_float_type(rng))
    options |= {"v1": v1}
    only = "legacy" if v1 else None
    if source in ("fixed", "scale"):
        scale = scales[0] if source == "scale" else ()
        return Case("", "", lambda x: interp(mode, x, sizes[0], scale, **options), x, only=only)
    # With OutSize, a small scale factor makes Paddle read beyond the input.
    scale = rng.choice([(), (), [8.0] * count if source == "OutSize" else scales[0]])

    def build(x, y):
        tensor = [y[i : i + 1] for i in range(count)] if source == "SizeTensor" else y
        return interp(mode, x, (), scale, tensors={source: tensor}, **options)

    return Case("", "", build, x, given(*scales) if source == "Scale" else ints(*sizes), only=only)


FUZZERS = [convolution, transposed_convolution, pooling, indexed_pooling, interpolation]
