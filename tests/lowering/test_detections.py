"""Non-maximum suppression against a plain search; its refusals; and empty inputs."""

import numpy as np
import pytest

import outboard
from outboard import OutboardError, TensorSpec, ops
from outboard.ir.tensor import unwrap, wrap
from outboard.lowering.polygons import polygon_overlap
from recordings import ENGINES


def traced(function, boxes, scores):
    specs = [TensorSpec("boxes", "float32", boxes), TensorSpec("scores", "float32", scores)]
    limits = {"score_threshold": 0.5, "nms_top_k": 10, "keep_top_k": 5}
    return outboard.trace(lambda boxes, scores: function(boxes, scores, **limits), specs)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("function", [ops.multiclass_nms3, ops.matrix_nms])
def test_no_boxes_give_no_rows(engine, function):
    run = ENGINES[engine](traced(function, [2, None, 4], [2, 3, None]))
    boxes, scores = np.zeros((2, 0, 4), np.float32), np.zeros((2, 3, 0), np.float32)
    rows, index, counts = run({"boxes": boxes, "scores": scores})
    assert (rows.shape, index.shape, counts.tolist()) == ((0, 6), (0, 1), [0, 0])


@pytest.mark.parametrize(
    ("boxes", "scores", "message"),
    [([1, 9, 6], [1, 3, 9], "coordinates is 6"), ([9, 3, 4], [9, 3], "need `rois_num`")],
)
def test_refusals(boxes, scores, message):
    with pytest.raises(OutboardError, match=message):
        traced(ops.multiclass_nms3, boxes, scores)


def overlap(a, b):
    shared = np.prod(np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0))
    return shared / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - shared)


def plain_search(boxes, scores, nms_top_k, keep_top_k, nms_threshold):
    """The (class, box) of one image's results."""
    found = []
    for label, own in enumerate(scores):
        order, kept = [i for i in np.argsort(-own, kind="stable") if own[i] > 0.2], []
        for i in order[: nms_top_k if nms_top_k >= 0 else None]:
            if all(overlap(boxes[i], boxes[k]) <= nms_threshold for k in kept):
                kept.append(i)
        found += [(label, i) for i in kept]
    best = sorted(found, key=lambda pair: -scores[pair])[: keep_top_k if keep_top_k >= 0 else None]
    return [pair for pair in found if pair in best]


@pytest.mark.parametrize("seed", range(12))
def test_trying_the_best_few_first_changes_no_result(seed):
    rng = np.random.default_rng(seed)
    limits = {
        "nms_top_k": int(rng.choice([-1, 3, 40])),
        "keep_top_k": int(rng.choice([-1, 0, 1, 3, 8, 500])),
        "nms_threshold": float(rng.choice([0.0, 0.11, 0.61])),
    }
    corners = rng.integers(0, 6, (3, 70, 2))
    boxes = np.concatenate([corners, corners + rng.integers(3, 9, corners.shape)], -1).astype("f")
    # The first image has few candidates or none, and all have equal scores.
    scores = (rng.integers(0, 20, (3, 4, 70)) * [[[seed % 3 / 170]], [[0.05]], [[0.05]]]).astype(
        "f"
    )
    program = outboard.trace(
        lambda b, s: ops.multiclass_nms3(b, s, score_threshold=0.2, background_label=-1, **limits),
        [TensorSpec("b", "float32", [None, None, 4]), TensorSpec("s", "float32", [None] * 3)],
    )
    rows, index, counts = outboard.interpret(program, {"b": boxes, "s": scores})
    wanted = [plain_search(*image, **limits) for image in zip(boxes, scores, strict=True)]
    assert counts.tolist() == list(map(len, wanted))
    assert list(zip(rows[:, 0], index[:, 0], strict=True)) == [
        (label, 70 * image + i) for image, pairs in enumerate(wanted) for label, i in pairs
    ]


@pytest.mark.parametrize("turn", [0, 0.3, np.pi / 4, 2])
def test_polygons_that_touch_or_coincide_overlap_as_rectangles_do(turn):
    corners = np.random.default_rng(0).integers(0, 5, (2, 200, 2))
    boxes = np.concatenate([corners, corners + np.roll(corners, 1, 1) + 1], -1)
    points = (boxes[..., [0, 2, 2, 0]] + 1j * boxes[..., [1, 1, 3, 3]]) * np.exp(1j * turn) + 1000
    a, b = (np.ascontiguousarray(x).view(np.float64) for x in (points[0], points[1, :, ::-1]))
    specs = [TensorSpec(name, "float64", a.shape) for name in "ab"]
    program = outboard.trace(lambda a, b: wrap(polygon_overlap(unwrap(a), unwrap(b))), specs)
    (got,) = outboard.interpret(program, {"a": a, "b": b})
    wanted = np.array(list(map(overlap, *boxes)))
    np.testing.assert_allclose(got, wanted, atol=1e-9)
    assert (got[wanted == 0] == 0).all()


@pytest.mark.parametrize(("counts", "message"), [([5, -2], "below zero"), ([1, 1], "sum of")])
def test_counts_must_account_for_the_boxes(counts, message):
    levels = {"min_level": 2, "max_level": 5, "refer_level": 4, "refer_scale": 224}
    specs = [TensorSpec("boxes", "float32", [None, 4]), TensorSpec("counts", "int32", [None])]
    program = outboard.trace(lambda b, n: ops.distribute_fpn_proposals(b, n, **levels)[2], specs)
    with pytest.raises(OutboardError, match=f"distribute_fpn_proposals.*{message}"):
        outboard.interpret(program, {"boxes": np.ones((3, 4)), "counts": counts})
