"""Branches and loops hand memory over without losing or sharing it."""

import numpy as np
import pytest

import outboard
from graphs import assert_engines_agree, spec
from outboard import prims

X, COUNT = spec("x", None), spec("count", dtype="int64")
FEEDS = [[np.arange(n, dtype="f") + 1, count] for n, count in [(3, 0), (3, 1), (50, 4), (2, 5)]]


@pytest.mark.parametrize(
    "body",
    [
        lambda x, a, b, c: [b, c, a],
        lambda x, a, b, c: [a + b, *[a + c] * 2],
        lambda x, a, b, c: [x, a, a],
        lambda x, a, b, c: [prims.concat([a, b], 0), prims.narrow(c, 0, 0, 1), b * 2],
        lambda x, a, b, c: prims.cond(
            prims.mean(a, [0]) > 4, lambda: [b, b, x], lambda: [c, a, b * 3]
        ),
    ],
    ids=["rotate", "repeat", "capture", "resize", "branch"],
)
def test_loop_values(body):
    def function(x, count):
        return [x, *prims.repeat(count, [x, x * 2, x * 3], lambda _, *values: body(x, *values))]

    assert_engines_agree(outboard.trace(function, [X, COUNT]), *FEEDS)


def test_a_scatter_reuses_only_a_table_that_nothing_else_reads():
    def function(x, count):
        backwards = prims.flip(prims.iota(x.size), 0)
        kept, own = x + 1, x + 2
        reversed_twice = prims.repeat(
            count, [x], lambda _, y: [prims.scatter("set", y, y, backwards)]
        )
        return [
            *(prims.scatter("add", table, x, backwards) for table in (x, kept, x + 3)),
            prims.scatter(
                "set", own, prims.reshape(prims.unsqueeze(own, 0) * 2, x.shape), backwards
            ),
            kept,
            *reversed_twice,
        ]

    assert_engines_agree(outboard.trace(function, [X, COUNT]), *FEEDS)


def test_a_failure_inside_a_loop_leaves_the_model_usable():
    def function(x, count):
        return prims.repeat(count, [x], lambda index, y: [y + outboard.ops.gather(x, index)])

    model = outboard.compile(outboard.trace(function, [X, COUNT]))
    with pytest.raises(outboard.OutboardError, match=r"gather.*index 2 is out of range.*size 2"):
        model([1, 2], 3)
    assert model([1, 2], 2)[0].tolist() == [4, 5]
