"""Losses."""

import paddle
import paddle.nn.functional as F

from blocks import N, given, index, ints, op, real, weight
from export import LEGACY, Case


def chances(*shape):
    return real(*shape, low=0.05, high=0.95)


def pointwise(x, p, q, bits):
    bits = bits.astype("float32")
    logits = {"X": x, "Label": bits, "pos_weight": None}
    divergence = {"X": x, "Target": p * bits}
    options = {} if LEGACY else {"log_target": False}
    return [
        F.binary_cross_entropy(p, q, reduction="none"),
        op("sigmoid_cross_entropy_with_logits", logits, normalize=True, ignore_index=0),
        op(
            "sigmoid_cross_entropy_with_logits",
            logits | {"Label": q, "pos_weight": p * 3},
            normalize=False,
            ignore_index=-100,
        ),
        op("kldiv_loss", divergence, "Loss", reduction="batchmean", **options),
        F.kl_div(x, p, "none", **({} if LEGACY else {"log_target": True})),
        F.smooth_l1_loss(x, q, "none", delta=0.8),
        op("hinge_loss", {"Logits": x[:, :1], "Labels": bits[:, :1]}, "Loss"),
        F.log_loss(p[:, :1], q[:, :1], 0.01),
    ]


def classes(x, maps, labels, path, code):
    return [
        F.nll_loss(x, labels[:, 0], weight(5, low=0.5), ignore_index=1),
        F.nll_loss(maps, labels.unsqueeze(1), reduction="none", ignore_index=2),
        F.nll_loss(maps, labels.unsqueeze(1), reduction="sum"),
        F.hsigmoid_loss(x, labels[:, :1], 5, weight(4, 5), weight(4, 1)),
        F.hsigmoid_loss(x, labels[:, :1], 5, weight(5, 5), None, path, code),
    ]


def ctc(logits, labels, durations, lengths):
    return F.ctc_loss(logits, labels, durations, lengths, blank=3, reduction="none")


def transducer(logits, labels, durations, lengths):
    logs = F.log_softmax(logits)
    return F.rnnt_loss(logs, labels, durations, lengths, 3, 0.1, reduction="none")


def yolo(x, boxes, labels, scores):
    def loss(mask, **options):
        anchors = [10, 13, 16, 30, 33, 23]
        return paddle.vision.ops.yolo_loss(x, boxes, labels, anchors, mask, 3, 0.3, 16, **options)

    return [loss([0, 2]), loss([2, 1], gt_score=scores, use_label_smooth=False, scale_x_y=1.2)]


BOXES = [
    [[0.3, 0.4, 0.2, 0.3], [0.7, 0.8, 0.7, 0.5], [0.5, 0.5, -0.1, 0.2]],
    [[0.1, 0.9, 0.3, 0.6], [0.55, 0.2, 0.6, 0.4], [0.8, 0.45, 0.25, 0.2]],
]
CASES = [
    Case(
        "losses.pointwise",
        "bce_loss kldiv_loss huber_loss hinge_loss log_loss",
        pointwise,
        real(N, 4),
        chances(N, 4),
        chances(N, 4),
        index(N, 4, below=2),
    ),
    Case(
        "losses.classes",
        "nll_loss hsigmoid_loss/hierarchical_sigmoid",
        classes,
        real(3, 5),
        real(3, 5, 1, 2),
        ints([[0, 2], [1, 4], [4, 3]], [[3, 3], [2, 0], [0, 1]], "int64"),
        ints([[0, 2, -1], [0, 1, 3], [4, -1, -1]], [[1, 2, 3], [0, -1, -1], [2, 4, -1]], "int64"),
        index(3, 3, below=2),
    ),
    Case(
        "losses.ctc",
        "warpctc",
        ctc,
        real((5, 6), 3, 4),
        ints([[0, 0, 1], [2, 1, 0], [1, 1, 1]], [[2, 1, 2], [1, 0, 0], [0, 2, 2]]),
        ints([5, 3, 4], [6, 4, 5], "int64"),
        ints([3, 2, 3], [3, 0, 3], "int64"),
    ),
    Case(
        "losses.transducer",
        "warprnnt",
        transducer,
        real(2, (3, 4), 3, 4),
        index(2, 2, below=3, dtype="int32"),
        ints([3, 2], [1, 4]),
        ints([2, 1], [2, 0]),
    ),
    Case(
        "losses.yolo",
        "yolo_loss/yolov3_loss",
        yolo,
        real(2, 16, 3, 3, low=-1, high=1),
        given(BOXES, BOXES[::-1]),
        index(2, 3, below=3, dtype="int32"),
        chances(2, 3),
    ),
]
