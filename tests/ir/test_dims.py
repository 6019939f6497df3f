"""The algebra of sizes agrees with plain integers."""

import operator
import random

import pytest

from outboard.ir import Symbol, dims
from outboard.ir.shapes import ravel, reshape_groups, reshape_index, unravel

H, W, N = (Symbol(name).dim for name in "hwn")
SIGNED = Symbol("signed", dims.UNBOUNDED).dim
SMALL = Symbol("small", (0, 7)).dim
FUNCTIONS = [
    (operator.add, operator.add),
    (operator.sub, operator.sub),
    (operator.mul, operator.mul),
    (dims.maximum, max),
    (dims.minimum, min),
    (lambda a, b: dims.choose(a >= 0, b, a + 1), lambda a, b: b if a >= 0 else a + 1),
    (lambda a, b: dims.floordiv(a, dims.maximum(b, 1)), lambda a, b: a // max(b, 1)),
]


def expression(rng, values, depth):
    """A random dim, and its value."""
    if depth == 0 or rng.random() < 0.15:
        return rng.choice([*values.items(), *[(number := rng.randint(-4, 9), number)] * 2])
    a, a_value = expression(rng, values, depth - 1)
    if rng.random() < 0.35:
        function, divisor = (
            rng.choice([operator.floordiv, operator.mod]),
            rng.choice([2, 3, 4, 8, -2]),
        )
        return function(a, divisor), function(a_value, divisor)
    (b, b_value), (symbolic, plain) = expression(rng, values, depth - 1), rng.choice(FUNCTIONS)
    return symbolic(a, b), plain(a_value, b_value)


def test_random_expressions_keep_their_values_and_bounds():
    rng = random.Random(0)
    for _ in range(2000):
        values = {H: rng.randint(0, 40), W: rng.randint(0, 3), SMALL: rng.randint(0, 7)}
        values[SIGNED] = rng.randint(-9, 9)
        dim, expected = expression(rng, values, 4)
        substitution = dims.Substitution({dims.as_symbol(d): n for d, n in values.items()})
        assert substitution(dim) == expected, dim
        low, high = dims.bounds(dim)
        assert low <= expected <= high, dim


def test_equal_sizes_are_spelled_alike():
    assert (H + W) * (H - W) == H * H - W * W
    assert ((H - 1) // 2 + 1 - 1) // 2 + 1 == (H + 3) // 4
    assert (N * (W + 1) * 6) // (3 * W + 3) == 2 * N
    assert (8 * H + SMALL) // 16 == H // 2


def test_an_unknown_size_has_no_truth_value_or_order():
    with pytest.raises(TypeError):
        bool(H)
    with pytest.raises(TypeError):
        sorted([H, W])


def test_two_unknown_sizes_broadcast_either_way():
    both = dims.broadcast(H, W)
    assert dims.broadcast(both, H) == both
    for h, w, expected in [(1, 5, 5), (5, 1, 5), (0, 1, 0), (1, 1, 1)]:
        assert dims.Substitution({dims.as_symbol(H): h, dims.as_symbol(W): w})(both) == expected
    assert dims.broadcast(H, 2 * W) == 2 * W


def test_deep_nesting_stays_small():
    size = H
    for _ in range(200):
        size = dims.clamp(size - W, 0, size + SIGNED)
    assert len(str(size)) < 2000


def test_walking_a_flat_position_needs_no_division():
    position, shape = Symbol("p").dim, (N, H, 1, W + 1, 24)
    assert ravel(unravel(position, shape), shape) == position


def test_reshape_groups():
    assert reshape_groups((N, 1, H, W, 12), (N, H * W, 3, 4)) == [
        ([0], [0]),
        ([2, 3], [1]),
        ([4], [2, 3]),
    ]
    assert reshape_index((1, 2, 3), (2, 3, 4), (6, 2, 2)) == (5, 1, 1)
