"""The loss of YOLOv3. A box is a pair of centres and a pair of sizes, each on a last axis."""

from __future__ import annotations

import numpy as np

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Value
from outboard.ir.types import INT64
from outboard.lowering.numeric import softplus
from outboard.ops.dispatch import lowers
from outboard.ops.records import yolo_loss as ops

# A true box with a side shorter than this only pads the list.
_SHORTEST_SIDE = 1e-6
_MOST_SMOOTHING = 1 / 40


def _area(sizes: Value) -> Value:
    return sizes[..., 0] * sizes[..., 1]


def _overlap(distances: Value, sizes: Value, others: Value) -> Value:
    """Intersection over union, for boxes whose centres are `distances` apart."""
    reach = (sizes + others) * 0.5 - abs(distances)
    shared = _area(prims.clip(reach, 0, prims.minimum(sizes, others)))
    return shared / (_area(sizes) + _area(others) - shared)


def _cross_entropy(logits: Value, targets: Value) -> Value:
    return prims.reduce("add", softplus(logits) - logits * targets, [-1])


def _is_near_a_truth(op: ops.YoloLoss, cells: Value, shapes: Value, truths: Value) -> Value:
    _, _, height, width, _ = cells.shape
    corners = prims.stack(prims.broadcast_together(prims.iota(width), prims.iota(height, 0, 2)), -1)
    offsets = (prims.sigmoid(cells[..., :2]) - 0.5) * op.scale_x_y + 0.5
    centres = (prims.cast(corners, cells.dtype) + offsets) / height
    own = prims.gather(shapes, prims.constant(op.anchor_mask, INT64))
    sizes = prims.apply("exp", cells[..., 2:4]) * own[:, None, None]
    truths = truths[:, None, None, None]
    overlaps = _overlap(
        centres[..., None, :] - truths[..., :2], sizes[..., None, :], truths[..., 2:]
    )
    return prims.reduce("maximum", overlaps > op.ignore_thresh, [-1])


@lowers(ops.YoloLoss)
def yolo_loss(op: ops.YoloLoss) -> Value:
    prims.require_rank(op.x, 4, what="`x`")
    prims.require_rank(op.gt_box, 3, what="`gt_box`")
    count, mask = len(op.anchors) // 2, op.anchor_mask
    if len(op.anchors) % 2 or not mask or not all(0 <= anchor < count for anchor in mask):
        raise OperandError("`anchors` must be pairs, and `anchor_mask` must pick some of them.")
    (batch, _, height, width), dtype, boxes = op.x.shape, op.x.dtype, op.gt_box.shape[1]
    cells = prims.reshape(op.x, (batch, len(mask), op.class_num + 5, height, width))
    cells = prims.move_axis(cells, 2, -1)
    shapes = prims.constant(np.reshape(op.anchors, (count, 2)), dtype) / (
        op.downsample_ratio * height
    )
    truths = prims.conform(op.gt_box, (batch, boxes, 4), "`gt_box`")
    is_real = prims.reduce("minimum", truths[..., 2:] >= _SHORTEST_SIDE, [-1], keep=True)
    is_near = _is_near_a_truth(op, cells, shapes, truths := prims.select(is_real, truths, 0))

    # Each true box belongs to its cell, and to the anchor of the most similar shape.
    sizes = prims.select(is_real, truths[..., 2:], 1)
    fits = _overlap(prims.constant(0, dtype), sizes[:, :, None], shapes)
    best = prims.arg_extreme("maximum", fits, 2)[..., 0]
    heads = [mask.index(anchor) if anchor in mask else len(mask) for anchor in range(count)]
    head = prims.select(is_real[..., 0], prims.gather(prims.constant(heads), best), len(mask))
    is_ours, images = head < len(mask), prims.iota(batch, 0, 2)
    places = prims.cast(
        truths[..., :2] * prims.cast(prims.from_sizes([width, height]), dtype), INT64
    )
    column, row = (prims.select(is_ours, places[..., axis], 0) for axis in range(2))
    chosen = prims.gather(cells, images, prims.select(is_ours, head, 0), row, column)
    scores = prims.conform(op.gt_score, (batch, boxes)) if op.gt_score else prims.constant(1, dtype)

    misfit = abs(chosen[..., 2:4] - prims.apply("log", sizes / prims.gather(shapes, best)))
    located = _cross_entropy(chosen[..., :2], truths[..., :2] * height - prims.cast(places, dtype))
    located = (located + prims.reduce("add", misfit, [-1])) * (2 - _area(sizes))
    labels = prims.reshape(prims.cast(op.gt_label, INT64), (batch, boxes, 1))
    hits = prims.cast(prims.equal(labels, prims.iota(op.class_num)), dtype)
    smoothing = min(1 / op.class_num, _MOST_SMOOTHING) * op.use_label_smooth
    classified = _cross_entropy(chosen[..., 5:], hits * (1 - 2 * smoothing) + smoothing)
    by_box = prims.select(is_ours, (located + classified) * scores, 0)

    # A cell holds its box's score, -1 if it is ignored, or 0. Other heads' boxes go to a spare one.
    marks = prims.pad(-prims.cast(is_near, dtype), [(0, 0), (0, 1), (0, 0), (0, 0)])
    marks = prims.scatter("set", marks, scores, images, head, row, column)[:, : len(mask)]
    background = prims.select(marks > -0.5, softplus(cells[..., 4]), 0)
    by_cell = prims.select(marks > 1e-5, softplus(-cells[..., 4]) * marks, background)
    return prims.reduce("add", by_box, [1]) + prims.reduce("add", by_cell, [1, 2, 3])
