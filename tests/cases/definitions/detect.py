"""Detection."""

import paddle.nn.functional as F
from paddle.vision import ops as V

from blocks import (
    D,
    L,
    N,
    among,
    boxes,
    given,
    image,
    ints,
    multiclass_nms,
    op,
    positive,
    real,
    weight,
    whole,
)
from export import Case

BOXES, SCORES = boxes(1, (12, 9)), real(1, 3, (12, 9), low=0, high=1)
ROIS, ROI_COUNTS = boxes((3, 4), extent=12), ints([1, 2], [2, 1, 1])
GREEDY = {
    "score_threshold": 0.3,
    "nms_top_k": 5,
    "keep_top_k": 6,
    "nms_threshold": 0.4,
    "normalized": True,
    "nms_eta": 1.0,
    "background_label": 0,
}
CASES = [
    Case(
        "detect.multiclass_nms3",
        "multiclass_nms3",
        lambda b, s: multiclass_nms(b, s),
        BOXES,
        SCORES,
    ),
    Case(
        "detect.multiclass_nms3_limits",
        "multiclass_nms3",
        lambda b, s: multiclass_nms(b, s, top=5, keep=4, normalized=False, background=0)[:2],
        boxes(1, (12, 9), extent=20),
        SCORES,
    ),
    Case(
        "detect.multiclass_nms",
        "multiclass_nms",
        lambda b, s: op(
            "multiclass_nms",
            {"BBoxes": b, "Scores": s},
            background_label=-1,
            score_threshold=0.3,
            nms_top_k=10,
            keep_top_k=8,
            nms_threshold=0.4,
            nms_eta=1.0,
            normalized=True,
        ),
        BOXES,
        SCORES,
        only="legacy",
    ),
    Case(
        "detect.matrix_nms",
        "matrix_nms",
        lambda b, s: V.matrix_nms(
            b, s, 0.2, 0.25, 8, 30, True, background_label=-1, return_index=True
        ),
        BOXES,
        SCORES,
    ),
    Case("detect.nms", "nms", lambda b: V.nms(b, 0.3), boxes((12, 9))),
    Case(
        "detect.yolo_box",
        "yolo_box",
        lambda x, size: V.yolo_box(x, size, [10, 13, 16, 30], 2, 0.4, 8),
        real(N, 14, (3, 4), (3, 4)),
        whole(N, 2, low=24, high=64, dtype="int32"),
    ),
    Case(
        "detect.yolo_box_unclipped",
        "yolo_box",
        lambda x, size: V.yolo_box(x, size, [10, 13, 16, 30], 2, 0.1, 16, False, scale_x_y=1.2),
        real(N, 14, 3, 3),
        whole(N, 2, low=24, high=64, dtype="int32"),
    ),
    Case(
        "detect.prior_box",
        "prior_box",
        lambda x, img: V.prior_box(x, img, [4.0], [8.0], [2.0], flip=True, clip=True),
        real(1, 1, N, D),
        real(1, 1, (12, 18), (16, 20)),
    ),
    Case(
        "detect.box_decode",
        "box_coder",
        lambda prior, t: V.box_coder(prior, [0.1, 0.1, 0.2, 0.2], t, "decode_center_size"),
        boxes(L),
        real(N, L, 4),
    ),
    Case(
        "detect.box_encode",
        "box_coder",
        lambda prior, var, t: V.box_coder(prior, var, t, "encode_center_size", False),
        boxes(L, extent=20),
        positive(L, 4),
        boxes(N, extent=20),
    ),
    Case(
        "detect.roi_align",
        "roi_align",
        lambda x, rois, n: V.roi_align(x, rois, n, (2, 3), 0.5, 2),
        image(2),
        ROIS,
        ROI_COUNTS,
    ),
    Case(
        "detect.roi_align_adaptive",
        "roi_align",
        lambda x, rois, n: V.roi_align(x, rois, n, 2, 0.75, -1, False),
        image(2),
        ROIS,
        ROI_COUNTS,
    ),
    Case(
        "detect.generate_proposals",
        "generate_proposals_v2/generate_proposals",
        lambda s, d, size, anchors, var: V.generate_proposals(
            s, d, size, anchors, var, 14, 10, 0.4, 1.0, return_rois_num=True
        ),
        real(1, 2, N, 3, low=0, high=1),
        real(1, 8, N, 3, low=-0.5, high=0.5),
        given([[30, 28]], [[26, 32]]),
        boxes(N, 3, 2, extent=32),
        real(N, 3, 2, 4, low=0.5, high=1),
    ),
    Case(
        "detect.deformable_conv",
        "deformable_conv",
        lambda x, offset, mask: V.deform_conv2d(
            x, offset, weight(3, 2, 3, 3), padding=1, mask=mask
        ),
        real(N, 2, L, D),
        real(N, 18, L, D),
        positive(N, 9, L, D),
    ),
    Case(
        "detect.deformable_conv_v1",
        "deformable_conv_v1/deformable_conv",
        lambda x, offset: V.deform_conv2d(x, offset, weight(3, 2, 3, 3), padding=1),
        real(N, 2, L, D),
        real(N, 18, L, D),
    ),
    *[
        Case(
            f"detect.grid_sample_{mode}_{padding}",
            "grid_sampler/grid_sample",
            lambda x, grid, mode=mode, padding=padding: [
                F.grid_sample(x, grid, mode, padding, corners) for corners in (True, False)
            ],
            image(2),
            real(N, L, 3, 2, low=-1.4, high=1.4),
        )
        for mode, padding in [
            ("bilinear", "zeros"),
            ("bilinear", "reflection"),
            ("nearest", "border"),
        ]
    ],
    Case(
        "detect.multiclass_nms3_adaptive",
        "multiclass_nms3",
        lambda b, s: multiclass_nms(b, s, keep=9, iou=0.9, eta=0.7)[:2],
        boxes(N, 20),
        among([0.25, 0.5, 0.75, 1], N, 3, 20),
        note="Several images, equal scores and a falling threshold.",
    ),
    Case(
        "detect.multiclass_nms3_regions",
        "multiclass_nms3",
        lambda b, s, n: op(
            "multiclass_nms3",
            {"BBoxes": b, "Scores": s, "RoisNum": n},
            "Out Index:int32 NmsRoisNum:int32",
            **GREEDY,
        ),
        boxes((12, 9), 3),
        real((12, 9), 3, low=0, high=1),
        ints([7, 5], [3, 0, 6]),
    ),
    Case(
        "detect.multiclass_nms_none",
        "multiclass_nms multiclass_nms2",
        lambda b, s: [
            op("multiclass_nms", {"BBoxes": b, "Scores": s}, **GREEDY),
            op("multiclass_nms2", {"BBoxes": b, "Scores": s}, "Out Index:int32", **GREEDY),
        ],
        boxes(1, 2),
        given([[[0.1, 0.2]] * 2], [[[0.5, 0.9]] * 2]),
        only="legacy",
        note="With nothing found, the first gives [[-1]] and the second no rows.",
    ),
    Case(
        "detect.generate_proposals_v1",
        "generate_proposals",
        lambda s, d, info, anchors, var: op(
            "generate_proposals",
            {"Scores": s, "BboxDeltas": d, "ImInfo": info, "Anchors": anchors, "Variances": var},
            "RpnRois RpnRoiProbs RpnRoisNum:int32",
            pre_nms_topN=14,
            post_nms_topN=5,
            nms_thresh=0.7,
            min_size=8.0,
            eta=0.9,
        ),
        real(N, 2, 3, 3),
        real(N, 8, 3, 3, low=-0.5, high=0.5),
        given([[30, 28, 9], [30, 28, 1]], [[26, 32, 1.5], [2, 2, 1], [26, 32, 0.5]]),
        boxes(3, 3, 2, extent=32),
        real(3, 3, 2, 4, low=0.5, high=1),
        only="legacy",
        note="One image of each batch has no proposal.",
    ),
    Case(
        "detect.yolo_box_iou_aware",
        "yolo_box",
        lambda x, size: V.yolo_box(x, size, [10, 13, 16, 30], 2, 0.4, 8, iou_aware=True),
        real(N, 16, 2, D),
        whole(N, 2, low=24, high=64, dtype="int32"),
    ),
]
