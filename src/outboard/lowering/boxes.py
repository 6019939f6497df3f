"""Making and coding boxes. A box is (x1, y1, x2, y2) on the last axis."""

from __future__ import annotations

import math

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Dim, DType, Value, dims
from outboard.ir.types import INT32, INT64
from outboard.lowering.images import divide_evenly
from outboard.lowering.numeric import round_half_away
from outboard.lowering.positions import flat
from outboard.ops.dispatch import lowers
from outboard.ops.records import boxes as ops

# Aspect ratios that are closer than this count as one.
_SAME_RATIO = 1e-6


def halves(boxes: Value) -> tuple[Value, Value]:
    """The first and the second (x, y) pair."""
    prims.require_equal(boxes.shape[-1], 4, "the number of a box's coordinates")
    return prims.narrow(boxes, -1, 0, 2), prims.narrow(boxes, -1, 2, 2)


def centre_and_size(boxes: Value, pixel: int) -> tuple[Value, Value]:
    """`pixel` is 1 if a box includes the pixels of its far edges, otherwise 0."""
    low, high = halves(boxes)
    size = high - low + pixel
    return low + size * 0.5, size


def corners(centre: Value, size: Value, pixel: int = 0) -> tuple[Value, Value]:
    return centre - size * 0.5, centre + size * 0.5 - pixel


def decode(priors: Value, offsets: Value, pixel: int, most_growth: float = math.inf) -> Value:
    (centre, size), (shift, growth) = centre_and_size(priors, pixel), halves(offsets)
    factor = prims.apply("exp", prims.minimum(growth, most_growth))
    return prims.concat(corners(shift * size + centre, factor * size, pixel), -1)


def image_of_each(counts: Value, total: Dim) -> Value:
    """For a list of boxes with `counts` from each image in turn. Any others get the batch size."""
    prims.require_kind(counts, "i")
    ends = prims.accumulate("add", prims.cast(flat(counts), INT64), 0)
    return prims.reduce("add", prims.cast(ends <= prims.iota(total, 0, 2), INT64), [1])


def owners(boxes: Value, counts: Value | None, batch: Dim, name: str) -> Value:
    """The image of each box. `counts` is the operand `name`, and must account for them all."""
    prims.require_rank(boxes, 2, what="the list of boxes")
    prims.require_equal(boxes.shape[1], 4, "the number of coordinates in a box")
    if counts is None:
        message = f"without `{name}` the batch must be one image, but is {{}}. Export it with one."
        prims.require(dims.equal(batch, 1), message, batch)
        return prims.full(boxes.shape[:1], 0, INT64)
    counts = prims.cast(prims.conform(counts, [batch], f"`{name}`"), INT64)
    both = prims.stack([counts, prims.cast(counts < 0, INT64)], 0)
    total, negative = prims.to_sizes(prims.reduce("add", both, [1]), "boxes")
    prims.require(negative <= 0, f"`{name}` has {{}} counts below zero.", negative)
    prims.require_equal(total, boxes.shape[0], f"the sum of `{name}`")
    return image_of_each(counts, boxes.shape[0])


def tally(images: Value, batch: Dim) -> Value:
    """How many of a list's boxes each image has."""
    return prims.scatter("add", prims.full([batch], 0, INT32), prims.constant(1, INT32), images)


def _pair(x: Dim, y: Dim, dtype: DType) -> Value:
    return prims.cast(prims.from_sizes([x, y]), dtype)


def _cells(height: Dim, width: Dim, dtype: DType) -> Value:
    """The (x, y) of each cell of a grid, as [height, width, 2]."""
    positions = prims.broadcast_together(prims.iota(width, 1, 2), prims.iota(height, 0, 2))
    return prims.cast(prims.stack(positions, -1), dtype)


@lowers(ops.YoloBox)
def yolo_box(op: ops.YoloBox) -> tuple[Value, Value]:
    prims.require_rank(op.x, 4)
    (batch, channels, height, width), dtype = op.x.shape, op.x.dtype
    count, entries = len(op.anchors) // 2, 5 + op.class_num
    prims.require_equal(channels, count * (entries + op.iou_aware), "the number of channels")

    def by_anchor(start: int, size: int) -> Value:
        part = prims.narrow(op.x, 1, start, count * size)
        return prims.move_axis(prims.reshape(part, (batch, count, size, height, width)), 2, -1)

    head = by_anchor(count * op.iou_aware, entries)
    shift, growth = halves(prims.narrow(head, -1, 0, 4))
    confidence = prims.sigmoid(prims.narrow(head, -1, 4, 1))
    if op.iou_aware:
        overlap = prims.sigmoid(by_anchor(0, 1))
        confidence = confidence ** (1 - op.iou_aware_factor) * overlap**op.iou_aware_factor
    image = prims.flip(prims.conform(op.img_size, (batch, 2), "`img_size`"), 1)
    image = prims.reshape(prims.cast(image, dtype), (batch, 1, 1, 1, 2))
    grid = _pair(height if op.context.writer < (2, 0) else width, height, dtype)
    anchors = prims.reshape(prims.constant(op.anchors, dtype), (count, 1, 1, 2))
    shift = prims.sigmoid(shift) * op.scale_x_y - 0.5 * (op.scale_x_y - 1)
    centre = (_cells(height, width, dtype) + shift) * image / grid
    size = prims.apply("exp", growth) * anchors * image / (grid * op.downsample_ratio)
    low, high = corners(centre, size)
    if op.clip_bbox:
        low, high = prims.select(low > 0, low, 0), prims.select(high < image - 1, high, image - 1)

    def listed(x: Value) -> Value:
        confident = prims.select(confidence < op.conf_thresh, 0, x)
        return prims.reshape(confident, (batch, count * height * width, x.shape[-1]))

    scores = confidence * prims.sigmoid(prims.narrow(head, -1, 5, op.class_num))
    return listed(prims.concat([low, high], -1)), listed(scores)


