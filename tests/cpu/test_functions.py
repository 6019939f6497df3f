"""The vector functions are accurate everywhere, and integers never trap."""

import itertools

import numpy as np
import pytest

import outboard
from graphs import assert_engines_agree, spec
from outboard import prims

SPECIAL = [0.0, -0.0, 1, -1, np.inf, -np.inf, np.nan, 88.72, 88.73, -87.3, -104, -0.9999999]


@pytest.mark.parametrize("name", ["exp", "expm1", "log", "log1p", "tanh", "erf"])
def test_polynomials_are_within_a_few_roundings(name):
    magnitudes = np.concatenate([np.geomspace(1e-36, 3e38, 20001), np.linspace(0, 10, 20001)])
    x = np.concatenate([SPECIAL, magnitudes, -magnitudes, SPECIAL]).astype("float32")
    single, double = (
        outboard.trace(lambda x: prims.apply(name, x), [spec("x", None, dtype=dtype)])
        for dtype in ("float32", "float64")
    )
    with np.errstate(over="ignore"):
        exact = outboard.interpret(double, {"x": x})[0].astype("float32")
    (got,) = outboard.compile(single)(x)
    limits = np.finfo("float32")
    np.testing.assert_allclose(got, exact, rtol=4 * limits.eps, atol=limits.tiny)


def test_activations_are_within_a_few_roundings_and_saturate_exactly():
    magnitudes = np.concatenate([np.geomspace(1e-30, 3e38, 20001), np.linspace(0, 90, 20001)])
    x = np.concatenate([SPECIAL, magnitudes, -magnitudes]).astype("float32")
    single, double = (
        outboard.trace(lambda x: [prims.sigmoid(x), prims.gelu(x)], [spec("x", None, dtype=dtype)])
        for dtype in ("float32", "float64")
    )
    (sigmoid, gelu), exact = outboard.compile(single)(x), outboard.interpret(double, {"x": x})
    limits = np.finfo("float32")
    np.testing.assert_allclose(sigmoid, exact[0], rtol=4 * limits.eps, atol=limits.tiny)
    small = np.abs(x) < 6
    assert (np.abs(gelu[small] - exact[1][small]) <= 3 * limits.eps * np.abs(x[small])).all()
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(gelu[~small], (x * (x > 0))[~small])
    assert not sigmoid[x < -89].any()


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "int64"])
def test_integer_arithmetic_at_the_limits(dtype):
    def function(x, y):
        names = "add", "multiply", "divide", "floor_divide", "modulo", "maximum", "less"
        return [prims.apply("abs", x), *(prims.apply(name, x, y) for name in names)]

    limits = np.iinfo(dtype)
    values = [n for n in (limits.min, -7, -1, 1, 2, 7, limits.max) if n >= limits.min and n]
    program = outboard.trace(function, [spec(name, "n", dtype=dtype) for name in "xy"])
    x, y = np.array(list(itertools.product(values, values)), dtype).T
    model = assert_engines_agree(program, [x, y])
    with pytest.raises(outboard.OutboardError, match="divided by zero"):
        model(x, y * 0)


def test_casts_of_values_that_do_not_fit():
    dtypes = map(np.dtype, ["bool", "uint8", "int16", "int32", "int64", "float16", "float64"])
    program = outboard.trace(lambda x: [prims.cast(x, d) for d in dtypes], [spec("x", None)])
    assert_engines_agree(program, [np.array([*SPECIAL, 300.7, -3e9, 1e20], "f")], tolerance=0)


def test_nan_survives_comparisons():
    def function(x):
        both = prims.maximum(x, prims.flip(x, 0)), prims.minimum(prims.flip(x, 0), x)
        return [*both, prims.clip(x, 0, 6), prims.reduce("maximum", x, [0]), prims.softmax(x, 0)]

    feeds = ([np.where(np.arange(41) == at, np.nan, 1).astype("f")] for at in (0, 13, 40))
    assert_engines_agree(outboard.trace(function, [spec("x", None)]), *feeds)


def test_seeded_draws_are_exact_after_scaling():
    def function(x):
        return prims.uniform(x.shape, x.dtype, seed=42) * 0.7 + 0.1

    program = outboard.trace(function, [spec("x", None)])
    assert_engines_agree(program, [np.zeros(1000, "f")], tolerance=0)
