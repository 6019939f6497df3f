"""Python's protocols on traced tensors give NumPy's values, or an OutboardError."""

import math
import operator

import numpy as np
import pytest

import outboard
from graphs import spec
from outboard import OutboardError, Tensor, ops
from outboard.ir import Value
from outboard.program import graph_of

X = np.array([-3, 0, 1, 2], "f")
ARRAYS = [X, X.astype("i4"), np.array([3, 0, 1, 2], "u1"), np.array([True, False, True, False])]
OTHERS = [1, 2, -1, 1.5, 2.0, True, np.float32(2), np.int64(2), [1, 2, 1, 2], np.array([1.5] * 4)]
COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]
BINARY = [
    *COMPARISONS,
    *(operator.add, operator.sub, operator.mul, operator.truediv, operator.floordiv, operator.mod),
    *(operator.pow, operator.matmul, operator.and_, operator.or_, operator.xor, operator.lshift),
]


def traced(function, *arrays):
    specs = [spec(f"x{n}", *x.shape, dtype=x.dtype) for n, x in enumerate(arrays)]
    program = outboard.trace(function, specs)
    return outboard.interpret(program, {f"x{n}": x for n, x in enumerate(arrays)})[0]


@pytest.mark.parametrize("function", BINARY)
def test_an_operator_gives_numpys_values_or_is_refused(function):
    for x in ARRAYS:
        uses = [(function, x, y) for y in ARRAYS]
        for other in OTHERS:
            uses.append((lambda x, other=other: function(x, other), x))
            uses.append((lambda x, other=other: function(other, x), x))
        for use, *arrays in uses:
            try:
                got = traced(use, *arrays)
            except OutboardError:
                assert function not in COMPARISONS or len(arrays) > 1 or x.dtype == "u1"
                continue
            with np.errstate(all="ignore"):
                expected = use(*arrays)
            assert got.dtype.kind.replace("u", "i") == expected.dtype.kind.replace("u", "i")
            np.testing.assert_allclose(got, expected.astype(got.dtype), rtol=1e-6)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x * (x != 1),
        lambda x: (x == 1) * x,
        lambda x: (x > 0) & (x != 2),
        lambda x: 1 - (x == 0) * 0.5,
        lambda x: sum([x == 0, x == 1, x < 2]),
        lambda x: x[1:] == x[:-1] + 1,
        lambda x: x / x[1] != x / x[1],
        lambda x: operator.iadd(+x, 1) == 2,
        lambda x: x * len(x) + sum(x) + next(reversed(x)),
        lambda x: np.equal(x, 1),
    ],
)
def test_expressions_mean_what_they_do_in_numpy(function):
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(traced(function, X), function(X))


@pytest.mark.parametrize(
    "use",
    [
        *(bool, int, float, complex, round, math.floor, math.trunc, math.exp, range, min, max, any),
        *(np.asarray, np.sin, np.sum, np.argmax, np.add.reduce, sorted),
        lambda x: x or x,
        lambda x: max(x, 0),
        lambda x: 1 in x,
        lambda x: x in [x + 1],
        lambda x: 0 < x < 1,
        lambda x: x == [x, x],
        lambda x: x == 1j,
        lambda x: X[x],
        lambda x: np.where(x > 0, 1, 0),
        lambda x: np.stack([x, x]),
        lambda x: operator.iadd(X.copy(), x),
        lambda x: operator.setitem(x, 0, 1),
        lambda x: len(x[0]),
    ],
)
def test_what_needs_a_value_is_refused(use):
    with pytest.raises(OutboardError, match=r"the tensor <|is no operand"):
        traced(use, X)


def test_a_varying_size_compares_with_elements_but_cannot_be_looped_over():
    specs = [spec("x", "n", dtype="int64")]
    program = outboard.trace(lambda x: [x.shape[0] == x, x.shape[0] % x], specs)
    equal, rest = outboard.interpret(program, {"x": [1, 3, 2]})
    assert (equal.tolist(), rest.tolist()) == ([False, True, False], [0, 0, 1])
    for use in len, list, sum:
        with pytest.raises(OutboardError, match="first axis of fixed size"):
            outboard.trace(use, specs)


def test_users_get_only_tensors_and_graphs_hold_none():
    inner = outboard.trace(lambda x: [x, -x], [spec("x", 4)])

    def function(x):
        spectrum = ops.fft_r2c(x, axes=[0])
        held = [x, *inner(x), *ops.split(x, [2, 2]), *ops.topk(x, 2), ops.scale(x, act="relu")]
        held += [spectrum.real, ops.imag(spectrum), ops.concat([x, x]), abs(x), ~(x > 0), x[0]]
        assert {type(tensor) for tensor in held} == {Tensor}
        assert {x: 1, -x: 2}[x] == 1
        assert x not in (None, "x")
        return held

    graph = graph_of(outboard.trace(function, [spec("x", 4)]))
    operands = (x for node in graph.walk() for x in node.operands)
    assert {type(x) for x in (*graph.inputs, *operands, *graph.outputs)} == {Value}
    assert Value.__eq__ is object.__eq__
