"""Choosing among overlapping boxes."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Dim, Value
from outboard.ir.types import INT32, INT64
from outboard.lowering.boxes import centre_and_size, decode, halves
from outboard.lowering.suppression import (
    area,
    best_of_each,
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
    return prims.reshape(boxes, (boxes.size // 4, 4))


def _divmod(x: Value, divisor: Dim) -> tuple[Value, Value]:
    return prims.apply("floor_divide", x, divisor), prims.apply("modulo", x, divisor)


def _tally(images: Value, batch: Dim) -> Value:
    return prims.scatter("add", prims.full([batch], 0, INT32), prims.constant(1, INT32), images)


def _candidates(op: ops.ClassNms, rois_num: Value | None = None) -> tuple[_Candidates, Value]:
    """Each class's best scores above the threshold, in order, and the list of all boxes."""
    prims.require_rank(op.bboxes, 3, what="`bboxes`")
    prims.require_equal(op.bboxes.shape[2], 4, "the number of a box's coordinates")
    if op.scores.rank == 2 and rois_num is None:
        raise OperandError("scores of rank 2 need `rois_num`. Export with multiclass_nms3 and it.")
    batch, count, _ = op.bboxes.shape
    classes = op.scores.shape[1]
    expected = (batch, count) if op.scores.rank == 2 else (batch, classes, count)
    scores = prims.conform(op.scores, expected, "`scores`")
    foreground = ~prims.equal(prims.iota(scores.shape[1], 1, scores.rank), op.background_label)
    passing = (scores > op.score_threshold) & foreground
    if rois_num and scores.rank == 2:
        ends = prims.accumulate("add", prims.cast(_flat(rois_num), INT64), 0)
        owners = prims.reduce("add", prims.cast(ends <= prims.iota(batch, 0, 2), INT64), [1])
        indices = positions = prims.true_positions(
            _flat(passing & prims.unsqueeze(owners < ends.size, 1))
        )
        rows, labels = _divmod(positions, count)
        images = prims.gather(owners, rows)
    else:
        positions = prims.true_positions(_flat(passing))
        rows, columns = _divmod(positions, count)
        images, labels = _divmod(rows, classes)
        indices = images * count + columns
    found = _Candidates(images, labels, prims.gather(_flat(scores), positions), indices)
    best = best_of_each(found.groups(classes), found.scores, op.nms_top_k)
    return found.at(best), _box_list(op.bboxes)


def _report(found: _Candidates, boxes: Value, batch: Dim) -> tuple[Value, Value, Value]:
    heads = prims.stack([prims.cast(found.labels, boxes.dtype), found.scores], 1)
    rows = prims.concat([heads, prims.gather(boxes, found.indices)], 1)
    return rows, prims.unsqueeze(prims.cast(found.indices, INT32), 1), _tally(found.images, batch)


def _greedy(
    op: ops.MulticlassNms | ops.MulticlassNms3, rois_num: Value | None
) -> tuple[Value, Value, Value]:
    (found, boxes), classes = _candidates(op, rois_num), op.scores.shape[1]
    own, overlap = prims.gather(boxes, found.indices), jaccard(int(not op.normalized))
    # No class can supply more than `keep_top_k`, so the search may stop there.
    found = found.at(
        survivors(own, found.groups(classes), overlap, op.nms_threshold, op.nms_eta, op.keep_top_k)
    )
    if rois_num and op.scores.rank == 2:
        # In this form a class lists its boxes by position, not by score.
        found = found.at(prims.argsort(found.groups(classes) * boxes.shape[0] + found.indices))
    if op.keep_top_k >= 0:
        best = best_of_each(found.images, found.scores, op.keep_top_k)
        found = found.at(prims.gather(best, prims.argsort(best)))
    batch = rois_num.size if rois_num and op.scores.rank == 2 else op.scores.shape[0]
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
    found, boxes = _candidates(op)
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
    zeros = prims.full(op.x.shape[:1], 0, INT64)
    kept = survivors(op.x, zeros, overlap, op.threshold)
    if op.context.writer < (2, 4):
        return prims.scatter("set", zeros, kept, prims.iota(kept.size))
    return kept


def _proposals(op: ops.Proposals, pixel: int, *, scaled: bool) -> tuple[Value, Value, Value]:
    prims.require_rank(op.scores, 4, what="`scores`")
    batch, anchors, height, width = op.scores.shape
    count = anchors * height * width
    deltas = prims.conform(op.bbox_deltas, (batch, 4 * anchors, height, width), "`bbox_deltas`")
    scores, deltas = (prims.move_axis(x, 1, -1) for x in (op.scores, deltas))
    images, _ = _divmod(prims.iota(batch * count), count)
    best = best_of_each(images, _flat(scores), op.pre_nms_top_n if op.pre_nms_top_n > 0 else -1)
    images, scores, deltas = take(best, images, _flat(scores), _box_list(deltas))
    tables = (prims.reshape(x, (count, 4)) for x in (op.anchors, op.variances))
    priors, variances = take(best - images * count, *tables)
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
        kept = survivors(boxes, images, jaccard(pixel), op.nms_thresh, op.eta, limit)
        images, scores, boxes = take(kept, images, scores, boxes)

    bare = prims.true_positions(prims.equal(_tally(images, batch), 0))
    order = prims.argsort(images := prims.concat([images, bare], 0))
    padded = (prims.pad(x, [(0, bare.size), (0, 0)]) for x in (boxes, prims.unsqueeze(scores, 1)))
    boxes, scores = take(order, *padded)
    return boxes, scores, _tally(images, batch)


@lowers(ops.GenerateProposals)
def generate_proposals(op: ops.GenerateProposals) -> tuple[Value, Value, Value]:
    return _proposals(op, int(op.pixel_offset), scaled=False)


@lowers(ops.GenerateProposalsV1)
def generate_proposals_v1(op: ops.GenerateProposalsV1) -> tuple[Value, Value, Value]:
    return _proposals(op, 1, scaled=True)
