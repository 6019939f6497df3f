"""Feature pyramids, regions, polygons, and the rarer layers of vision models."""

import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle.vision import ops as V

from blocks import (
    D,
    H,
    L,
    N,
    W,
    among,
    boxes,
    drawn,
    given,
    image,
    ints,
    multiclass_nms,
    op,
    positive,
    real,
    weight,
)
from export import LEGACY, Case


def sized_boxes(count):
    """Of every level's size. Some are flat or inside out, and some lie on a level's border."""

    def draw(sizes):
        corner = np.random.randint(0, 50, [*sizes, 2])
        sides = np.random.choice([-3, 0, 20, 111, 112, 150, 224, 448, 900], [*sizes, 1])
        return np.concatenate([corner, corner + sides], -1)

    return drawn([count], "float32", draw)


def stars(corners, *shape):
    """Polygons that run either way round, and most of which are concave."""

    def draw(sizes):
        steps = np.arange(corners) + np.random.uniform(0, 0.8, [*sizes, corners])
        turns = np.exp(2j * np.pi * steps / corners * np.random.choice([-1, 1], [*sizes, 1]))
        centres = np.random.uniform(0, 6, [*sizes, 2]) @ [[1], [1j]]
        return (centres + turns * np.random.uniform(1.5, 6, turns.shape)).view(np.float64)

    return drawn(shape, "float32", draw)


def odd_boxes(*shape):
    """Among a few whole numbers, so that many touch, are flat or are inside out."""
    return among([0, 1, 2, 2.5, 4], *shape, 4)


def collect(rois, scores, counts, limit):
    inputs = {"MultiLevelRois": rois, "MultiLevelScores": scores, "MultiLevelRoIsNum": counts}
    return op("collect_fpn_proposals", inputs, "FpnRois RoisNum:int32", post_nms_topN=limit)


def clipped(rois, count, facts):
    """The operator needs a LoD, which only another operator can give."""
    (level, _), _, _ = V.distribute_fpn_proposals(rois, 4, 5, 4, 224, rois_num=count)
    return op("box_clip", {"Input": level, "ImInfo": facts}, "Output")


def match(entries, kind):
    slots = "ColToRowMatchIndices:int32 ColToRowMatchDist"
    return op("bipartite_match", {"DistMat": entries}, slots, match_type=kind, dist_threshold=0.6)


def unpooled(x, volume):
    return [
        F.max_unpool2d(*F.max_pool2d(x, 2, return_mask=True), 2),
        F.max_unpool2d(*F.max_pool2d(x, 3, 2, 1, return_mask=True), 3, 2, 1, output_size=[6, 8]),
        F.max_unpool3d(*F.max_pool3d(volume, 2, return_mask=True), 2),
    ]


def windows(x):
    options = {"kernels": [2, 3], "strides": [2, 1], "paddings": [1, 0, 0, 2], "out_stride": [1, 1]}
    return op("im2sequence", {"X": x, "Y": None}, **options)


