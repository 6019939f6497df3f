"""Derivatives of branches and loops, in both modes."""

import numpy as np
import pytest

import outboard
from differences import check_derivatives, compiled
from graphs import spec
from outboard import OutboardError, ops, prims
from outboard.ir.types import FLOAT64
from outboard.program import graph_of

SPECS = [spec("x", None, dtype="f8"), spec("rate", dtype="f8")]


def branch(x, rate):
    return prims.cond(rate > 0, lambda: [ops.sin(x * rate), x], lambda: [x[1:] * x[:-1], x * 0])


def until_large(x, rate):
    def trip(y, lagging):
        grown = y * (1.5 + ops.sin(rate * x) / 4)
        return [ops.sum(abs(grown)) < 6, grown, ops.cos(y)]

    return prims.while_loop(rate > 0, [x, prims.full_like(x, 1)], trip)


def growing(x, rate):
    def trip(index, y):
        (y,) = prims.cond(index < 1, lambda: [y * rate], lambda: [ops.tanh(y)[::2]])
        return [ops.concat([y, ops.sin(x * ops.sum(y))])]

    return prims.repeat(3, [x], trip)


def nested(x, rate):
    def outer(count, y):
        return prims.repeat(count + 1, [y], lambda _, z: [ops.sin(z * rate + x)])

    return prims.repeat(2, [x], outer)


@pytest.mark.parametrize("function", [branch, until_large, growing, nested])
def test_against_differences(function):
    rng, program = np.random.default_rng(0), outboard.trace(function, SPECS)
    for rate, order, run in ((0.7, 2, outboard.interpret), (0.7, 1, compiled), (-0.4, 1, compiled)):
        feeds = {"x": rng.uniform(0.2, 0.8, 4), "rate": np.array(rate)}
        assert check_derivatives(program, feeds, rng, order, run)


def test_a_loop_records_only_what_the_way_back_reads():
    def scan(x, rate):
        def trip(time, state, outputs):
            state = ops.tanh(state * rate + prims.gather(x, time))
            return state, prims.scatter("set", outputs, state, time)

        return prims.repeat(x.size, [rate, prims.full_like(x, 0)], trip)[1]

    nodes = graph_of(outboard.grad(outboard.trace(scan, SPECS))).walk()
    assert max(value.rank for node in nodes for value in node.results) == 1


def test_a_draw_in_a_branch_is_the_same_on_the_way_back():
    def noisy(x, rate):
        return prims.cond(rate > 0, lambda: [x * prims.uniform(x.shape, FLOAT64)], lambda: [x])

    gradient = outboard.grad(outboard.trace(noisy, SPECS), "x", keep_outputs=True)
    slopes, values = outboard.compile(gradient)(np.ones(5), 1.0)
    np.testing.assert_array_equal(slopes, values)
    assert len(set(values)) == 5
    with pytest.raises(OutboardError, match="cannot repeat the random numbers"):
        outboard.jacobian(outboard.trace(noisy, SPECS), "x")


def test_a_draw_in_a_loop_has_forward_mode_only():
    def noisy(x, rate):
        return prims.repeat(3, [x], lambda _, y: [y * ops.uniform([1], "float64")])

    program = outboard.trace(noisy, SPECS)
    forward = outboard.compile(outboard.jvp(program, "x", keep_outputs=True))
    np.testing.assert_array_equal(*forward(np.ones(2), 1.0, np.ones(2)))
    with pytest.raises(OutboardError, match=r"\(uniform\) draws inside it. Use outboard.jvp"):
        outboard.grad(program, "x")
