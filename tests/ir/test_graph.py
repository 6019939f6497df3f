"""Tracing, printing, provenance and specialising."""

import numpy as np
import pytest

import outboard
from graphs import spec
from outboard import ops, prims
from outboard.ir.printer import fingerprint
from outboard.ir.verifier import verify
from outboard.passes.specialization import specialize
from outboard.program import graph_of


def test_the_listing_shows_types_regions_and_origins():
    def function(x, flag):
        return prims.cond(flag, lambda: [ops.abs(x)], lambda: [prims.concat([x, x], 0)])

    program = outboard.trace(function, [spec("x", "rows"), spec("flag", dtype="bool")])
    lines = [line.strip() for line in str(program).splitlines()]
    assert lines[0] == "graph(%0: float32[rows], %1: bool[]):"
    assert {"then(%3: float32[rows]):", "otherwise(%5: float32[rows]):"} <= set(lines)
    assert "%4: float32[rows] = abs(%3)  # abs" in lines
    assert "%6: float32[2*rows] = concat(%5, %5, axis=0)" in lines
    verify(graph_of(program))


def test_sizes_stay_symbolic_through_shape_arithmetic():
    def function(x):
        sizes = ops.shape(x)
        rows = ops.slice(sizes, [0], [0], [1]) * ops.slice(sizes, [0], [1], [2])
        return ops.reshape(x, [rows, -1])

    program = outboard.trace(function, [spec("x", "n", "h", 6)])
    assert program.outputs[0].shape == ("h*n", 6)


def test_equal_work_is_merged_but_random_draws_are_not():
    def function(x):
        return [x * 2, x * 2, prims.uniform([9], x.dtype), prims.uniform([9], x.dtype)]

    a, b, c, d = graph_of(outboard.trace(function, [spec("x", 3)])).outputs
    assert a is b
    assert c is not d


def test_the_fingerprint_sees_weights_and_attributes():
    def digest(last, axis):
        table = np.append(np.zeros(999, "float32"), np.float32(last))
        program = outboard.trace(lambda x: ops.softmax(x + table, axis), [spec("x", None, 1000)])
        return fingerprint(graph_of(program))

    assert digest(1, 0) == digest(1, 0)
    assert len({digest(1, 0), digest(2, 0), digest(1, 1)}) == 3


def test_specialising_fixes_shared_sizes_and_names_what_cannot_fit():
    inputs = [spec("x", "n", "k"), spec("y", "n", 3)]
    program = outboard.trace(lambda x, y: ops.matmul(x, np.ones((4, 3), "float32")) + y, inputs)
    fixed = specialize(program, {"x": (2, None)})
    assert [s.shape for s in (*fixed.inputs, *fixed.outputs)] == [(2, "k"), (2, 3), (2, 3)]
    with pytest.raises(outboard.OutboardError, match=r"matmul.* is 5, but must be 4"):
        specialize(program, {"x": (2, 5)})
    with pytest.raises(outboard.OutboardError, match="axis 0 of input 'y' cannot be 7"):
        specialize(program, {"x": (2, 4), "y": (7, 3)})


def test_specialising_names_what_cannot_fit_inside_a_loop():
    def function(x, count):
        def step(_, total):
            return [total + total + ops.matmul(x, np.ones((4, 1), "float32"))]

        return prims.repeat(count, [prims.full([1], 1, x.dtype)], step)

    program = outboard.trace(function, [spec("x", None), spec("count", dtype="int64")])
    with pytest.raises(outboard.OutboardError, match=r"matmul.* is 5, but must be 4"):
        specialize(program, {"x": [5]})


@pytest.mark.parametrize(
    ("dtype", "shape"),
    [("complex64", [1]), ("text", []), ("int8", [-2]), ("int8", [1.5]), ("int8", 3)],
)
def test_a_spec_must_describe_a_tensor(dtype, shape):
    with pytest.raises(outboard.OutboardError, match="do not describe tensor 'x'"):
        outboard.TensorSpec("x", dtype, shape)


def test_a_tensor_cannot_leave_its_trace():
    kept = []
    outboard.trace(lambda x: kept.append(x) or x, [spec("x", 3)])
    with pytest.raises(outboard.OutboardError, match="another trace"):
        outboard.trace(lambda y: y + kept[0], [spec("y", 3)])
    with pytest.raises(outboard.OutboardError, match=r"inside `outboard\.trace`"):
        ops.relu(kept[0])