def spectral(w, dim, trips):
    u, v = weight(w.shape[dim]), weight(int(np.prod(w.shape)) // w.shape[dim])
    return op("spectral_norm", {"Weight": w, "U": u, "V": v}, dim=dim, power_iters=trips, eps=1e-6)


def psroi_pool(x, rois, counts):
    """Paddle 2.6's function leaves the counts out of the file."""
    options = {"pooled_height": 3, "pooled_width": 2, "output_channels": 2, "spatial_scale": 0.6}
    return op("psroi_pool", {"X": x, "ROIs": rois, "RoisNum": counts}, **options)


class Translated(Case):
    """Operators that reach PIR only when Paddle 3 converts a legacy model."""

    def save(self, folder):
        with tempfile.TemporaryDirectory() as old, paddle.pir_utils.OldIrGuard():
            with mock.patch("export.LEGACY", True), mock.patch("blocks.LEGACY", True):
                feeds = super().save(Path(old))
            desc = paddle.static.Program.parse_from_string(
                Path(old, "inference.pdmodel").read_bytes()
            ).desc
        folder.mkdir(parents=True)
        program = paddle.pir.translate_to_pir(desc)
        paddle.base.core.serialize_pir_program(program, str(folder / "inference.json"))
        return feeds


def resized_bytes(x, line, volume):
    return [
        F.interpolate(x, [13, 5], mode="bilinear"),
        F.interpolate(x, [10, 11], mode="bilinear", align_corners=True),
        F.interpolate(x, scale_factor=1.7, mode="bilinear", align_mode=1, data_format="NHWC"),
        F.interpolate(line, [23], mode="linear", data_format="NCW"),
        F.interpolate(volume, [5, 7, 3], mode="trilinear", data_format="NCDHW"),
    ]


def flat_bytes(*shape):
    """Between equal neighbours, the order of the roundings decides the result."""
    return among([255] * 8 + [7, 100], *shape, dtype="uint8")


ROIS = given(
    [[0, 0, 15, 11], [3.2, 1, 9, 5.5], [-6, -4, 3, 30]],
    [[1, 2.5, 8, 13], [40, 40, 50, 50], [7, 7, 2, 2], [5, 1, 5, 9]],
)
CASES = [
    Case(
        "vision.fpn_levels",
        "distribute_fpn_proposals",
        lambda rois, n: [
            V.distribute_fpn_proposals(rois, 2, 5, 4, 224, rois_num=n),
            V.distribute_fpn_proposals(rois, 3, 4, 4, 112, True, n),
        ],
        sized_boxes((30, 24)),
        ints([18, 12], [10, 1, 13]),
    ),
    Case(
        "vision.fpn_collect",
        "collect_fpn_proposals",
        lambda a, b, s, t, m, n: collect([a, b], [s, t], [m, n], 9),
        boxes((8, 3)),
        boxes((6, 4)),
        real((8, 3), 1),
        real((6, 4), 1),
        ints([4, 4], [1, 1, 1]),
        ints([2, 4], [1, 2, 1]),
    ),
    Case(
        "vision.nms_polygons",
        "multiclass_nms3",
        lambda quads, octagons, s: [
            multiclass_nms(quads, s, top=12, keep=14, iou=0.2, normalized=False),
            multiclass_nms(octagons, s, iou=0.3),
        ],
        stars(4, N, (20, 15)),
        stars(8, N, (20, 15)),
        real(N, 2, (20, 15), low=0, high=1),
    ),
    Case(
        "vision.nms_crowded",
        "multiclass_nms3",
        lambda b, odd, s: [
            multiclass_nms(b, s, 0.1, keep=4, iou=0.05)[:2],
            multiclass_nms(odd, s, 0.1, top=30, keep=25, normalized=False)[:2],
        ],
        boxes(N, 60),
        odd_boxes(N, 60),
        among(np.arange(12) / 12, N, 2, 60),
        note="The best few candidates leave too few survivors. Many scores are equal.",
    ),
    Case(
        "vision.varying_filters",
        "conv2d conv2d_transpose",
        lambda x, point, wide, deep: [
            F.conv2d(x, point),
            F.conv2d(x, wide, stride=2, padding=[1, 2], dilation=[2, 1], groups=2),
            F.conv2d_transpose(x, deep, stride=2, padding=1),
        ],
        image(4),
        real((3, 5), 4, 1, 1),
        real(6 if LEGACY else (2, 6), 2, 3, 2),
        real(4, (3, 1), 3, 3),
    ),
    Case(
        "vision.crop",
        "crop_tensor/crop expand_v2/expand",
        lambda x, n, i: [
            paddle.crop(x, [1, 2, -1, 3], [1, 0, 2, 1]),
            paddle.crop(x, n, n - 1),
            paddle.expand(x[0, 0, 0, :2], [paddle.slice(n, [0], [i], [i + 1]), 2]),
        ],
        image(3),
        ints([1, 2, 3, 4], [2, 1, 4, 3]),
        ints([2], [3]),
        note="The file does not say that the slice in the list of sizes has one element.",
    ),
    Case(
        "vision.region_pooling",
        "roi_pool psroi_pool",
        lambda x, rois, n: [V.roi_pool(x, rois, n, (2, 3), 0.5), psroi_pool(x, rois, n)],
        image(12),
        ROIS,
        ints([1, 2], [2, 1, 1]),
    ),
    Case(
        "vision.anchors",
        "anchor_generator box_clip",
        lambda x, rois, n, facts: [
            op(
                "anchor_generator",
                {"Input": x},
                "Anchors Variances",
                anchor_sizes=[32.0, 50.0],
                aspect_ratios=[0.5, 1.0, 2.0],
                variances=[0.1, 0.1, 0.2, 0.3],
                stride=[16.0, 12.0],
                offset=0.4,
            ),
            clipped(rois - 4, n, facts),
        ],
        real(1, 1, N, D),
        boxes(L, extent=30),
        ints([5], [4]),
        given([[20, 31, 2]], [[15, 12, 0.8]]),
    ),
    Case(
        "vision.bipartite_match",
        "bipartite_match",
        lambda x, tied: [match(x, "per_prediction"), match(tied, "bipartite")],
        real((3, 8), (9, 6), low=-0.3, high=1),
        among([0, 0.5, 0.75], L, 6),
    ),
    Case("vision.unpool", "unpool unpool3d", unpooled, real(2, 2, 6, 8), real(2, 2, 4, 2, 6)),
    Case(
        "vision.fold",
        "fold im2sequence shuffle_channel",
        lambda columns, x: [
            F.fold(columns, [5, 6], [2, 3], [1, 2], [1, 1], [2, 1]),
            windows(x),
            op("shuffle_channel", {"X": x}, group=2),
        ],
        real(2, 12, 15),
        image(4),
    ),
    Case(
        "vision.rare_pooling",
        "lp_pool2d fractional_max_pool2d fractional_max_pool3d",
        lambda x, above, volume: [
            F.lp_pool2d(x, 2.0, 3, 2, 1, ceil_mode=True),
            F.lp_pool2d(above, 1.5, [2, 3], data_format="NHWC"),
            F.fractional_max_pool2d(x, [3, 4], random_u=0.7, return_mask=True),
            F.fractional_max_pool2d(x, [4, 2], 3, 0.2, True),
            F.fractional_max_pool3d(volume, [2, 3, 2], random_u=0.4, return_mask=True),
        ],
        image(2),
        positive(N, H, W, 2),
        real(1, 2, L, H, 5),
        only="pir",
    ),
    Case(
        "vision.antialias",
        "interp_antialias",
        lambda x: [
            F.interpolate(x, [3, 11], mode="bilinear", antialias=True),
            F.interpolate(x, [1, 4], mode="bilinear", align_corners=True, antialias=True),
            F.interpolate(x, scale_factor=0.6, mode="bicubic", antialias=True),
        ],
        image(2),
        only="pir",
    ),
    Case(
        "vision.layers",
        "spectral_norm bilinear_tensor_product/bilinear",
        lambda w, x, y: [
            spectral(w, 1, 2),
            spectral(w, 0, 0),
            F.bilinear(x, y, weight(3, 4, 5), weight(1, 3)),
        ],
        real(3, 4, 2),
        real(N, 4),
        real(N, 5),
    ),
    Case(
        "vision.older_crop",
        "crop",
        lambda x, like: op("crop", {"X": x, "Y": like}, offsets=[0, 1, 2, 0]),
        image(6),
        real(N, 3, 2, D),
        only="legacy",
    ),
    Translated(
        "vision.translated_lrn",
        "lrn",
        lambda x: op("lrn", {"X": x}, "Out MidOut", n=3, k=1.5, alpha=0.3, beta=0.6)[0],
        image(6),
        only="pir",
    ),
    Case(
        "vision.resized_bytes",
        "bilinear_interp_v2/bilinear_interp",
        resized_bytes,
        flat_bytes(N, 3, H, W),
        flat_bytes(1, 2, H),
        flat_bytes(1, 2, 3, L, D),
    ),
]
