"""Making, coding and suppressing boxes."""

import numpy as np
from paddle.vision import ops as V

from blocks import among, boxes, drawn, ints, op, positive, real, whole
from export import Case


def size(rng, most):
    return rng.choice([(rng.randint(1, most), rng.randint(1, most)), rng.randint(1, most)])


def coin(rng):
    return rng.random() < 0.5


def some_boxes(rng, *shape):
    """Crowded boxes, or ones on a coarse grid, which touch, repeat, collapse and turn over."""
    return rng.choice(
        [boxes(*shape), boxes(*shape, extent=20), whole(*shape, 4, low=0, high=5, dtype="float32")]
    )


def nms(rng):
    threshold = rng.choice([0.0, 0.2, 0.5, 1.0])
    return Case("", "", lambda b: V.nms(b, threshold), some_boxes(rng, size(rng, 80)))


def greedy_attributes(rng):
    return {
        "score_threshold": rng.choice([-1.0, 0.25, 0.5, 0.98, 2.0]),
        "nms_top_k": rng.choice([-1, -1, 0, 3, 10]),
        "keep_top_k": rng.choice([-1, -1, 1, 4, 20]),
        "nms_threshold": rng.choice([0.0, 0.3, 0.5, 0.9]),
        "normalized": coin(rng),
        "nms_eta": rng.choice([1.0, 0.9, 0.6]),
        "background_label": rng.randint(-1, 2),
    }


def some_scores(rng, *shape):
    return rng.choice([real(*shape, low=0, high=1), among([0.25, 0.5, 0.75, 1], *shape)])


def multiclass_nms(rng):
    batch, classes, count = size(rng, 3), size(rng, 4), size(rng, 30)
    attrs, version = greedy_attributes(rng), rng.choice(["", "2", "3", "3"])
    outputs = {"": "Out", "2": "Out Index:int32", "3": "Out Index:int32 NmsRoisNum:int32"}[version]
    absent = {"RoisNum": None} if version == "3" else {}
    return Case(
        "",
        "",
        lambda b, s: op(
            f"multiclass_nms{version}", {"BBoxes": b, "Scores": s, **absent}, outputs, **attrs
        ),
        some_boxes(rng, batch, count),
        some_scores(rng, batch, classes, count),
        only="legacy" if version != "3" else None,
    )


def multiclass_nms_of_regions(rng):
    counts = [[rng.randint(0, 8) for _ in range(rng.randint(0, 2))] + [3] for _ in range(2)]
    total, classes, attrs = tuple(map(sum, counts)), rng.randint(1, 4), greedy_attributes(rng)
    return Case(
        "",
        "",
        lambda b, s, n: op(
            "multiclass_nms3",
            {"BBoxes": b, "Scores": s, "RoisNum": n},
            "Out Index:int32 NmsRoisNum:int32",
            **attrs,
        ),
        some_boxes(rng, total, classes),
        some_scores(rng, total, classes),
        ints(*counts),
    )


def matrix_nms(rng):
    batch, classes, count = size(rng, 3), size(rng, 4), size(rng, 30)
    thresholds = rng.choice([0.0, 0.5, 2.0]), rng.choice([0.0, 0.3])
    limits = rng.choice([-1, 1, 8]), rng.choice([-1, 0, 5, 40])
    others = coin(rng), rng.uniform(0.5, 3), rng.randint(-1, 2), coin(rng)
    return Case(
        "",
        "",
        lambda b, s: V.matrix_nms(b, s, *thresholds, *limits, *others, return_index=True),
        some_boxes(rng, batch, count),
        real(batch, classes, count, low=0, high=1),  # Paddle orders equal scores at random.
    )


