"""Operators that create, move and pick elements: what Paddle cannot record, and refusals."""

import itertools

import numpy as np
import pytest

import outboard
from outboard import TensorSpec, ops
from recordings import ENGINES

pytestmark = pytest.mark.parametrize("engine", ENGINES)

X = np.arange(6, dtype="float32").reshape(2, 3)


def varying(engine, function, *arrays):
    """`function`, built for any sizes of tensors like these, as a function of arrays."""
    specs = [TensorSpec(f"x{i}", a.dtype, [None] * a.ndim) for i, a in enumerate(arrays)]
    run = ENGINES[engine](outboard.trace(function, specs))
    return lambda *given: run({spec.name: a for spec, a in zip(specs, given, strict=True)})


def test_computed_slices_agree_with_python(engine):
    def build(x, start, end, step):
        part = ops.strided_slice(x, [0], start, end, step)
        return part, ops.set_value_with_tensor(x, -part, start, end, step, [0])

    run = varying(engine, build, np.zeros(1), *[np.array(0)] * 3)
    for size, *bounds in itertools.product([0, 1, 4], *[[-6, -2, -1, 0, 1, 4]] * 2, [-2, -1, 1, 3]):
        x = np.arange(1.0, size + 1)
        part, changed = run(x, *map(np.array, bounds))
        np.testing.assert_array_equal(part, x[slice(*bounds)])
        x[slice(*bounds)] *= -1
        np.testing.assert_array_equal(changed, x)


def test_constant_slices_of_any_size_agree_with_python(engine):
    bounds = [(1, 2**31 - 1), (-3, 2**63 - 1), (0, 2), (1, -1), (-4, 3), (3, 1)]

    def build(x):
        return [ops.set_value_with_tensor(x, 9, a, b, 1, [0]) for a, b in bounds]

    run = varying(engine, build, np.zeros(1))
    for size in range(6):
        for (start, end), got in zip(bounds, run(np.zeros(size)), strict=True):
            expected = np.zeros(size)
            expected[start:end] = 9
            np.testing.assert_array_equal(got, expected)


def test_sizes_stay_plain_through_shape_arithmetic(engine):
    def build(x):
        sizes = ops.shape(x)
        heads = ops.concat([ops.slice(sizes, [0], [0], [2]), np.int32([-1, 4])])
        length = ops.cast(ops.slice(sizes, [0], [1], [2]), "float64")
        return ops.reshape(x, heads), ops.arange(0, length, 1, "float32")

    program = outboard.trace(build, [TensorSpec("x", "float32", ["n", "t", 12])])
    assert [out.shape for out in program.outputs] == [("n", "t", 3, 4), ("t",)]
    outputs = ENGINES[engine](program)({"x": np.zeros((0, 2, 12))})
    assert [out.shape for out in outputs] == [(0, 2, 3, 4), (2,)]


def test_repeat_interleave_takes_a_plain_count(engine):
    (got,) = varying(engine, lambda x: ops.repeat_interleave(x, 2, 1), X)(X)
    np.testing.assert_array_equal(got, X.repeat(2, 1))


def test_searches_may_find_nothing(engine):
    def build(x):
        chosen = ops.masked_select(x, x < 0)
        return (
            ops.nonzero(x < 0),
            *ops.unique(chosen, True, True, True),
            ops.searchsorted(chosen, x),
        )

    *empty, places = varying(engine, build, X)(X)
    assert [out.shape for out in empty] == [(0, 2), (0,), (0,), (0,), (0,)]
    assert not places.any()


def test_unseeded_draws_are_fresh_and_well_distributed(engine):
    count, weights = 20_000, np.float32([1, 0, 3, 4])

    def build(p):
        return (
            ops.uniform([count], min=1, max=3),
            ops.uniform([count], min=1, max=3),
            ops.gaussian([count], 1, 2),
            ops.bernoulli(ops.full([count], 0.3)),
            ops.randint(-1, 3, [count]),
            ops.multinomial(p, count, True),
            ops.multinomial(ops.expand(p, [count, 4]), 2),
        )

    run = varying(engine, build, weights)
    uniform, other, normal, coins, integers, drawn, pairs = run(weights)
    assert (uniform != other).any()
    assert (uniform != run(weights)[0]).any()
    # Each margin is at least seven standard errors.
    assert [uniform.mean(), normal.mean(), normal.std()] == pytest.approx([2, 1, 2], abs=0.1)
    for sample, shares in [
        (coins.astype(int), [0.7, 0.3]),
        (integers + 1, [0.25] * 4),
        (drawn, weights / 8),
        (pairs[:, 0], weights / 8),
    ]:
        assert np.bincount(sample) / count == pytest.approx(shares, abs=0.03)
    assert (pairs[:, 0] != pairs[:, 1]).all()


@pytest.mark.parametrize(
    ("function", "numbers", "message"),
    [
        (lambda x, i: ops.gather(x, i), [2], "out of range"),
        (lambda x, i: ops.gather(x, i), [-3], "out of range"),
        (lambda x, i: ops.embedding(i, x), [-1], "out of range"),
        (lambda x, i: ops.one_hot(i, 3), [3], "out of range"),
        (lambda x, i: ops.slice(x, [0], [2], [3], [0]), [0], "do not all exist"),
        (lambda x, i: ops.reshape(x, [4, -1]), [0], "do not fill"),
        (lambda x, i: ops.reshape(x, [-1, -1]), [0], "only one -1"),
        (lambda x, i: ops.reshape(x, i), [6], "known before the model runs"),
        (lambda x, i: ops.concat([x, x], ops.reshape(i, [1])), [0], "needs it in advance"),
        (lambda x, i: ops.squeeze(x, 0), [0], "change the rank"),
        (lambda x, i: ops.squeeze(i), [0], "change the rank"),
        (lambda x, i: ops.split_with_num(x, 2, 1), [0], "do not fill an axis"),
        (lambda x, i: ops.unbind(x), [0], "known before the model runs"),
        (lambda x, i: ops.topk(x, 4), [0], "k is 4"),
        (lambda x, i: ops.repeat_interleave(x, i, axis=0), [3, -1], "repeated -1 times"),
        (lambda x, i: ops.arange(0, 5, ops.reshape(i, [])), [0], "step is 0"),
        (lambda x, i: ops.arange(np.float32(0.5), 5, ops.reshape(i, []), "float32"), [0], "no end"),
    ],
)
def test_refusals(engine, function, numbers, message):
    with pytest.raises(outboard.OutboardError, match=message):
        varying(engine, function, X, np.int64(numbers))(X, np.int64(numbers))


def test_a_list_of_sizes_may_be_a_slice_of_a_vector_that_varies(engine):
    def cropped(x, sizes):
        return ops.slice(x, [0, 1], [0, 0], ops.slice(sizes, [0], [0], [2]))

    run = varying(engine, cropped, X, sizes := np.array([1, 2, 9]))
    np.testing.assert_array_equal(run(X, sizes)[0], X[:1, :2])
    with pytest.raises(outboard.OutboardError, match="`ends`'s length is 1, but must be 2"):
        run(X, sizes[:1])
