"""Text and decoding."""

from __future__ import annotations

import math

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Dim, Value, dims
from outboard.ir.types import FLOAT32, FLOAT64, INT64
from outboard.lowering.checking import require_all
from outboard.lowering.numeric import wide
from outboard.lowering.positions import flat
from outboard.lowering.random import exponentials
from outboard.lowering.sequences import best_paths
from outboard.ops.dispatch import lowers
from outboard.ops.records import decoding as ops


def lengths_of(given: Value | None, batch: Dim, most: Dim, name: str) -> Value:
    """The true lengths of padded rows, as a column."""
    if given is None:
        raise OperandError(
            f"it has no `{name}`, so it takes LoD sequences, which Outboard lacks. "
            "Pad the sequences, give their lengths, and export again."
        )
    prims.require_kind(given, "i")
    lengths = prims.conform(prims.cast(flat(given), INT64), [batch], f"`{name}`")
    message = f"one of `{name}` is negative, or longer than the padded rows."
    require_all((lengths >= 0) & (lengths <= most), message)
    return prims.unsqueeze(lengths, 1)


@lowers(ops.GatherTree)
def gather_tree(op: ops.GatherTree) -> Value:
    prims.require_rank(op.ids, 3, what="`ids`")
    prims.require_kind(op.parents, "i")
    (steps, batch, width), parents = op.ids.shape, prims.conform(op.parents, op.ids.shape)
    rows = prims.iota(batch, 0, 2)

    def trace_back(trip: Value, beams: Value, paths: Value) -> list[Value]:
        time = (steps - 1) - trip
        paths = prims.scatter("set", paths, prims.gather(op.ids, time, rows, beams), time)
        return [prims.cast(prims.gather(parents, time, rows, beams), INT64), paths]

    last = prims.broadcast_to(prims.iota(width), (batch, width))
    return prims.repeat(steps, [last, prims.full_like(op.ids, 0)], trace_back)[1]


def _count(mask: Value) -> Value:
    return prims.reduce("add", prims.cast(mask, INT64), [1], keep=True)


@lowers(ops.TopPSampling)
def top_p_sampling(op: ops.TopPSampling) -> tuple[Value, ...]:
    prims.require_rank(op.x, 2, what="`x`")
    if op.topp_seed:
        raise OperandError(
            "`topp_seed` seeds a GPU's generator, which Outboard lacks. "
            "Export without it, and give the run a seed."
        )
    batch, tokens = op.x.shape
    prims.require(tokens >= max(op.k, 1), "there are only {} tokens.", tokens)

    def column(x: Value, name: str) -> Value:
        return prims.unsqueeze(prims.conform(flat(wide(x)), [batch], name), 1)

    order = prims.argsort(op.x, descending=True)
    chances = prims.gather(op.x, *prims.indices_along(order, 1))
    totals, mass = prims.accumulate("add", wide(chances), 1), column(op.ps, "`ps`")
    last = prims.full((batch, 1), tokens - 1, INT64)
    if op.threshold:
        last = prims.maximum(_count(wide(chances) >= column(op.threshold, "`threshold`")) - 1, 0)
    if op.mode != "truncated":
        last = prims.minimum(_count(totals < mass), last)
        mass = prims.gather(totals, *prims.indices_along(last, 1))
    draws = prims.uniform((batch, 1), FLOAT64, max(op.seed + 1, 0) % 2**63) * mass
    chosen = prims.indices_along(prims.minimum(_count(totals < draws), last), 1)
    top = (prims.narrow(x, 1, 0, op.k) for x in (chances, order))
    return prims.gather(chances, *chosen), prims.gather(order, *chosen), *top


@lowers(ops.GumbelSoftmax)
def gumbel_softmax(op: ops.GumbelSoftmax) -> Value:
    if not op.temperature > 0:
        raise OperandError(f"`temperature` is {op.temperature}, but must be positive.")
    x = wide(op.x if op.x.rank else flat(op.x))
    axis = prims.normalize_axis(op.axis, x.rank)
    noisy = (x - prims.apply("log", exponentials(x.shape, FLOAT64))) / op.temperature
    if op.hard:
        places = prims.iota(x.shape[axis], axis, x.rank)
        result = prims.equal(places, prims.arg_extreme("maximum", noisy, axis))
    else:
        result = prims.softmax(noisy, axis)
    return prims.reshape(prims.cast(result, op.x.dtype), op.x.shape)


@lowers(ops.CrfDecoding)
def crf_decoding(op: ops.CrfDecoding) -> Value:
    shape = op.emission.shape
    lengths = lengths_of(op.length, shape[0], shape[1], "length")
    prims.require_rank(op.emission, 3, what="`emission`")
    batch, steps, tags = shape
    table = prims.conform(op.transition, (tags + 2, tags), "`transition`")
    start, end, moves = (prims.narrow(table, 0, *rows) for rows in ((0, 1), (1, 1), (2, tags)))
    _, paths = best_paths(op.emission, moves, lengths, steps, (start, end))
    if op.label is None:
        return paths
    hits = prims.equal(paths, prims.reshape(prims.cast(op.label, INT64), (batch, steps)))
    return prims.cast(hits & (prims.iota(steps) < lengths), INT64)