def generate_proposals(rng):
    batch, height, width, anchors = size(rng, 3), size(rng, 4), size(rng, 4), rng.randint(1, 3)
    threshold, old, pixel = rng.choice([0.0, 0.3, 0.7]), rng.random() < 0.3, coin(rng)
    # Without suppression, Paddle leaves the best few unsorted.
    limits = rng.choice([-1, 0, 5, 20]) if threshold else 0, rng.choice([0, 3, 50])
    attrs = *limits, threshold, rng.choice([0.0, 6.0, 14.0, 99.0]), rng.choice([1.0, 0.8])

    def build(s, d, image, a, v):
        if not old:
            return V.generate_proposals(s, d, image, a, v, *attrs, pixel, return_rois_num=True)
        names = "pre_nms_topN", "post_nms_topN", "nms_thresh", "min_size", "eta"
        return op(
            "generate_proposals",
            {"Scores": s, "BboxDeltas": d, "ImInfo": image, "Anchors": a, "Variances": v},
            "RpnRois RpnRoiProbs RpnRoisNum:int32",
            **dict(zip(names, attrs, strict=True)),
        )

    def images(sizes):
        return np.random.uniform([15, 15, 0.5], [35, 35, 2], [*sizes, 3])[:, : 2 + old]

    return Case(
        "",
        "",
        build,
        real(batch, anchors, height, width),
        real(batch, 4 * anchors, height, width, high=rng.choice([1, 6]), low=-1),
        drawn([batch], "float32", images),
        boxes(height, width, anchors, extent=32),
        positive(height, width, anchors, 4),
        only="legacy" if old else None,
    )


def yolo_box(rng):
    batch, count, classes, aware = size(rng, 3), rng.randint(1, 3), rng.randint(1, 4), coin(rng)
    anchors = [rng.randint(4, 40) for _ in range(2 * count)]
    attrs = anchors, classes, rng.random(), rng.choice([8, 32]), coin(rng)
    named = {"scale_x_y": rng.uniform(1, 2), "iou_aware": aware, "iou_aware_factor": rng.random()}
    dtype = rng.choice(["float32", "float64"])
    return Case(
        "",
        "",
        lambda x, image: V.yolo_box(x, image, *attrs, **named),
        real(batch, count * (5 + classes + aware), size(rng, 4), size(rng, 4), dtype=dtype),
        whole(batch, 2, low=16, high=99, dtype="int32"),
    )


def prior_box(rng):
    small = [rng.uniform(2, 9) for _ in range(rng.randint(1, 3))]
    large = rng.choice([None, [side * 1.7 for side in small]])
    ratios = rng.choices([1.0, 2.0, 0.5, 3.0], k=rng.randint(1, 4))
    steps = [rng.choice([0.0, 3.0, 4.5]) for _ in range(2)]
    attrs = [0.1, 0.2, 0.3, 0.4], coin(rng), coin(rng), steps, rng.random(), coin(rng)
    return Case(
        "",
        "",
        lambda x, image: V.prior_box(x, image, small, large, ratios, *attrs),
        real(1, 2, size(rng, 5), size(rng, 5)),
        real(1, 1, size(rng, 30), size(rng, 30)),
    )


def box_coder(rng):
    priors, others, axis, decodes = size(rng, 5), size(rng, 5), rng.randint(0, 1), coin(rng)
    attrs = f"{'de' if decodes else 'en'}code_center_size", coin(rng), axis
    shape = (others, priors) if axis == 0 else (priors, others)
    build = rng.choice(
        [
            lambda p, t, v: V.box_coder(p, v, t, *attrs),
            lambda p, t: V.box_coder(p, [0.1, 0.2, 0.3, 0.4], t, *attrs),
        ]
    )
    target = real(*shape, 4) if decodes else boxes(others, extent=9)
    return Case("", "", build, boxes(priors, extent=9), target, positive(priors, 4))


FUZZERS = [
    nms,
    multiclass_nms,
    multiclass_nms_of_regions,
    matrix_nms,
    generate_proposals,
    yolo_box,
    prior_box,
    box_coder,
]
