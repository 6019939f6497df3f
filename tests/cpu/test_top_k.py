"""The kernel that finds the start of a sorted order gives what a full, stable sort does."""

import numpy as np

import outboard
from graphs import spec
from outboard import ops
from outboard.cpu.target import find_target
from outboard.pipeline import listing
from outboard.program import graph_of


def test_any_count_of_any_row():
    program = outboard.trace(
        lambda x, k: [ops.topk(x, k)[1], ops.topk(x, k, axis=0, largest=False)[1]],
        [spec("x", None, None), spec("k", dtype="int64")],
    )
    packed = listing("packed", graph_of(program), find_target("native"), 1)
    assert packed.count("= top_k(") == 2 and "= argsort(" not in packed
    model, rng = outboard.compile(program), np.random.default_rng(0)
    for _ in range(40):
        shape = rng.integers(1, 150, 2)
        rising = np.arange(shape.prod()).reshape(shape)
        tied = rng.choice([-np.inf, -1, 0, 1, 2, np.inf, np.nan], shape)
        x = [rng.normal(size=shape), rising, -rising, tied][rng.integers(4)].astype(np.float32)
        feeds = {"x": x, "k": rng.integers(rng.choice([min(4, *shape), min(shape)]) + 1)}
        for got, wanted in zip(model.run(feeds), outboard.interpret(program, feeds), strict=True):
            np.testing.assert_array_equal(got, wanted)
