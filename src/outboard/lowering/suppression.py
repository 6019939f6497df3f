"""What all kinds of non-maximum suppression share.

Candidates from all images and classes lie in one flat list, ordered by group and, within a group,
from best to worst. The work then follows the number of candidates, however unevenly they spread.
"""

from __future__ import annotations

from collections.abc import Callable

from outboard import prims
from outboard.ir import Dim, Value
from outboard.ir.types import BOOL, INT64
from outboard.lowering.boxes import halves
from outboard.prims.macro_ops import Suppression, offer

Overlap = Callable[[Value, Value], Value]


def x_and_y(pairs: Value) -> tuple[Value, Value]:
    x, y = (prims.squeeze(prims.narrow(pairs, -1, axis, 1), [-1]) for axis in (0, 1))
    return x, y


def area(sides: Value) -> Value:
    width, height = x_and_y(sides)
    return width * height


def shared_sides(a: Value, b: Value) -> Value:
    """The width and height of two boxes' intersection; negative where they lie apart."""
    (a_low, a_high), (b_low, b_high) = halves(a), halves(b)
    return prims.minimum(a_high, b_high) - prims.maximum(a_low, b_low)


def jaccard(pixel: int) -> Overlap:
    """Intersection over union, where a box that is inside out has no area."""

    def either(flags: Value) -> Value:
        x, y = x_and_y(flags)
        return x | y

    def overlap(a: Value, b: Value) -> Value:
        (a_low, a_high), (b_low, b_high) = both = halves(a), halves(b)
        own = [prims.select(either(high < low), 0, area(high - low + pixel)) for low, high in both]
        shared = area(shared_sides(a, b) + pixel)
        apart = either((a_high < b_low) | (b_high < a_low))
        return prims.select(apart, 0, shared / (own[0] + own[1] - shared))

    return overlap


def take(positions: Value, *columns: Value) -> list[Value]:
    return [prims.gather(column, positions) for column in columns]


def by_group(groups: Value) -> Value:
    """Their stable order. The keys are made distinct, as OpenVINO's sort would mix equal ones."""
    return prims.argsort(groups * groups.size + prims.iota(groups.size))


def ranking(groups: Value, scores: Value) -> Value:
    """The order by group and then by falling score. Ties keep their order."""
    by_score = prims.argsort(scores, descending=True)
    return prims.gather(by_score, by_group(prims.gather(groups, by_score)))


def group_starts(groups: Value) -> Value:
    """For each of a list's sorted groups, the position where that group begins."""
    positions = prims.iota(groups.size)
    continues = prims.equal(groups, prims.gather(groups, prims.maximum(positions - 1, 0)))
    return prims.accumulate("maximum", prims.select(continues, 0, positions), 0)


def best_of_rows(scores: Value, count: Dim) -> Value:
    """For each row of a matrix, the flat positions of its `count` highest scores, in order."""
    rows, length = scores.shape
    order = prims.narrow(prims.argsort(scores, descending=True), 1, 0, count)
    return order + prims.iota(rows, 0, 2) * length


def best_of_each(groups: Value, scores: Value, limit: int) -> Value:
    """The `ranking`, cut to `limit` for each group unless that is negative."""
    order = ranking(groups, scores)
    if limit < 0:
        return order
    places = prims.iota(order.size) - group_starts(prims.gather(groups, order))
    return prims.gather(order, prims.true_positions(places < limit))


def survivors(
    boxes: Value,
    groups: Value,
    overlap: Overlap,
    threshold: float,
    eta: float = 1,
    limit: int = -1,
    *,
    pixel: int = 0,
) -> Value:
    """The positions that greedy suppression keeps; at most `limit` of a group, unless negative.

    Each trip keeps the leader of every group, and drops the candidates that it rules out. For
    boxes with an area, `overlap` must be `jaccard(pixel)`.
    """

    def unfinished(trips: Value, waiting: Value) -> Value:
        any_left = prims.from_sizes(waiting.size) > 0
        return any_left & (trips < limit) if limit >= 0 else any_left

    def trip(trips: Value, kept: Value, waiting: Value, *falling: Value) -> list[Value]:
        starts = group_starts(prims.gather(groups, waiting))
        leaders = prims.gather(waiting, starts)
        kept = prims.scatter("set", kept, prims.constant(True), leaders)
        bar, worst = first_bar, overlap(prims.gather(boxes, waiting), prims.gather(boxes, leaders))
        if falling:  # The lower bar applies to the boxes kept earlier as well.
            bar, earlier = falling
            bar = prims.select(bar > 0.5, bar * eta, bar)
            worst = prims.maximum(prims.reshape(earlier, waiting.shape), worst)
        left = prims.true_positions((worst <= bar) & (starts < prims.iota(waiting.size)))
        waiting, worst = take(left, waiting, worst)
        return [
            unfinished(trips + 1, waiting),
            trips + 1,
            kept,
            waiting,
            *[bar, worst][: len(falling)],
        ]

    none, everyone = prims.constant(0, INT64), prims.iota(groups.size)
    first_bar = prims.constant(threshold, boxes.dtype)
    initial, shrinking = [none, prims.full(groups.shape, False, BOOL), everyone], [(2, 0)]
    if falls := eta < 1 and threshold > 0.5:
        initial += [first_bar, prims.full(groups.shape, -float("inf"), boxes.dtype)]
        shrinking.append((4, 0))
    kept = prims.while_loop(unfinished(none, everyone), initial, trip, shrinking)[1]
    if boxes.shape[1] == 4 and not falls:
        offer(kept, Suppression(threshold, limit, pixel), boxes, groups)
    return prims.true_positions(kept)
