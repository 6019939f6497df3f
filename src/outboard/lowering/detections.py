"""Choosing among overlapping boxes."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Dim, Value, dims
from outboard.ir.types import INT32, INT64, MOST_ELEMENTS
from outboard.lowering.boxes import centre_and_size, decode, halves, image_of_each, tally
from outboard.lowering.polygons import polygon_overlap
from outboard.lowering.suppression import (
    area,
    best_of_each,
    best_of_rows,
    by_group,
    group_starts,
    jaccard,
    shared_sides,
    survivors,
    take,
    x_and_y,
)
from outboard.ops.dispatch import lowers
from outboard.ops.records import detections as ops

# A proposal is at most 1000/16 times as large as its anchor.
_MOST_GROWTH = math.log(1000 / 16)
_POLYGON_WIDTHS = (8, 16, 24, 32)
# The candidates tried for each result that is wanted, and the growth of that with each attempt.
_DEEPENING = 4

_Greedy = ops.MulticlassNms | ops.MulticlassNms3


@dataclass(frozen=True)
class _Candidates:
    images: Value
    labels: Value
    scores: Value
    # Positions in the list of all the batch's boxes.
    indices: Value

    def at(self, positions: Value) -> _Candidates:
        return _Candidates(*take(positions, self.images, self.labels, self.scores, self.indices))

    def groups(self, classes: Dim) -> Value:
        return self.images * classes + self.labels


def _flat(x: Value) -> Value:
    return prims.reshape(x, [x.size])


def _box_list(boxes: Value) -> Value:
    return prims.reshape(boxes, (dims.product(boxes.shape[:-1]), boxes.shape[-1]))


def _divmod(x: Value, divisor: Dim) -> tuple[Value, Value]:
    """Of positions. An empty axis has none, but ONNX Runtime would still refuse the divisor 0."""
    divisor = dims.maximum(divisor, 1)
    return x / divisor, prims.apply("modulo", x, divisor)


def _boxes(op: ops.ClassNms, widths: tuple[int, ...] = ()) -> Value:
    """The list of the batch's boxes. They may be polygons of one of `widths` coordinates."""
    prims.require_rank(op.bboxes, 3, what="`bboxes`")
    if op.bboxes.shape[2] in widths:
        return _box_list(op.bboxes)
    message = "the number of a box's coordinates is {}, but must be 4"
    message += f", or fixed at one of {', '.join(map(str, widths))}." if widths else "."
    prims.require(dims.equal(op.bboxes.shape[2], 4), message, op.bboxes.shape[2])
    return _box_list(prims.reshape(op.bboxes, (*op.bboxes.shape[:2], 4)))


def _scores(op: ops.ClassNms, rois_num: Value | None = None) -> tuple[Value, Value]:
    """The scores, and which of them make a box a candidate for a class."""
    if op.scores.rank == 2 and rois_num is None:
        raise OperandError("scores of rank 2 need `rois_num`. Export with multiclass_nms3 and it.")
    (batch, count, _), classes = op.bboxes.shape, op.scores.shape[1]
    expected = (batch, count) if op.scores.rank == 2 else (batch, classes, count)
    scores = prims.conform(op.scores, expected, "`scores`")
    passing = scores > op.score_threshold
    if op.background_label >= 0:
        passing &= ~prims.equal(prims.iota(scores.shape[1], 1, scores.rank), op.background_label)
    return scores, passing


def _at_positions(scores: Value, positions: Value) -> _Candidates:
    """Given flat positions in [image, class, box]."""
    _, classes, count = scores.shape
    rows, columns = _divmod(positions, count)
    images, labels = _divmod(rows, classes)
    return _Candidates(
        images, labels, prims.gather(_flat(scores), positions), images * count + columns
    )


def _every_candidate(scores: Value, passing: Value, rois_num: Value | None = None) -> _Candidates:
    if rois_num is None or scores.rank == 3:
        return _at_positions(scores, prims.true_positions(_flat(passing)))
    owners = image_of_each(rois_num, scores.shape[0])
    positions = prims.true_positions(_flat(passing & prims.unsqueeze(owners < rois_num.size, 1)))
    rows, labels = _divmod(positions, scores.shape[1])
    return _Candidates(
        prims.gather(owners, rows), labels, prims.gather(_flat(scores), positions), positions
    )


def _report(found: _Candidates, boxes: Value, batch: Dim) -> tuple[Value, Value, Value]:
    heads = prims.stack([prims.cast(found.labels, boxes.dtype), found.scores], 1)
    rows = prims.concat([heads, prims.gather(boxes, found.indices)], 1)
    return rows, prims.unsqueeze(prims.cast(found.indices, INT32), 1), tally(found.images, batch)


