"""Sharing boxes out among the levels of a feature pyramid, and collecting them."""

from __future__ import annotations

import itertools

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Value, dims
from outboard.ir.types import INT32, INT64
from outboard.lowering.boxes import halves, owners, tally
from outboard.lowering.positions import flat, unstack
from outboard.lowering.suppression import area, by_group, take, x_and_y
from outboard.ops.dispatch import lowers
from outboard.ops.records import pyramids as ops

# Each level halves the size of an image.
_MOST_LEVELS = 32


def _levels(op: ops.DistributeFpnProposals) -> Value:
    """Counted from `min_level`. Comparing needs no logarithm, whose rounding could move a box."""
    low, high = halves(op.fpn_rois)
    backwards, upside_down = x_and_y(high < low)
    areas = prims.select(backwards | upside_down, 0, area(high - low + int(op.pixel_offset)))
    ratios = prims.apply("sqrt", areas) / op.refer_scale + 1e-6
    steps = [2.0 ** (level + 1 - op.refer_level) for level in range(op.min_level, op.max_level)]
    reached = prims.unsqueeze(ratios, 1) >= prims.constant(steps, ratios.dtype)
    return prims.reduce("add", prims.cast(reached, INT64), [1])


@lowers(ops.DistributeFpnProposals)
def distribute_fpn_proposals(
    op: ops.DistributeFpnProposals,
) -> tuple[tuple[Value, ...], tuple[Value, ...], Value]:
    if not 1 <= (count := op.max_level - op.min_level + 1) <= _MOST_LEVELS:
        raise OperandError(f"it has {count} levels, but must have from 1 to {_MOST_LEVELS}.")
    prims.require_kind(op.fpn_rois, "f")
    batch = op.rois_num.size if op.rois_num else 1
    images, levels = owners(op.fpn_rois, op.rois_num, batch, "rois_num"), _levels(op)
    counts = prims.reshape(tally(levels * batch + images, count * batch), (count, batch))
    sizes = prims.to_sizes(prims.reduce("add", counts, [1]), "boxes", counts=True)
    order = by_group(levels)
    boxes, starts = prims.gather(op.fpn_rois, order), itertools.accumulate((0, *sizes))
    parts = (
        prims.narrow(boxes, 0, start, size) for start, size in zip(starts, sizes, strict=False)
    )
    places = prims.scatter("set", order, prims.iota(order.size), order)
    return tuple(parts), tuple(unstack(counts, 0)), prims.unsqueeze(prims.cast(places, INT32), 1)


@lowers(ops.CollectFpnProposals)
def collect_fpn_proposals(op: ops.CollectFpnProposals) -> tuple[Value, Value]:
    levels = op.multi_level_rois
    counts = op.multi_level_rois_num or (None,) * len(levels)
    if not len(levels) == len(op.multi_level_scores) == len(counts) > 0:
        raise OperandError("it needs boxes, scores and any counts for each of one or more levels.")
    batch = counts[0].size if counts[0] else 1
    images, scores = [], []
    for boxes, own, count in zip(levels, op.multi_level_scores, counts, strict=True):
        images.append(owners(boxes, count, batch, "multi_level_rois_num"))
        scores.append(prims.conform(flat(own), boxes.shape[:1], "a level's scores"))
    # Paddle's comparison lets an equal score overtake, which turns ties round.
    order = prims.flip(prims.argsort(prims.concat(scores, 0)), 0)
    best = prims.narrow(order, 0, 0, dims.minimum(op.post_nms_topn, order.size))
    boxes, chosen = take(best, prims.concat(levels, 0), prims.concat(images, 0))
    return prims.gather(boxes, by_group(chosen)), tally(chosen, batch)
