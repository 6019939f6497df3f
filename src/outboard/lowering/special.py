"""Special functions, as sums of a fixed number of terms in float64.

The terms lie along a new first axis. So a formula is a few nodes, and so are its derivatives.
Where `select` picks between formulas, each gets an argument at which it is finite.
"""

from __future__ import annotations

import math

import numpy as np
import numpy.typing as npt

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Value
from outboard.ir.types import FLOAT64
from outboard.lowering.numeric import as_float, wide
from outboard.ops.dispatch import lowers
from outboard.ops.records import special as ops
from outboard.prims import apply, equal, select

# Lanczos's approximation, for g = 7.
_LANCZOS = (
    *(676.5203681218851, -1259.1392167224028, 771.32342877765313, -176.61502916214059),
    *(12.507343278686905, -0.13857109526572012, 9.9843695780195716e-6, 1.5056327351493116e-7),
)
_LANCZOS_CONSTANT, _LANCZOS_SHIFT = 0.99999999999980993, 6.5
# After this many terms of Hurwitz's zeta function, these even Bernoulli numbers give the rest.
_DIRECT_TERMS = 12
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)
# Higher orders have factorials that overflow.
_HIGHEST_ORDER = 170
# An integrand is dropped where it has fallen by e to this power.
_DECAY = 40
_SERIES_LIMIT, _SERIES_TERMS, _GAUSS_POINTS = 2, 24, 48
# Midpoints for the Bessel integrals, whose peak ends at this angle over the root of x.
_BESSEL_POINTS, _BESSEL_REACH = 24, 14.1
_WINITZKI = 0.147


def _terms(numbers: npt.ArrayLike, x: Value) -> Value:
    return prims.along(prims.constant(numbers, FLOAT64), 0, x.rank + 1)


def _sum(terms: Value) -> Value:
    return prims.reduce("add", terms, [0])


def _log(x: Value) -> Value:
    return apply("log", x)


def log_gamma(x: Value) -> Value:
    """For positive float64."""
    fractions = _terms(_LANCZOS, x) / (x + _terms(np.arange(1, len(_LANCZOS) + 1), x))
    shifted = x + (_LANCZOS_SHIFT + 1)
    series = (_sum(fractions) + _LANCZOS_CONSTANT) * math.sqrt(math.tau)
    return (x + 0.5) * _log(shifted) - shifted + _log(series) - _log(x)


@lowers(ops.Lgamma)
def lgamma(op: ops.Lgamma) -> Value:
    x = wide(given := as_float(op.x))
    is_positive = x > 0
    direct = log_gamma(select(is_positive, x, 1 - x))
    sine = apply("sin", select(is_positive, 0.5, x - apply("rint", x)) * math.pi)
    result = select(is_positive, direct, _log(math.pi / abs(sine)) - direct)
    return prims.cast(select(equal(abs(x), math.inf), math.inf, result), given.dtype)


def _hurwitz(order: int, x: Value) -> Value:
    """The sum of (x + k) ** -order over k from 0, for positive x. At order 1, -digamma(x)."""
    end, steps = x + _DIRECT_TERMS, 2 * np.arange(1, len(_BERNOULLI) + 1)
    weights = [
        b * math.comb(order + k - 2, k - 1) / k for b, k in zip(_BERNOULLI, steps, strict=True)
    ]
    corrections = _terms([0.5, *weights], x) * end ** _terms([-order, *(1 - order - steps)], x)
    integral = -_log(end) if order == 1 else end ** (1 - order) / (order - 1)
    return _sum((x + _terms(np.arange(_DIRECT_TERMS), x)) ** -order) + integral + _sum(corrections)


def _polygamma(order: int, given: Value) -> Value:
    if not 0 <= order <= _HIGHEST_ORDER:
        raise OperandError(f"`n` is {order}, but must be from 0 to {_HIGHEST_ORDER}.")
    x, sign = wide(given), (-1) ** (order + 1)
    is_negative, fraction = x < 0, x - apply("floor", x)
    # The sum over all integers k has period 1, which leads from negative x to positive.
    arguments = [
        select(is_negative, *pair) for pair in ((fraction, x), (1 - fraction, x), (1 - x, x))
    ]
    sums = _hurwitz(order + 1, prims.stack(arguments, 0))
    total = sums[0] + select(is_negative, (sums[1] - sums[2]) * sign, 0)
    if order == 0:
        total = select(is_negative & equal(fraction, 0), math.nan, total)
    return prims.cast(total * float(sign * math.factorial(order)), given.dtype)


@lowers(ops.Digamma)
def digamma(op: ops.Digamma) -> Value:
    return _polygamma(0, as_float(op.x))