def _survivors(op: _Greedy, found: _Candidates, boxes: Value) -> Value:
    """The places among `found` of those that survive, by image, class and falling score."""
    groups = found.groups(op.scores.shape[1])
    best = best_of_each(groups, found.scores, op.nms_top_k)
    indices, groups = take(best, found.indices, groups)
    own, pixel = prims.gather(boxes, indices), int(not op.normalized)
    overlap = jaccard(pixel) if boxes.shape[1] == 4 else polygon_overlap
    # No class can supply more than `keep_top_k`, so the search may stop there.
    limits = op.nms_threshold, op.nms_eta, op.keep_top_k
    return prims.gather(best, survivors(own, groups, overlap, *limits, pixel=pixel))


def _leading_survivors(op: _Greedy, scores: Value, passing: Value, boxes: Value) -> _Candidates:
    """At least the best `keep_top_k` survivors of each image, if it has so many.

    Only a better candidate can rule one out. So the best few are tried alone, and more of them
    only if too few survive.
    """
    batch, classes, count = scores.shape
    keys = prims.reshape(prims.select(passing, scores, -math.inf), (batch, classes * count))
    available = prims.reduce("add", prims.cast(keys > -math.inf, INT64), [1])
    most = prims.maximum(prims.reduce("maximum", available, [0]), 0)

    def attempt(wanted: Value, _: Value) -> list[Value]:
        (depth,) = prims.to_sizes(prims.minimum(wanted, most), "depth", counts=True)
        exists = prims.iota(depth) < prims.unsqueeze(available, 1)
        (positions,) = take(prims.true_positions(_flat(exists)), _flat(best_of_rows(keys, depth)))
        found = _at_positions(scores, positions)
        positions, images = take(_survivors(op, found, boxes), positions, found.images)
        is_short = (prims.cast(tally(images, batch), INT64) < op.keep_top_k) & (available > depth)
        return [prims.reduce("maximum", is_short, [0]), wanted * _DEEPENING, positions]

    first = prims.constant(min(op.keep_top_k, MOST_ELEMENTS) * _DEEPENING, INT64)
    _, positions = prims.while_loop(prims.constant(True), [first, prims.iota(0)], attempt, [(1, 0)])
    return _at_positions(scores, positions)


def _greedy(op: _Greedy, rois_num: Value | None) -> tuple[Value, Value, Value]:
    boxes = _boxes(op, _POLYGON_WIDTHS if op.scores.rank == 3 else ())
    scores, passing = _scores(op, rois_num)
    if scores.rank == 3 and op.keep_top_k >= 0:
        found = _leading_survivors(op, scores, passing, boxes)
    else:
        found = _every_candidate(scores, passing, rois_num)
        found = found.at(_survivors(op, found, boxes))
    if scores.rank == 2:
        # In this form a class lists its boxes by position, not by score.
        places = found.groups(scores.shape[1]) * boxes.shape[0] + found.indices
        found = found.at(prims.argsort(places))
    if op.keep_top_k >= 0:
        best = best_of_each(found.images, found.scores, op.keep_top_k)
        found = found.at(prims.gather(best, prims.argsort(best)))
    batch = rois_num.size if rois_num and scores.rank == 2 else scores.shape[0]
    return _report(found, boxes, batch)


@lowers(ops.MulticlassNms3)
def multiclass_nms3(op: ops.MulticlassNms3) -> tuple[Value, Value, Value]:
    return _greedy(op, op.rois_num)


@lowers(ops.MulticlassNms)
def multiclass_nms(op: ops.MulticlassNms) -> Value:
    rows = _greedy(op, None)[0]
    any_found = prims.from_sizes(rows.shape[0]) > 0
    return prims.cond(any_found, lambda: [rows], lambda: [prims.constant([[-1]], rows.dtype)])[0]


def _decay(op: ops.MatrixNms, boxes: Value) -> Value:
    """The factor for the score of each of one class's boxes. Comparisons pass over NaN."""
    count = boxes.shape[0]
    overlaps = jaccard(int(not op.normalized))(prims.unsqueeze(boxes, 1), boxes)
    is_better = prims.iota(count) < prims.iota(count, 0, 2)
    worst = prims.reduce("maximum", prims.select(is_better & (overlaps > 0), overlaps, 0), [1])
    if op.use_gaussian:
        factors = prims.apply("exp", (worst * worst - overlaps * overlaps) * op.gaussian_sigma)
    else:
        factors = (1 - overlaps) / (1 - worst)
    return prims.reduce("minimum", prims.select(is_better & (factors < 1), factors, 1), [1])


