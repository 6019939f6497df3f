"""Corners of the image operators: windows, interpolation, norms, padding and sampling."""

import paddle
import paddle.nn.functional as F
import paddle.vision.ops as V

from blocks import H, L, N, W, among, given, image, ints, op, positive, real, tied, weight, whole
from export import LEGACY, Case
from image_blocks import cross_entropy, data_norm, indexed_pool, interp, pad3d, pool


def empty_windows(x):
    attrs = {"strides": [2, 2], "paddings": [1, 1, 0, 2], "ceil_mode": True}
    return [
        pool(x, [2, 3], **attrs),
        pool(x, [2, 3], exclusive=False, **attrs),
        # The lowest float would make the tolerance huge.
        F.tanh(pool(x, [2, 3], pooling_type="max", **attrs)),
    ]


def accumulated(x):
    statistics = weight(6, low=1, high=9), weight(6), weight(6, low=1, high=9)
    return data_norm(x, statistics, slot=2), data_norm(x, statistics, (weight(6), weight(6)), 3)


def norms(x):
    statistics = weight(4), weight(4, low=0.1), weight(4), weight(4)
    return [
        # Paddle 2.6 cannot run a saved model that uses the statistics of the batch.
        F.batch_norm(x, *statistics, data_format="NHWC", use_global_stats=LEGACY),
        paddle.nn.GroupNorm(2, 4, data_format="NHWC")(x),
        F.instance_norm(x),
        op(
            "affine_channel",
            {"X": x, "Scale": weight(4), "Bias": weight(4)},
            data_layout="AnyLayout",
        ),
    ]


