"""Recurrent layers, Viterbi decoding and Fourier transforms."""

import paddle

from blocks import ints, real, recurrent, weight
from export import Case


def size(rng, most=5):
    return rng.randint(1, most), rng.randint(1, most)


def lengths(rng, batch, steps, least, dtype):
    """Lengths for both feeds; the first sequence is never empty."""
    feeds = [
        [rng.randint(least if row else 1, most) for row in range(count)]
        for count, most in zip(batch, steps, strict=True)
    ]
    return ints(*feeds, dtype)


def rnn(rng):
    kind = rng.choice(["LSTM", "GRU", "SimpleRNN"])
    layers, directions, features, width = (rng.randint(1, n) for n in (3, 2, 5, 5))
    batch, steps, time_major = size(rng), size(rng), rng.random() < 0.5
    attrs = {"direction": ["forward", "bidirect"][directions - 1], "time_major": time_major}
    attrs["dropout"] = rng.choice([0.0, 0.5])
    if kind == "SimpleRNN":
        attrs["activation"] = rng.choice(["tanh", "relu"])

    def run(x, state=None, n=None):
        layer = recurrent(getattr(paddle.nn, kind), features, width, layers, **attrs)
        return layer(x, (state, state * 0.5) if kind == "LSTM" and state is not None else state, n)

    x = real(*((steps, batch) if time_major else (batch, steps)), features)
    state, n = real(layers * directions, batch, width), lengths(rng, batch, steps, 0, "int32")
    build, *inputs = rng.choice(
        [(lambda x: run(x), x), (lambda x, n: run(x, None, n), x, n), (run, x, state, n)]
    )
    return Case("", "rnn", build, *inputs)


def viterbi_decode(rng):
    batch, steps, tags, ends = size(rng), size(rng, 7), rng.randint(3, 6), rng.random() < 0.5
    dtype = rng.choice(["float32", "float64"])
    return Case(
        "",
        "",
        lambda x, n: paddle.text.viterbi_decode(x, weight(tags, tags, dtype=dtype), n, ends),
        real(batch, steps, tags, dtype=dtype),
        lengths(rng, batch, steps, 0, "int64"),
    )


def fft_r2c(rng):
    shape = [rng.choice([size(rng, 9), rng.randint(1, 9)]) for _ in range(rng.randint(1, 3))]
    shape[rng.randrange(len(shape))] = rng.choice([4, 7, 257, 300, 514, 1024])
    axes = rng.sample(range(len(shape)), rng.randint(1, len(shape)))
    function = rng.choice([paddle.fft.rfftn, paddle.fft.fftn, paddle.fft.ifftn, paddle.fft.ihfftn])
    norm = rng.choice(["backward", "forward", "ortho"])

    def build(x):
        y = function(x, axes=axes, norm=norm)
        return [paddle.as_real(y), paddle.abs(y), paddle.real(y.unsqueeze(0))]

    return Case("", "fft_r2c", build, real(*shape, dtype=rng.choice(["float32", "float64"])))


FUZZERS = [rnn, viterbi_decode, fft_r2c]
