"""Special functions over their whole range, against the C library and exact identities."""

import math

import numpy as np
import pytest

import outboard
from graphs import spec
from outboard import ops
from recordings import ENGINES


def evaluate(function, *arrays, engine="interpret"):
    specs = [spec(f"x{k}", None, dtype=x.dtype) for k, x in enumerate(arrays)]
    feeds = {s.name: x for s, x in zip(specs, arrays, strict=True)}
    return ENGINES[engine](outboard.trace(function, specs))(feeds)


def test_lgamma():
    x = np.concatenate([np.geomspace(1e-300, 1e300, 200), np.linspace(-170.3, 20.1, 300)])
    (got,) = evaluate(ops.lgamma, x)
    np.testing.assert_allclose(got, list(map(math.lgamma, x)), rtol=1e-13, atol=1e-13)


@pytest.mark.parametrize("order", [0, 1, 2, 7, 30])
def test_polygamma_steps_by_a_power(order):
    x = np.arange(-40, 60) / 2 + 0.3125
    here, there = evaluate(lambda x: [ops.polygamma(v, order) for v in (x, x + 1)], x)
    step = (-1) ** order * float(math.factorial(order)) / x ** (order + 1)
    assert (np.abs(there - here - step) <= 1e-13 * (np.abs(here) + np.abs(there) + 0.1)).all()


def test_gammaincc_at_whole_and_half_shapes():
    a, x = (grid.ravel() for grid in np.meshgrid([1.0, 2, 3, 10, 150], np.geomspace(1e-3, 500, 60)))
    tails = [
        math.fsum(math.exp(k * math.log(y) - y - math.lgamma(k + 1)) for k in range(int(shape)))
        for shape, y in zip(a, x, strict=True)
    ]
    whole, half = evaluate(lambda a, x: [ops.gammaincc(v, x) for v in (a, a * 0 + 0.5)], a, x)
    np.testing.assert_allclose(whole, tails, rtol=2e-12)
    np.testing.assert_allclose(half, [math.erfc(math.sqrt(y)) for y in x], rtol=2e-12)


def test_erfinv():
    y = np.concatenate([np.geomspace(1e-300, 0.5, 50), 1 - np.geomspace(1e-15, 0.5, 50), [-0.3, 0]])
    np.testing.assert_allclose(list(map(math.erf, evaluate(ops.erfinv, y)[0])), y, rtol=1e-15)


def test_bessel_functions():
    x = np.concatenate([np.geomspace(1e-8, 700, 100), [0, -3]])
    i0, i1, slope = evaluate(lambda x: [ops.i0(x), ops.i1(x), ops.i1e(x * 1e300)], x)
    np.testing.assert_allclose(i0, np.i0(x), rtol=1e-13)
    program = outboard.grad(outboard.trace(ops.i0, [spec("x", None, dtype="float64")]), wrt="x")
    np.testing.assert_allclose(outboard.interpret(program, {"x": x})[0], i1, rtol=1e-12, atol=1e-15)
    np.testing.assert_allclose(slope[:100], (math.tau * x[:100] * 1e300) ** -0.5, rtol=1e-13)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_nextafter_in_every_binade(engine, dtype):
    limits = np.finfo(dtype)
    powers = np.ldexp(np.ones(1, dtype), np.arange(limits.minexp - limits.nmant, limits.maxexp))
    x = np.concatenate([powers, np.nextafter(powers, 0), powers * 1.37, [np.inf]], dtype=dtype)
    x, y = np.tile([*x, *-x], 2), np.repeat([np.inf, -np.inf], 2 * len(x)).astype(dtype)
    np.testing.assert_array_equal(
        evaluate(ops.nextafter, x, y, engine=engine)[0], np.nextafter(x, y)
    )
