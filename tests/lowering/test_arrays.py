"""Tensor arrays and complex tensors: refusals, and what Paddle cannot record."""

import numpy as np
import pytest

import outboard
from outboard import OutboardError, TensorSpec, ops
from recordings import ENGINES

X, INDEX = TensorSpec("x", "float32", [None, 3]), TensorSpec("i", "int64", [1])
ROWS = np.arange(6, dtype=np.float32).reshape(2, 3)


def run(engine, function, i):
    return ENGINES[engine](outboard.trace(function, [X, INDEX]))({"x": ROWS, "i": np.array([i])})


def listed(*tensors):
    array = ops.create_array()
    for tensor in tensors:
        array = ops.array_write(tensor, ops.array_length(array), array)
    return array


@pytest.mark.parametrize("engine", ENGINES)
def test_elements_of_differing_sizes_concatenate(engine):
    def joined(x, i):
        return ops.array_to_tensor(ops.array_write(ops.concat([x, x]), i, listed(x, x * 2)))

    out, sizes = run(engine, joined, 0)
    np.testing.assert_array_equal(out, np.concatenate([ROWS, ROWS, ROWS * 2]))
    assert sizes.tolist() == [4, 2]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_write_past_the_end_leaves_zeros(engine):
    out, _ = run(engine, lambda x, i: ops.array_to_tensor(ops.array_write(x, i, listed(x))), 2)
    np.testing.assert_array_equal(out, np.concatenate([ROWS, ROWS * 0, ROWS]))


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("i", [-1, 2])
def test_a_missing_element_is_an_error(engine, i):
    with pytest.raises(OutboardError, match=f"no element {i} in an array of 2"):
        run(engine, lambda x, i: ops.array_read(listed(x, x), i), i)


@pytest.mark.parametrize("engine", ENGINES)
def test_elements_of_differing_sizes_do_not_stack(engine):
    with pytest.raises(OutboardError, match="differ on axis 0, with sizes from 2 to 4"):
        run(engine, lambda x, i: ops.array_to_tensor(listed(x, ops.concat([x, x])), 0, True), 0)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x, i: ops.array_length(listed(x, i)), "one dtype and one rank"),
        (lambda x, i: ops.array_to_tensor(listed()), "nothing has been written"),
        (lambda x, i: ops.array_read(x, i), "must be Array"),
        (lambda x, i: ops.relu(listed(x)), "a tensor array, but must be Tensor"),
        (lambda x, i: ops.relu(ops.fft_r2c(x, [1])), "a complex tensor, but must be Tensor"),
        (lambda x, i: ops.fft_r2c(x, [1]), "must return a tensor"),
    ],
)
def test_refusals(function, message):
    with pytest.raises(OutboardError, match=message):
        outboard.trace(function, [X, INDEX])
