"""Draws follow their distributions. Each run has a seed, so no test fails by chance."""

import functools
import math

import numpy as np
import pytest

import outboard
from graphs import spec
from outboard import OutboardError, ops

DRAWS = 20_000
# Kolmogorov's bound, which a right sampler exceeds once in 10,000 seeds.
FURTHEST = 2.23 / math.sqrt(DRAWS)


@functools.cache
def program(function, count):
    return outboard.trace(function, [spec(f"x{k}", None, dtype="float64") for k in range(count)])


def draw(function, *parameters):
    feeds = {f"x{k}": np.full(DRAWS, x, "float64") for k, x in enumerate(parameters)}
    return outboard.interpret(program(function, len(feeds)), feeds, seed=1)[0]


def assert_has_chances(draws, chances):
    counts = np.bincount(draws.astype("int64"), minlength=len(chances))
    assert np.abs(np.cumsum(counts) / DRAWS - np.cumsum(chances)).max() < FURTHEST


@pytest.mark.parametrize("mean", [0.01, 0.9, 7, 1234.5])
def test_poisson(mean):
    logs = (k * math.log(mean) - mean - math.lgamma(k + 1) for k in range(2000))
    assert_has_chances(draw(ops.poisson, mean), list(map(math.exp, logs)))


@pytest.mark.parametrize(
    ("count", "p"), [(0, 0.5), (1, 0.3), (9, 0), (9, 1), (12, 0.95), (700, 0.4)]
)
def test_binomial(count, p):
    chances = [math.comb(count, k) * p**k * (1 - p) ** (count - k) for k in range(count + 1)]
    assert_has_chances(draw(ops.binomial, count, p), chances)


@pytest.mark.parametrize("shape", [0.05, 1, 3.5, 1e4])
def test_gamma(shape):
    feeds = {"x0": np.full(DRAWS, float(shape)), "x1": np.sort(draw(ops.standard_gamma, shape))}
    (tails,) = outboard.interpret(program(ops.gammaincc, 2), feeds)
    assert np.abs(tails - np.linspace(1, 0, DRAWS)).max() < FURTHEST


def test_tiny_concentrations_still_give_shares():
    shares = draw(lambda x: ops.dirichlet(ops.reshape(x, [-1, 4])), 1e-5)
    np.testing.assert_allclose(shares.sum(1), 1)
    np.testing.assert_allclose(shares.mean(0), 0.25, atol=0.03)


@pytest.mark.parametrize(
    ("function", "parameters", "message"),
    [
        (ops.poisson, [-1], "a mean is not a number from 0"),
        (ops.poisson, [math.nan], "a mean is not a number from 0"),
        (ops.binomial, [math.inf, 0.5], "a count is not"),
        (ops.binomial, [3, 1.5], "a chance is not"),
        (ops.standard_gamma, [0], "not a positive number"),
    ],
)
def test_a_parameter_that_no_draw_fits_is_an_error(function, parameters, message):
    with pytest.raises(OutboardError, match=message):
        draw(function, *parameters)
