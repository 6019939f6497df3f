"""Losses over alignments, by the forward algorithm."""

from __future__ import annotations

from outboard import prims
from outboard.ir import Value, dims
from outboard.ir.types import FLOAT64, INT64
from outboard.lowering.checking import require_all
from outboard.lowering.decoding import lengths_of
from outboard.lowering.numeric import wide
from outboard.ops.dispatch import lowers
from outboard.ops.records import alignment_losses as ops

# The logarithm of no chance. Infinity would make NaN of differences and derivatives.
_NEVER = -1e100


def _logsumexp(x: Value, axis: int) -> Value:
    # Any shift near the maximum will do. A whole number has no derivative to carry.
    shift = prims.apply("floor", prims.reduce("maximum", x, [axis], keep=True))
    total = prims.reduce("add", prims.apply("exp", x - shift), [axis], keep=True)
    return shift + prims.apply("log", total)


def _either(*logs: Value) -> Value:
    return _logsumexp(prims.stack(logs, 0), 0)[0]


def _moved(rows: Value, distance: int, fill: float = _NEVER) -> Value:
    return prims.narrow(prims.pad(rows, [(0, 0), (distance, 0)], fill), 1, 0, rows.shape[1])


def _taken(rows: Value, places: Value) -> Value:
    return prims.gather(rows, *prims.indices_along(places, 1))


def _labels(given: Value, lengths: Value, blank: int) -> Value:
    """With blanks for whatever pads them, and one more at the end."""
    prims.require_kind(given, "i")
    labels = prims.conform(prims.cast(given, INT64), (lengths.shape[0], given.shape[1]), "`label`")
    labels = prims.select(prims.iota(labels.shape[1]) < lengths, labels, blank)
    return prims.pad(labels, [(0, 0), (0, 1)], blank)


@lowers(ops.Warpctc)
def warpctc(op: ops.Warpctc) -> Value:
    steps, batch = op.logits.shape[:2]
    durations = lengths_of(op.logits_length, batch, steps, "logits_length")
    prims.require_rank(op.logits, 3, what="`logits`")
    prims.require_rank(op.label, 2, what="`label`")
    lengths = lengths_of(op.labels_length, batch, op.label.shape[1], "labels_length")
    # A state for each label, and for each blank around them.
    states = prims.iota(2 * op.label.shape[1] + 1)
    labels = prims.gather(_labels(op.label, lengths, op.blank), states / 2, axis=1)
    classes = prims.select(prims.apply("modulo", states, 2) > 0, labels, op.blank)
    may_skip = ~prims.equal(classes, _moved(classes, 2, op.blank))
    logits = wide(op.logits)
    emitted = prims.gather(logits, prims.iota(batch, 0, 2), classes, axis=1) - _logsumexp(logits, 2)

    def advance(time: Value, logs: Value) -> list[Value]:
        skipped = prims.select(may_skip, _moved(logs, 2), _NEVER)
        following = _either(logs, _moved(logs, 1), skipped) + prims.gather(emitted, time)
        return [prims.select(time < durations, prims.maximum(following, _NEVER), logs)]

    start = prims.select(states > 0, _NEVER, prims.full(classes.shape, 0, logits.dtype))
    (logs,) = prims.repeat(steps, [start], advance)
    total = _either(_taken(logs, lengths * 2), _taken(_moved(logs, 1), lengths * 2))
    return prims.cast(prims.select(total < _NEVER / 2, 0, -total), op.logits.dtype)


@lowers(ops.Warprnnt)
def warprnnt(op: ops.Warprnnt) -> Value:
    prims.require_rank(op.x, 4, what="`x`")
    prims.require_rank(op.label, 2, what="`label`")
    batch, steps, width, _ = op.x.shape
    prims.require_equal(op.label.shape[1] + 1, width, "the number of labels plus one")
    durations = lengths_of(op.input_lengths, batch, steps, "input_lengths")
    require_all(durations > 0, "one of `input_lengths` is 0, so nothing can be emitted.")
    lengths = lengths_of(op.label_lengths, batch, width - 1, "label_lengths")
    labels = prims.reshape(_labels(op.label, lengths, op.blank), (batch, width))
    rows, done = prims.iota(batch, 0, 2), prims.iota(width)

    def advance(diagonal: Value, logs: Value) -> list[Value]:
        """Cells whose time and label count have one sum depend only on those of the sum before."""
        times = diagonal - done
        at = prims.clip(times, 0, dims.maximum(steps - 1, 0))
        waited, emitted = (
            prims.select(
                times < durations, logs + wide(prims.gather(op.x, rows, at, done, k)), _NEVER
            )
            for k in (prims.constant(op.blank, INT64), labels)
        )
        following = _either(*(prims.maximum(x, _NEVER) for x in (waited, _moved(emitted, 1))))
        return [prims.select(diagonal < durations + lengths, following, logs)]

    start = prims.select(done > 0, _NEVER, prims.full((batch, width), 0, FLOAT64))
    (logs,) = prims.repeat(steps + width - 1, [start], advance)
    return prims.cast(-_taken(logs, lengths)[:, 0], op.x.dtype)
