"""Elementwise arithmetic, comparisons and logic."""

import paddle

from blocks import real
from export import Case


def scale(rng):
    shape = [(rng.randint(1, 5), rng.randint(1, 5)) for _ in range(rng.randint(0, 3))]
    factor, bias, after = rng.uniform(-3, 3), rng.uniform(-3, 3), rng.random() < 0.5
    return Case("", "", lambda x: paddle.scale(x, factor, bias, after), real(*shape))


FUZZERS = [scale]
