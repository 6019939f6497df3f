"""Forms of non-maximum suppression that are refused, and empty inputs."""

import numpy as np
import pytest

import outboard
from outboard import OutboardError, TensorSpec, ops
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
    [([1, 9, 8], [1, 3, 9], "coordinates is 8"), ([9, 3, 4], [9, 3], "need `rois_num`")],
)
def test_refusals(boxes, scores, message):
    with pytest.raises(OutboardError, match=message):
        traced(ops.multiclass_nms3, boxes, scores)
