"""Paddle's answers at the edges of the number range, on every engine. They are Paddle 3.3.1's."""

import numpy as np
import pytest

import outboard
from graphs import conv, normal, spec, weights
from onnx_runs import runner
from outboard import ops
from recordings import ALL_ENGINES, ENGINES

EXPORTS_TOO = ALL_ENGINES | {"onnx": lambda program: runner(outboard.to_onnx(program))}


@pytest.mark.parametrize("engine", ALL_ENGINES)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_relu_turns_nan_into_zero(engine, dtype):
    x = np.resize(np.array([np.nan, -np.inf, -1, 2, np.inf], dtype), 35)
    program = outboard.trace(ops.relu, [spec("x", None, dtype=dtype)])
    (got,) = ALL_ENGINES[engine](program)({"x": x})
    np.testing.assert_array_equal(got, np.resize([0, 0, 0, 2, np.inf], 35))


@pytest.mark.parametrize("engine", ENGINES)
def test_relu_keeps_one_nan_pixel_from_a_whole_image(engine):
    def network(x):
        y = ops.relu(conv(x, weights(rng, 16, 3, 3, 3), padding=1))
        return y * ops.mean(y, [2, 3], keepdim=True)

    rng = np.random.default_rng(0)
    x = normal(rng, 1, 3, 12, 12)
    x[0, 0, 5, 5] = np.nan
    (got,) = ENGINES[engine](outboard.trace(network, [spec("x", 1, 3, None, None)]))({"x": x})
    assert np.isfinite(got).all() and not got[..., 4:7, 4:7].any() and got.any()


@pytest.mark.parametrize("engine", EXPORTS_TOO)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_softmax_counts_no_logit_as_over_64_below_the_largest(engine, dtype):
    def function(x):
        return ops.log(ops.softmax(x)), ops.log(ops.softmax(ops.transpose(x, [1, 0]), 0))

    x = np.array([[7, -43, -63, -83, -193, -np.inf] + [-1e4] * 13], dtype)
    program = outboard.trace(function, [spec("x", 1, None, dtype=dtype)])
    for logs in EXPORTS_TOO[engine](program)({"x": x}):
        np.testing.assert_allclose(logs.ravel(), [0, -50] + [-64] * 17, atol=1e-4)