@lowers(ops.MatrixNms)
def matrix_nms(op: ops.MatrixNms) -> tuple[Value, Value, Value]:
    boxes, found = _boxes(op), _every_candidate(*_scores(op))
    found = found.at(best_of_each(found.groups(op.scores.shape[1]), found.scores, op.nms_top_k))
    total, own = found.scores.size, prims.gather(boxes, found.indices)
    begins = prims.equal(group_starts(found.groups(op.scores.shape[1])), prims.iota(total))
    edges = prims.concat([prims.true_positions(begins), prims.from_sizes([total])], 0)

    def lower_one_class(group: Value, scores: Value) -> list[Value]:
        start, end = prims.to_sizes(prims.gather(edges, group + prims.iota(2)), counts=True)
        factors = _decay(op, prims.narrow(own, 0, start, end - start))
        lowered = prims.narrow(found.scores, 0, start, end - start) * factors
        return [prims.scatter("set", scores, lowered, prims.iota(end - start) + start)]

    (scores,) = prims.repeat(edges.size - 1, [found.scores], lower_one_class)
    found = replace(found, scores=scores).at(prims.true_positions(scores > op.post_threshold))
    found = found.at(best_of_each(found.images, found.scores, op.keep_top_k))
    return _report(found, boxes, op.scores.shape[0])


@lowers(ops.Nms)
def nms(op: ops.Nms) -> Value:
    def overlap(a: Value, b: Value) -> Value:
        own = [area(high - low) for low, high in (halves(a), halves(b))]
        shared = area(prims.maximum(shared_sides(a, b), 0))
        ratio = shared / (own[0] + own[1] - shared)
        return prims.select(prims.is_nan(ratio), -math.inf, ratio)  # Here 0/0 rules nothing out.

    prims.require_rank(op.x, 2, what="the list of boxes")
    boxes = prims.conform(op.x, (op.x.shape[0], 4), "the list of boxes")
    zeros = prims.full(op.x.shape[:1], 0, INT64)
    kept = survivors(boxes, zeros, overlap, op.threshold)
    if op.context.writer < (2, 4):
        return prims.scatter("set", zeros, kept, prims.iota(kept.size))
    return kept


def _proposals(op: ops.Proposals, pixel: int, *, scaled: bool) -> tuple[Value, Value, Value]:
    prims.require_rank(op.scores, 4, what="`scores`")
    batch, anchors, height, width = op.scores.shape
    count = anchors * height * width
    deltas = prims.conform(op.bbox_deltas, (batch, 4 * anchors, height, width), "`bbox_deltas`")
    scores, deltas = (prims.move_axis(x, 1, -1) for x in (op.scores, deltas))
    depth = dims.minimum(op.pre_nms_top_n, count) if op.pre_nms_top_n > 0 else count
    best = _flat(best_of_rows(prims.reshape(scores, (batch, count)), depth))
    images, places = _divmod(best, count)
    scores, deltas = take(best, _flat(scores), prims.reshape(deltas, (batch * count, 4)))
    tables = (prims.reshape(x, (count, 4)) for x in (op.anchors, op.variances))
    priors, variances = take(places, *tables)
    facts = prims.gather(op.im_shape, images)
    extent = prims.flip(prims.narrow(facts, 1, 0, 2), 1)
    boxes = decode(priors, variances * deltas, pixel, _MOST_GROWTH)
    boxes = prims.maximum(prims.minimum(boxes, prims.concat([extent, extent], 1) - pixel), 0)

    (centre, size), (low, high) = centre_and_size(boxes, pixel), halves(boxes)
    size = (high - low) / prims.narrow(facts, 1, 2, 1) + 1 if scaled else size
    fits = size >= max(op.min_size, 1)
    wide, tall = x_and_y(fits & (centre <= extent) if pixel else fits)
    images, scores, boxes = take(prims.true_positions(wide & tall), images, scores, boxes)
    if op.nms_thresh > 0:
        limit = op.post_nms_top_n if op.post_nms_top_n > 0 else -1
        kept = survivors(boxes, images, jaccard(pixel), op.nms_thresh, op.eta, limit, pixel=pixel)
        images, scores, boxes = take(kept, images, scores, boxes)

    bare = prims.true_positions(prims.equal(tally(images, batch), 0))
    order = by_group(images := prims.concat([images, bare], 0))
    padded = (prims.pad(x, [(0, bare.size), (0, 0)]) for x in (boxes, prims.unsqueeze(scores, 1)))
    boxes, scores = take(order, *padded)
    return boxes, scores, tally(images, batch)


@lowers(ops.GenerateProposals)
def generate_proposals(op: ops.GenerateProposals) -> tuple[Value, Value, Value]:
    return _proposals(op, int(op.pixel_offset), scaled=False)


@lowers(ops.GenerateProposalsV1)
def generate_proposals_v1(op: ops.GenerateProposalsV1) -> tuple[Value, Value, Value]:
    return _proposals(op, 1, scaled=True)