QUARTERS = [quarter / 4 for quarter in range(-6, 7)]
CASES = [
    Case(
        "images.flat_boxes",
        "roi_align",
        lambda x, boxes, counts: V.roi_align(x, boxes, counts, 2),
        real(1, 2, 6, 6),
        given([[1, 1, 1, 4], [0, 0, 4, 5]], [[2, 2, 5, 2], [1, 0, 3, 3]]),
        given([2], [2], "int32"),
        note="A box of no width or height has no samples.",
    ),
    Case(
        "images.short_input",
        "pool2d conv2d",
        lambda x, y: [
            F.avg_pool2d(x, [3, 2]),
            F.avg_pool2d(x, [3, 2], exclusive=False),
            F.max_pool2d(x, [3, 2], return_mask=True),
            F.conv2d(y, weight(2, 2, 3, 3), stride=2),
        ],
        real(N, 2, (2, 7), W),
        real(N, 2, 2, 5),
        note="A window that overhangs by less than the stride still gives an output.",
    ),
    Case("images.empty_windows", "pool2d", empty_windows, real(N, 2, (5, 6), (4, 7))),
    Case(
        "images.global_pooling",
        "pool2d max_pool2d_with_index",
        lambda x: [
            pool(x, [2, 2], global_pooling=True, data_format="NHWC"),
            pool(x, [2, 2], global_pooling=True, pooling_type="max", paddings=[1, 1]),
            pool(x, [1, 3], adaptive=True, data_format="NHWC"),
            indexed_pool(x, [2, 2], [1, 1], [1, 1], whole=True),
            F.adaptive_max_pool2d(x, [3, 4], return_mask=True),
        ],
        whole(N, 4, H, W, low=-20, high=20, dtype="float32"),
    ),
    Case(
        "images.computed_window",
        "pool2d",
        lambda x, k: [
            pool(x, k, pooling_type=kind, strides=[2, 1], paddings=[1, 0])
            for kind in ("avg", "max")
        ],
        image(2),
        ints([2, 3], [4, 2], "int64"),
    ),
    Case(
        "images.computed_output_size",
        "conv2d_transpose",
        lambda x, size: F.conv2d_transpose(x, weight(2, 3, 3, 3), stride=2, output_size=size),
        real(N, 2, (3, 4), 3),
        ints([8, 7], [9, 8]),
    ),
    Case(
        "images.scale_precision",
        "nearest_interp_v2/nearest_interp",
        lambda x, scale: [
            interp("nearest", x, scale=[0.7, 2.3]),
            interp("nearest", x, scale=[1.2, 1.15]),
            interp("nearest", x, tensors={"Scale": scale}),
        ],
        real(1, 1, (90, 10), (10, 20)),
        given([0.7, 2.3], [2.3, 1.05]),
        note="Paddle 3.3 applies the factors in float64, and 2.6 in float32.",
    ),
    Case(
        "images.lone_sample",
        "linear_interp_v2/linear_interp",
        lambda x, y: [
            interp("linear", x, [1]),
            interp("linear", x, scale=[0.25]),
            interp("bilinear", y, [1, 3]),
            interp("bicubic", y, [1, 3]),
        ],
        real(N, 2, (5, 9)),
        image(2),
    ),
    Case(
        "images.size_precedence",
        "bilinear_interp_v2/bilinear_interp",
        lambda x, size: [
            interp("bilinear", x, [3, 3], [1.1, 1.1], layout="NHWC"),
            interp("bilinear", x, [3, 3], [4.0, 4.0], tensors={"OutSize": size}),
            interp("bilinear", x, (), [4.0, 4.0], tensors={"SizeTensor": [size[1:], size[:1]]}),
        ],
        real(1, (7, 12), (8, 5), 4),
        ints([4, 11], [9, 3]),
        note="A factor of 1.1 leaves the first input's size alone, so it is copied.",
    ),
    Case(
        "images.scale_v1",
        "bilinear_interp bicubic_interp",
        lambda x: [interp(mode, x, scale=[1.5], v1=True) for mode in ("bilinear", "bicubic")],
        image(2),
        only="legacy",
    ),
    Case("images.norms", "group_norm instance_norm", norms, real(N, 3, L, 4)),
    Case("images.data_norm", "data_norm", accumulated, tied(L, 6), only="legacy"),
    Case(
        "images.local_response_norm",
        "lrn",
        lambda x: [
            op("lrn", {"X": x}, "Out MidOut", n=3, alpha=0.3, data_format=layout)[0]
            for layout in ("NCHW", "NHWC")
        ],
        image(4),
        only="legacy",
    ),
    Case(
        "images.computed_padding",
        "pad3d",
        lambda x, widths: [
            pad3d(x, widths, mode, 1.5, "NDHWC")
            for mode in ("constant", "reflect", "replicate", "circular")
        ],
        real(1, 3, L, 4, 2),
        ints([1, -1, 0, 2, 2, 0], [-2, 3, 1, 1, 0, -1]),
    ),
    Case(
        "images.rearranged",
        "pixel_shuffle pixel_unshuffle channel_shuffle temporal_shift unfold",
        lambda x: [
            F.pixel_shuffle(x, 2, "NHWC"),
            F.pixel_unshuffle(x, 2),
            F.pixel_unshuffle(x, 2, "NHWC"),
            F.channel_shuffle(x, 2),
            F.channel_shuffle(x, 4, "NHWC"),
            F.temporal_shift(x, 2, 0.3, data_format="NHWC"),
            F.unfold(x, 2, [1, 2], [0, 1, 2, 0], [2, 1]),
        ],
        real((2, 4), 6, 4, 8),
    ),
    Case(
        "images.cross_entropy",
        "softmax_with_cross_entropy/cross_entropy_with_softmax",
        lambda x, p: [cross_entropy(x, p, True, axis=1), cross_entropy(p, p, True, False)[1]],
        real(N, 4, L, low=-100, high=100),
        positive(N, 4, L),
    ),
    Case(
        "images.nearest_ties",
        "grid_sampler/grid_sample",
        lambda x, grid, volume, grid3: [
            F.grid_sample(x, grid, "nearest", align_corners=False),
            F.grid_sample(volume, grid3, "nearest", align_corners=False),
            F.grid_sample(volume, grid3, padding_mode="reflection"),
        ],
        real(N, 2, 4, 8),
        among(QUARTERS, N, L, 4, 2),
        real(N, 2, 2, 4, 1),
        among(QUARTERS[1:-1], N, L, 3, 3, 3),
    ),
    Case(
        "images.affine_grid",
        "affine_grid",
        lambda plane, space, shape: [
            F.affine_grid(plane, shape),
            F.affine_grid(space, [2, 1, 2, 1, 3], False),
        ],
        real(2, 2, 3),
        real(2, 3, 4),
        ints([2, 1, 3, 4], [2, 1, 5, 2]),
    ),
    Case(
        "images.stray_boxes",
        "roi_align",
        lambda x, boxes, n: [
            V.roi_align(x, boxes, n, 2, 1.0, 2),
            V.roi_align(x, boxes, n, 2, 1.0, -1, False),
        ],
        image(2),
        real((4, 5), 4, low=-4, high=14),
        ints([0, 4], [2, 0, 3]),
        note="Boxes that are inside out or leave the image, and images with no box.",
    ),
]
