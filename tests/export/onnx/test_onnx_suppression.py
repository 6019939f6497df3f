"""NonMaxSuppression does the work wherever it gives Paddle's answer, and a loop elsewhere."""

import numpy as np
import pytest

from onnx_runs import assert_export_agrees, traced
from outboard import ops


def op_types(graph):
    subgraphs = (a.g for node in graph.node for a in node.attribute if a.HasField("g"))
    return {node.op_type for node in graph.node}.union(*map(op_types, subgraphs))


def feeds(rng, count, sides):
    corners = rng.integers(0, 12, (2, count, 2)) / 2
    boxes = np.concatenate([corners, corners + rng.choice(sides, corners.shape)], -1)
    return boxes.astype("f"), (rng.integers(0, 9, (2, count, 3)) / 8).astype("f")


@pytest.mark.parametrize(
    ("options", "is_native"),
    [
        ({"nms_top_k": 9, "keep_top_k": 6}, True),
        ({"nms_top_k": -1, "keep_top_k": -1, "normalized": False, "nms_threshold": 0.21}, True),
        ({"nms_top_k": -1, "keep_top_k": 20, "nms_threshold": 0.8, "nms_eta": 0.6}, False),
    ],
)
def test_usual_tiny_flat_and_inverted_boxes(options, is_native):
    rng = np.random.default_rng(0)
    kinds = [4, 5, 7], [0.25, 0.5, 1], [0, 0, 3], [-2, 5]
    runs = [feeds(rng, 0, [1]), *(feeds(rng, 40, sides) for sides in kinds)]

    def suppress(boxes, scores):
        return ops.multiclass_nms3(
            boxes, ops.transpose(scores, [0, 2, 1]), score_threshold=0.2, **options
        )

    program = traced(suppress, *runs[1], varying=[0, 1])
    model = assert_export_agrees(program, *runs)
    assert ("NonMaxSuppression" in op_types(model.graph)) == is_native
