"""Fourier transforms and frames at many lengths, against NumPy."""

import re
from pathlib import Path

import numpy as np
import pytest

import outboard
from graphs import normal, spec
from outboard import OutboardError, ops, prims
from outboard.ops.dispatch import COMPLEX_RULES
from outboard.program import graph_of
from recordings import ENGINES, assert_agrees

# Around the longest direct product: primes, twice a prime, powers of two, and three factors.
LENGTHS = [1, 2, 3, 16, 255, 256, 257, 512, 514, 1000, 1031, 4097, 70_000]


def pairs(z):
    return np.stack([z.real, z.imag], -1)


@pytest.mark.parametrize("length", LENGTHS)
def test_a_fixed_length_along_any_axis(length):
    rng = np.random.default_rng(length)
    axis, norm = int(rng.integers(2)), str(rng.choice(["backward", "ortho", "forward"]))
    x = np.moveaxis(normal(rng, 2, length, dtype="float64"), 1, axis)

    def function(x):
        half = ops.fft_r2c(x, [axis], norm)
        whole = ops.fft_c2c(ops.make_complex(x, x * x), [axis], norm, forward=False)
        return ops.as_real(half), ops.as_real(whole), ops.fft_c2r(half, [axis], norm, False, length)

    program = outboard.trace(function, [spec("x", *x.shape, dtype="float64")])
    half, whole, back = outboard.interpret(program, {"x": x})
    assert_agrees(half, pairs(np.fft.rfft(x, axis=axis, norm=norm)), 1e-12)
    assert_agrees(whole, pairs(np.fft.ifft(x + 1j * x * x, axis=axis, norm=norm)), 1e-12)
    assert_agrees(back, x, 1e-12)


@pytest.mark.integration
def test_one_compiled_model_takes_every_length():
    program = outboard.trace(lambda x: ops.as_real(ops.fft_r2c(x, [1])), [spec("x", None, None)])
    model, rng = outboard.compile(program), np.random.default_rng(0)
    # A quadratic transform of the last would need terabytes.
    for length in [*LENGTHS, 300_007]:
        x = normal(rng, int(rng.integers(1, 3)), length)
        assert_agrees(model(x)[0], pairs(np.fft.rfft(x.astype("float64"))).astype("float32"), 2e-6)
    with pytest.raises(OutboardError, match=r"fft_r2c.*an empty axis"):
        model(np.zeros((1, 0), "float32"))


@pytest.mark.parametrize("length", [1 << 20, 3**12, 1_000_003])
def test_no_matrix_grows_with_the_length(length):
    program = outboard.trace(lambda x: ops.real(ops.fft_r2c(x, [0])), [spec("x", length)])
    nodes = list(graph_of(program).walk())
    for node in [node for node in nodes if isinstance(node.primitive, prims.Fourier)]:
        nodes += node.primitive.parts(node.result.type).walk()
    depths = [n.operands[0].shape[-1] for n in nodes if isinstance(n.primitive, prims.Matmul)]
    assert depths and max(depths) <= 256


@pytest.mark.parametrize("seed", range(12))
def test_frames_and_their_sum(seed):
    rng = np.random.default_rng(seed)
    length, hop = map(int, rng.integers(1, 9, 2))
    x = normal(rng, 2, length + int(rng.integers(20)))

    def function(x):
        frames = ops.frame(x, length, hop)
        return frames, ops.overlap_add(frames, hop)

    frames, total = outboard.interpret(outboard.trace(function, [spec("x", 2, None)]), {"x": x})
    windows = np.lib.stride_tricks.sliding_window_view(x, length, 1)[:, ::hop]
    expected = np.zeros((2, (windows.shape[1] - 1) * hop + length), "float32")
    for index in range(windows.shape[1]):
        expected[:, index * hop :][:, :length] += windows[:, index]
    np.testing.assert_array_equal(frames, windows.swapaxes(1, 2))
    assert_agrees(total, expected)


def test_a_two_sided_spectrogram():
    def function(x):
        return ops.as_real(ops.stft(x, np.hanning(6).astype("float32"), 6, 2, onesided=False))

    x = normal(np.random.default_rng(0), 2, 11)
    frames = np.lib.stride_tricks.sliding_window_view(x, 6, 1)[:, ::2] * np.hanning(6)
    (got,) = ENGINES["interpret"](outboard.trace(function, [spec("x", 2, None)]))({"x": x})
    assert_agrees(got, pairs(np.fft.fft(frames).swapaxes(1, 2)).astype("float32"))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: ops.fft_r2c(x, [1, -1]), "once each"),
        (lambda x: ops.fft_c2r(ops.fft_r2c(x[:, :1], [1]), [1]), "would have 0 points"),
        (lambda x: ops.frame(x, 9, 1), "5 samples do not fill a frame of 9"),
        (lambda x: ops.frame(x, 2, 0), "`hop_length` is 0"),
        (lambda x: ops.as_complex(x), "axis 1 of the tensor of pairs is 5"),
    ],
)
def test_refusals(function, message):
    with pytest.raises(OutboardError, match=message):
        outboard.trace(function, [spec("x", 2, 5)])


def test_the_manual():
    page = (Path(__file__).parents[2] / "docs" / "mathematics.md").read_text()
    table = page.partition("| Kind |")[2].partition("\n\n")[0]
    assert set(re.findall(r"`(\w+)`", table)) == set(COMPLEX_RULES)
    exec(page.partition("```python")[2].partition("```")[0], names := {})
    np.testing.assert_allclose(names["y"], 1024, rtol=1e-5)
