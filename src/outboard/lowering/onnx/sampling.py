"""Resizing, sampling and boxes."""

from dataclasses import replace

from outboard import prims
from outboard.ir import Value
from outboard.ir.types import BOOL, INT64
from outboard.lowering import sampling, suppression
from outboard.lowering.boxes import halves
from outboard.lowering.onnx.lists import sizes_in
from outboard.lowering.onnx.resizing import resize
from outboard.lowering.positions import true_coordinates
from outboard.ops.dispatch import lowers
from outboard.ops.onnx import sampling as ops
from outboard.ops.records import sampling as paddle

lowers(ops.Resize)(resize)


@lowers(ops.Upsample)
def upsample(op: ops.Upsample) -> Value:
    factors = prims.known(op.scales)
    shrinks = factors is not None and factors.dtype != object and (factors < 1).any()
    return resize(
        ops.Resize(
            op.context,
            op.x,
            scales=op.scales,
            sizes=None,
            mode=op.mode.removeprefix("bi"),
            coordinate_transformation_mode="asymmetric",
            nearest_mode="ceil" if shrinks else "floor",  # As in ONNX Runtime.
            cubic_coeff_a=0,
            exclude_outside=False,
            axes=None,
        )
    )


@lowers(ops.GridSample)
def grid_sample(op: ops.GridSample) -> Value:
    mode = "nearest" if op.mode == "nearest" else "bilinear"
    layer = paddle.GridSample(op.context, op.x, op.grid, mode, op.padding_mode, op.align_corners)
    return sampling.grid_sample(layer)


@lowers(ops.AffineGrid)
def affine_grid(op: ops.AffineGrid) -> Value:
    shape = sizes_in(op.size, "size")
    return sampling.affine_grid(paddle.AffineGrid(op.context, op.theta, shape, op.align_corners))


@lowers(ops.RoiAlign)
def roi_align(op: ops.RoiAlign) -> Value:
    usual = "half_pixel" if op.context.opset >= 16 else "output_half_pixel"
    layer = paddle.RoiAlign(
        replace(op.context, writer=(2, 2)),  # Until then, the mean of no samples was 0.
        op.x,
        op.boxes,
        boxes_num=None,
        pooled_height=op.output_height,
        pooled_width=op.output_width,
        spatial_scale=op.spatial_scale,
        sampling_ratio=op.sampling_ratio,
        aligned=(op.coordinate_transformation_mode or usual) == "half_pixel",
    )
    images = prims.conform(op.batch_indices, op.boxes.shape[:1], "`batch_indices`")
    return sampling.roi_align(layer, prims.cast(images, INT64))


@lowers(ops.NonMaxSuppression)
def non_max_suppression(op: ops.NonMaxSuppression) -> Value:
    prims.require_rank(op.scores, 3, what="`scores`")
    batch, classes, count = op.scores.shape
    a, b = halves(prims.conform(op.boxes, (batch, count, 4), "`boxes`"))
    a, b = (a - b / 2, a + b / 2) if op.center_point_box else (a, b)
    boxes = prims.concat([prims.minimum(a, b), prims.maximum(a, b)], -1)
    eligible = prims.full(op.scores.shape, True, BOOL)
    if op.score_threshold:
        eligible = op.scores > prims.reshape(op.score_threshold, ())
    image, label, index = true_coordinates(eligible)
    groups = image * classes + label
    order = suppression.ranking(groups, prims.gather(op.scores, image, label, index))
    image, label, index, groups = suppression.take(order, image, label, index, groups)

    def overlap(x: Value, y: Value) -> Value:
        ratio = suppression.jaccard(0)(x, y)
        return prims.select(prims.is_nan(ratio), 0, ratio)  # Boxes with no area overlap nothing.

    limit = max(op.max_output_boxes_per_class, 0)
    candidates = prims.gather(boxes, image, index)
    kept = suppression.survivors(candidates, groups, overlap, op.iou_threshold, limit=limit)
    return prims.stack(suppression.take(kept, image, label, index), 1)
