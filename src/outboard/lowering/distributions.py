"""Draws with tensors for parameters, by rejection."""

from __future__ import annotations

import math
from collections.abc import Callable

from outboard import prims
from outboard.ir import Dim, Value
from outboard.ir.types import FLOAT64, INT64
from outboard.lowering.checking import require_all
from outboard.lowering.numeric import is_finite, wide
from outboard.lowering.positions import flat
from outboard.lowering.random import exponentials
from outboard.lowering.special import log_gamma
from outboard.ops.dispatch import lowers
from outboard.ops.records import distributions as ops
from outboard.prims import apply, select

# Beyond this, float64 cannot tell the chances of neighbouring counts apart.
_LARGEST_COUNT = 2**36


def _until_accepted(count: Dim, propose: Callable[[Value], tuple[Value, Value]]) -> Value:
    """`propose` takes the positions that still wait, and gives candidates and which are accepted.

    Only those are tried again, so the work is in proportion to `count`.
    """

    def trip(waiting: Value, draws: Value) -> list[Value]:
        candidates, is_accepted = propose(waiting)
        rest = prims.gather(waiting, prims.true_positions(~is_accepted))
        return [
            prims.from_sizes(rest.size) > 0,
            rest,
            prims.scatter("set", draws, candidates, waiting),
        ]

    start = [prims.iota(count), prims.full([count], 0, FLOAT64)]
    return prims.while_loop(prims.from_sizes(count) > 0, start, trip)[1]


def _log_concave(modes: Value, log_chance: Callable[[Value, Value], Value]) -> Value:
    """Devroye's method for any log-concave distribution of counts. It takes 4 to 5 tries.

    `log_chance` takes counts, and the positions of their distributions.
    """
    peaks = log_chance(modes, prims.iota(modes.size))

    def propose(at: Value) -> tuple[Value, Value]:
        noise, peak = prims.uniform((4, at.size), FLOAT64), prims.gather(peaks, at)
        height = apply("exp", peak)
        flat_part = height * 0.5 + 1
        is_flat = noise[0] * (flat_part + 1) <= flat_part
        excess = select(is_flat, 0, -apply("log1p", -noise[1]))
        distance = apply("rint", select(is_flat, noise[1] * flat_part, flat_part + excess) / height)
        counts = prims.gather(modes, at) + select(noise[2] < 0.5, -distance, distance)
        ratios = log_chance(prims.maximum(counts, 0), at) - peak
        return counts, (counts >= 0) & (apply("log1p", -noise[3]) - excess <= ratios)

    return _until_accepted(modes.size, propose)


def _times_log(count: Value, x: Value) -> Value:
    return select(count > 0, count * apply("log", x), 0)


def _require_countable(x: Value, what: str) -> None:
    require_all((x >= 0) & (x <= _LARGEST_COUNT), f"{what} is not a number from 0 to 2^36.")


@lowers(ops.Poisson)
def poisson(op: ops.Poisson) -> Value:
    _require_countable(means := flat(wide(op.x)), "a mean")

    def log_chance(counts: Value, at: Value) -> Value:
        mean = prims.gather(means, at)
        return _times_log(counts, mean) - mean - log_gamma(counts + 1)

    counts = prims.cast(_log_concave(apply("floor", means), log_chance), INT64)
    return prims.reshape(prims.cast(counts, op.x.dtype), op.x.shape)


@lowers(ops.Binomial)
def binomial(op: ops.Binomial) -> Value:
    given = prims.broadcast_together(prims.cast(op.count, FLOAT64), wide(op.prob))
    trials, chances = apply("floor", flat(given[0])), flat(given[1])
    _require_countable(trials, "a count")
    require_all((chances >= 0) & (chances <= 1), "a chance is not a number from 0 to 1.")

    def log_chance(hits: Value, at: Value) -> Value:
        total, chance = prims.gather(trials, at), prims.gather(chances, at)
        misses = prims.maximum(total - hits, 0)
        ways = log_gamma(prims.stack([total, hits, misses], 0) + 1)
        log = (
            ways[0] - ways[1] - ways[2] + _times_log(hits, chance) + _times_log(misses, 1 - chance)
        )
        return select(hits <= total, log, -math.inf)

    modes = prims.minimum(apply("floor", (trials + 1) * chances), trials)
    return prims.reshape(prims.cast(_log_concave(modes, log_chance), INT64), given[0].shape)


def _log_gammas(given: Value) -> Value:
    """Marsaglia and Tsang's method for shape + 1, and a step down. Small draws need logarithms."""
    shapes = flat(wide(given))
    require_all((shapes > 0) & is_finite(shapes), "a parameter is not a positive number.")
    centres = shapes + 2 / 3
    slopes = 1 / apply("sqrt", centres * 9)

    def propose(at: Value) -> tuple[Value, Value]:
        noise = prims.uniform((3, at.size), FLOAT64)
        radius = apply("sqrt", apply("log1p", -noise[0]) * -2)
        normal = radius * apply("cos", noise[1] * math.tau)
        step = normal * prims.gather(slopes, at)
        # This is 1 - v + log v for v = (1 + step) ** 3, and keeps its digits at large shapes.
        gap = (apply("log1p", step) - step) * 3 - step * step * (step + 3)
        bound = normal * normal * 0.5 + prims.gather(centres, at) * gap
        return normal, (step > -1) & (apply("log1p", -noise[2]) <= bound)

    steps = _until_accepted(shapes.size, propose) * slopes
    logs = apply("log", centres) + apply("log1p", steps) * 3
    return prims.reshape(logs - exponentials(shapes.shape, FLOAT64) / shapes, given.shape)


@lowers(ops.StandardGamma)
def standard_gamma(op: ops.StandardGamma) -> Value:
    return prims.cast(apply("exp", _log_gammas(op.x)), op.x.dtype)


@lowers(ops.Dirichlet)
def dirichlet(op: ops.Dirichlet) -> Value:
    return prims.cast(prims.softmax(_log_gammas(op.alpha), -1), op.alpha.dtype)