def _prior_sizes(op: ops.PriorBox) -> list[tuple[float, float]]:
    if not op.min_sizes or len(op.max_sizes) not in (0, len(op.min_sizes)):
        raise OperandError("it needs `min_sizes`, and as many `max_sizes` or none.")
    ratios = [1.0]
    for ratio in op.aspect_ratios:
        if all(abs(ratio - seen) >= _SAME_RATIO for seen in ratios):
            ratios += [ratio, 1 / ratio] if op.flip else [ratio]
    sizes = []
    for index, small in enumerate(op.min_sizes):
        own = [(small * math.sqrt(ratio), small / math.sqrt(ratio)) for ratio in ratios]
        if op.max_sizes:
            side = math.sqrt(small * op.max_sizes[index])
            own.insert(1 if op.min_max_aspect_ratios_order else len(own), (side, side))
        sizes += own
    return sizes


@lowers(ops.PriorBox)
def prior_box(op: ops.PriorBox) -> tuple[Value, Value]:
    prims.require_rank(op.input, 4, what="the feature map")
    prims.require_rank(op.image, 4, what="the image")
    (height, width), dtype = op.input.shape[2:], op.input.dtype
    image = _pair(op.image.shape[3], op.image.shape[2], dtype)
    step = image / _pair(width, height, dtype)
    if op.step_w and op.step_h:
        step = prims.constant([op.step_w, op.step_h], dtype)
    centre = prims.unsqueeze((_cells(height, width, dtype) + op.offset) * step, 2)
    low, high = corners(centre, prims.constant(_prior_sizes(op), dtype))
    boxes = prims.concat([low / image, high / image], -1)
    variances = prims.broadcast_to(prims.constant(op.variances, dtype), boxes.shape)
    return prims.clip(boxes, 0, 1) if op.clip else boxes, variances


@lowers(ops.BoxCoder)
def box_coder(op: ops.BoxCoder) -> Value:
    prims.require_rank(op.prior_box, 2, what="`prior_box`")
    priors, target, pixel = op.prior_box, op.target_box, int(not op.box_normalized)
    variance = prims.constant([op.variance or [1] * 4], priors.dtype)
    if op.prior_box_var:
        variance = prims.conform(op.prior_box_var, priors.shape, "`prior_box_var`")
    if op.code_type == "decode_center_size":
        prims.require_rank(target, 3, what="`target_box`")
        prims.require_equal(priors.shape[0], target.shape[1 - op.axis], "the number of priors")
        offsets = prims.unsqueeze(variance, op.axis) * target
        return prims.reshape(decode(prims.unsqueeze(priors, op.axis), offsets, pixel), target.shape)
    prims.require_rank(target, 2, what="`target_box`")
    (centre, size), (low, high) = centre_and_size(priors, pixel), halves(prims.unsqueeze(target, 1))
    growth = prims.apply("log", prims.apply("abs", (high - low + pixel) / size))
    return prims.concat([((low + high) * 0.5 - centre) / size, growth], -1) / variance


@lowers(ops.AnchorGenerator)
def anchor_generator(op: ops.AnchorGenerator) -> tuple[Value, Value]:
    prims.require_rank(op.input, 4, what="the feature map")
    prims.require_kind(op.input, "f")
    settings = op.anchor_sizes, op.aspect_ratios, op.stride
    if not all(x and min(x) > 0 for x in settings) or (len(op.stride), len(op.variances)) != (2, 4):
        raise OperandError("it needs positive sizes and ratios, two strides and four variances.")
    dtype = op.input.dtype
    sizes, ratios, stride = (prims.constant(x, dtype) for x in settings)
    width = round_half_away(prims.apply("sqrt", stride[0] * stride[1] / ratios))
    bases = prims.stack([width, round_half_away(width * ratios)], 1)
    sides = sizes[:, None] / stride * bases[:, None]
    centre = _cells(op.input.shape[2], op.input.shape[3], dtype) * stride + (stride - 1) * op.offset
    spans = prims.reshape(sides, (sides.size // 2, 2)) - 1
    anchors = prims.concat(corners(prims.unsqueeze(centre, 2), spans), -1)
    return anchors, prims.broadcast_to(prims.constant(op.variances, dtype), anchors.shape)


@lowers(ops.BoxClip)
def box_clip(op: ops.BoxClip) -> Value:
    prims.require_rank(op.im_info, 2, what="`im_info`")
    message = "the batch must be one image, but is {}. Run the images one at a time."
    prims.require(dims.equal(op.im_info.shape[0], 1), message, op.im_info.shape[0])
    facts = flat(prims.conform(op.im_info, (1, 3), "`im_info`"))
    last = round_half_away(prims.flip(facts[:2], 0) / facts[2]) - 1
    pairs = prims.reshape(op.input, (divide_evenly(op.input.size, 4, "the input's size") * 2, 2))
    return prims.reshape(prims.maximum(prims.minimum(pairs, last), 0), op.input.shape)
