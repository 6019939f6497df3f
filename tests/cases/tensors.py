"""Random shapes, tensors and indices, for the fuzzers of operators that only move elements."""

import numpy as np
import paddle

from blocks import drawn, flags, ints, real, whole
from export import LEGACY, Case

NUMBERS = ("float32", "float32", "float64", "int32", "int64")
DTYPES = (*NUMBERS, "bool")


def case(build, *inputs, **options):
    return Case("", "", build, *inputs, **options)


def any_size(rng, least=1):
    first = rng.randint(least, 5)
    return (first, first if rng.random() < 0.5 else rng.randint(least, 5))


def any_shape(rng, least_rank=1, most_rank=4, empty=False):
    """Pairs of sizes. Paddle 2.6 supports empty tensors too patchily to be an oracle for them."""
    least = 0 if empty and not LEGACY and rng.random() < 0.3 else 1
    return [any_size(rng, least) for _ in range(rng.randint(least_rank, most_rank))]


def any_axis(rng, shape):
    return rng.randrange(-len(shape), len(shape))


def some_axes(rng, shape, least=1):
    return rng.sample(range(len(shape)), rng.randint(least, len(shape)))


def with_size(shape, axis, size):
    changed = list(shape)
    changed[axis] = size
    return changed


def filled_with(dtype, shape):
    if dtype == "bool":
        return flags(*shape)
    return (real if "float" in dtype else whole)(*shape, dtype=dtype)


def any_tensor(rng, shape, dtypes=DTYPES):
    return filled_with(rng.choice(dtypes), shape)


def distinct(shape, dtype):
    """No ties, which Paddle breaks in no fixed way."""
    return drawn(shape, dtype, lambda n: np.random.permutation(int(np.prod(n))).reshape(n) - 4)


def any_index(rng, shape, size):
    """Positions on an axis. Paddle 2.6 takes no negative ones."""
    low = -min(size) if not LEGACY and rng.random() < 0.5 else 0
    return whole(*shape, low=low, high=min(size), dtype=rng.choice(["int32", "int64"]))


def sizes_case(rng, function, x, first, second, forms=("constant", "tensor", "list")):
    """function(x, sizes), with constant sizes, a tensor of them, or a list that mixes both."""
    form = rng.choice(forms)
    if form == "constant" or not first:
        return case(lambda x: function(x, list(first)), x)
    if form == "tensor":
        return case(lambda x, s: function(x, s), x, ints(first, second))
    read = [a != b or i == 0 for i, (a, b) in enumerate(zip(first, second, strict=True))]

    def build(x, s):
        return function(
            x, [paddle.slice(s, [0], [i], [i + 1]) if read[i] else n for i, n in enumerate(first)]
        )

    return case(build, x, ints(first, second))