@lowers(ops.Polygamma)
def polygamma(op: ops.Polygamma) -> Value:
    return _polygamma(op.n, as_float(op.x))


def _gamma_series(a: Value, x: Value) -> Value:
    """The lower incomplete gamma function over x ** a * exp(-x), for small x."""
    steps = _terms(np.arange(_SERIES_TERMS), x)
    return _sum(apply("exp", steps * _log(x) - prims.accumulate("add", _log(a + steps), 0)))


def _gamma_tail(a: Value, x: Value) -> Value:
    """Likewise for the side of x that lacks the integrand's peak, by quadrature over log t."""
    is_upper, ratio = x >= a, _DECAY / x
    side, width = prims.cast(is_upper, FLOAT64) * 2 - 1, apply("sqrt", ratio * 2)
    reach = select(is_upper, apply("log1p", ratio + width), ratio + width)
    reach = prims.minimum(reach, _DECAY / prims.maximum(abs(x - a), 1e-3))
    points, weights = np.polynomial.legendre.leggauss(_GAUSS_POINTS)
    steps = _terms((points + 1) / 2, x) * (reach * side)
    return (
        _sum(apply("exp", a * steps - x * apply("expm1", steps)) * _terms(weights / 2, x)) * reach
    )


@lowers(ops.Gammaincc)
def gammaincc(op: ops.Gammaincc) -> Value:
    shape, start = prims.broadcast_together(wide(op.x), wide(op.y))
    is_none, is_all = (
        equal(start, math.inf) | equal(shape, 0),
        equal(start, 0) | equal(shape, math.inf),
    )
    a, x = (select(is_none | is_all, 1, v) for v in (shape, start))
    is_small = x < _SERIES_LIMIT
    series = _gamma_series(a, select(is_small, x, 1))
    tail = _gamma_tail(a, select(is_small, _SERIES_LIMIT, x))
    share = select(is_small, series, tail) * apply("exp", a * _log(x) - x - log_gamma(a))
    result = prims.clip(select(is_small | (x < a), 1 - share, share), 0, 1)
    return prims.cast(select(is_all, 1, select(is_none, 0, result)), op.x.dtype)


def inverse_erf(y: Value) -> Value:
    """Winitzki's estimate, and Halley's steps from there."""
    is_end = abs(y) >= 1
    inner = select(is_end, 0, y)
    log = _log((1 - inner) * (1 + inner))
    middle = log * 0.5 + 2 / (math.pi * _WINITZKI)
    square = prims.maximum(apply("sqrt", middle * middle - log / _WINITZKI) - middle, 0)
    # Rounded, it has no derivative, and the steps supply the right one.
    size = apply("rint", apply("sqrt", square) * 4096) / 4096
    x = select(y < 0, -size, size)
    for _ in range(2):
        step = (apply("erf", x) - inner) * apply("exp", x * x) * (math.sqrt(math.pi) / 2)
        x -= step / (1 + x * step)
    return select(is_end, select(y < 0, -math.inf, prims.constant(math.inf)), x)


@lowers(ops.Erfinv)
def erfinv(op: ops.Erfinv) -> Value:
    return prims.cast(inverse_erf(wide(op.x)), op.x.dtype)


@lowers(ops.I0, ops.I0e, ops.I1, ops.I1e)
def bessel(op: ops.I0 | ops.I0e | ops.I1 | ops.I1e) -> Value:
    """The midpoint rule converges geometrically on integrals of exp(x cos t) over a period."""
    x, is_scaled = wide(given := as_float(op.x)), isinstance(op, ops.I0e | ops.I1e)
    # Unscaled, the function is smooth at 0, and one side's formula has all its derivatives there.
    size = abs(x) if is_scaled else select(x < 0, -x, x)
    size = prims.minimum(size, float(np.finfo(FLOAT64).max))
    reach = _BESSEL_REACH / apply("sqrt", prims.maximum(size, (_BESSEL_REACH / math.pi) ** 2))
    sines = apply(
        "sin", _terms((np.arange(_BESSEL_POINTS) + 0.5) / (2 * _BESSEL_POINTS), x) * reach
    )
    squares = sines * sines
    heights = apply("exp", squares * size * -2)
    if isinstance(op, ops.I1 | ops.I1e):
        heights *= squares * select(x < 0, -size, select(x > 0, size, x)) * (1 - squares) * 4
    result = _sum(heights) * reach / (math.pi * _BESSEL_POINTS)
    if not is_scaled:
        half = apply("exp", size * 0.5)  # The whole would overflow before the result does.
        result = result * half * half
    return prims.cast(result, given.dtype)
