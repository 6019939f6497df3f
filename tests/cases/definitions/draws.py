"""Seeded random numbers, bit for bit, with each way of giving a shape."""

import paddle
from paddle.tensor.random import gaussian

from blocks import N, given, ints, real, repeat
from export import Case

DTYPES = ("float32", "float64")


def draws(shape, seed):
    uniforms = [paddle.uniform(shape, dtype, -0.3, 2.1, seed) for dtype in DTYPES]
    return uniforms + [gaussian(shape, 0.3, 2.1, seed, dtype) for dtype in DTYPES]


def case(name, build, *inputs):
    return Case(f"draws.{name}", "uniform_random/uniform", build, *inputs, tol=0, constant=True)


CASES = [
    case("attribute", lambda x: [x * 2, *draws([3, 700], 1)], real(N)),
    case("scalar", lambda x: [x * 2, *draws([], 2**31 - 1)], real(N)),
    case("tensor", lambda shape: draws(shape, -5), ints([2, 3], [9, 40])),
    case("list", lambda x, n: draws([paddle.shape(x)[0], 4, n], 3), real(N), ints([5], [1])),
    case(
        "computed_range",
        lambda low, high: paddle.uniform([40], "float32", low, high, 4),
        given([-0.7], [3.1]),
        given([0.2], [9.9]),
    ),
    case(
        "loop",
        lambda x, n: repeat(n, lambda i, y: [y * 2 + paddle.uniform([3], seed=6)], x * 2),
        real(3),
        ints([2], [4], "int64"),
    ),
]