@lowers(ops.CtcAlign)
def ctc_align(op: ops.CtcAlign) -> tuple[Value, Value]:
    prims.require_rank(op.x, 2)
    (batch, steps), x, times = op.x.shape, op.x, prims.iota(op.x.shape[1])
    is_kept = times < lengths_of(op.input_length, batch, steps, "input_length")
    is_kept &= ~prims.equal(x, op.blank)
    if op.merge_repeated:
        earlier = prims.narrow(prims.pad(x, [(0, 0), (1, 0)], -1), 1, 0, steps)
        is_kept &= ~prims.equal(x, earlier)
    # What is dropped lands in one spare column.
    places = prims.select(
        is_kept, prims.accumulate("add", prims.cast(is_kept, INT64), 1) - 1, steps
    )
    padding = prims.full((batch, steps + 1), op.padding_value, x.dtype)
    rows = prims.scatter("set", padding, x, *prims.indices_along(places, 1))
    return prims.narrow(rows, 1, 0, steps), prims.cast(_count(is_kept), x.dtype)


@lowers(ops.EditDistance)
def edit_distance(op: ops.EditDistance) -> tuple[Value, Value]:
    prims.require_rank(op.hyps, 2, what="`hyps`")
    batch, steps = op.hyps.shape
    own = lengths_of(op.hyps_length, batch, steps, "hyps_length")
    refs = prims.conform(op.refs, (batch, op.refs.shape[-1]), "`refs`")
    theirs = lengths_of(op.refs_length, batch, refs.shape[1], "refs_length")
    columns = prims.iota(refs.shape[1] + 1)

    def next_row(time: Value, row: Value) -> list[Value]:
        differs = ~prims.equal(refs, prims.unsqueeze(prims.gather(op.hyps, time, axis=1), 1))
        replaced = prims.narrow(row, 1, 0, refs.shape[1]) + prims.cast(differs, INT64)
        best = prims.minimum(row + 1, prims.concat([row[:, :1] + 1, replaced], 1))
        # Insertions run along the row, at a cost of 1 for each column.
        best = prims.accumulate("minimum", best - columns, 1) + columns
        return [prims.select(time < own, best, row)]

    (row,) = prims.repeat(steps, [prims.broadcast_to(columns, (batch, columns.size))], next_row)
    distances = prims.cast(prims.gather(row, *prims.indices_along(theirs, 1)), FLOAT32)
    if op.normalized:
        require_all(theirs > 0, "an empty reference has no normalised distance.")
        distances /= prims.cast(theirs, FLOAT32)
    return prims.from_sizes([batch]), distances


@lowers(ops.AddPositionEncoding)
def add_position_encoding(op: ops.AddPositionEncoding) -> Value:
    prims.require_rank(op.x, 3, what="the padded batch")
    _, steps, features = op.x.shape
    prims.require(dims.equal(features % 2, 0), "there are {} features, which is odd.", features)
    half = features // 2
    ranks = prims.cast(prims.iota(half) + dims.choose(half > 1, 0, 1), FLOAT64)
    periods = 10000.0 ** (ranks / dims.maximum(half - 1, 1))
    angles = prims.cast(prims.iota(steps, 0, 2), FLOAT64) / periods
    waves = prims.concat([prims.apply("sin", angles), prims.apply("cos", angles)], 1)
    return op.x * op.alpha + prims.cast(
        prims.reshape(waves, (steps, features)) * op.beta, op.x.dtype
    )


@lowers(ops.LabelSmooth)
def label_smooth(op: ops.LabelSmooth) -> Value:
    prims.require_kind(op.label, "f")
    classes = op.label.shape[prims.normalize_axis(-1, op.label.rank)]
    prior = 1 / prims.as_value(classes, op.label.dtype)
    if op.prior_dist:
        prior = prims.conform(flat(op.prior_dist), [classes], "`prior_dist`")
    return op.label * (1 - op.epsilon) + prior * op.epsilon


@lowers(ops.FusedSoftmaxMask)
def fused_softmax_mask(op: ops.FusedSoftmaxMask) -> Value:
    return prims.softmax(op.x + prims.cast(op.mask, op.x.dtype), -1)


@lowers(ops.FusedSoftmaxMaskUpperTriangle)
def fused_softmax_mask_upper_triangle(op: ops.FusedSoftmaxMaskUpperTriangle) -> Value:
    prims.require_rank(op.x, 4)
    is_seen = prims.iota(op.x.shape[3]) <= prims.iota(op.x.shape[2], 0, 2)
    return prims.softmax(prims.select(is_seen, op.x, -math.inf), -1)
