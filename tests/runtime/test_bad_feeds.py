"""Feeds that would take machine code outside its memory. Both engines must refuse them alike."""

import functools
import itertools

import numpy as np
import pytest

import outboard
from graphs import spec
from outboard import OutboardError, ops

LOWEST, HIGHEST = -(2**63), 2**63 - 1
TABLE = np.arange(20, dtype="float32").reshape(4, 5)


def column(i):
    return ops.reshape(i, [-1, 1])


def rows(x, i):
    return ops.expand(ops.slice(x, [0], [0], [1]), [ops.numel(i), 5]) + 0.5


# Each takes a table of four rows, and a vector of row numbers.
INDEXING = {
    "gather": ops.gather,
    "index_select": ops.index_select,
    "gather_nd": lambda x, i: ops.gather_nd(x, column(i)),
    "take_along_axis": lambda x, i: ops.take_along_axis(x, ops.expand(column(i), [-1, 5]), 0),
    "embedding": lambda x, i: ops.embedding(i, x),
    "lookup_table": lambda x, i: ops.lookup_table(column(i), x),
    "index_sample": lambda x, i: ops.index_sample(ops.transpose(x, [1, 0]), ops.expand(i, [5, -1])),
    "scatter": lambda x, i: ops.scatter(x, i, rows(x, i)),
    "scatter_nd_add": lambda x, i: ops.scatter_nd_add(x, column(i), rows(x, i)),
    "index_add": lambda x, i: ops.index_add(x, i, rows(x, i)),
    "index_put": lambda x, i: ops.index_put(x, [i], rows(x, i)),
    "put_along_axis": lambda x, i: ops.put_along_axis(
        x, ops.expand(column(i), [-1, 5]), rows(x, i), 0
    ),
    "cross_entropy_with_softmax": lambda x, i: ops.cross_entropy_with_softmax(
        ops.slice(rows(x, i), [1], [0], [4]), column(i)
    )[1],
}


def engines(function, specs):
    program = outboard.trace(function, specs)
    return outboard.compile(program, threads=2).run, functools.partial(outboard.interpret, program)


@pytest.fixture(scope="module")
def indexers():
    """One model has them all, each with an input of its own."""

    def function(x, *indices):
        return [use(x, i) for use, i in zip(INDEXING.values(), indices, strict=True)]

    indices = [spec(name, None, dtype="int64") for name in INDEXING]
    return engines(function, [spec("x", None, 5), *indices])


def assert_engines_agree(runs, feeds):
    for got, expected in zip(*(run(feeds) for run in runs), strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-5, strict=True)


@pytest.mark.xdist_group("indexers")
@pytest.mark.parametrize("name", INDEXING)
def test_an_index_out_of_range(indexers, name):
    feeds = {"x": TABLE} | {other: [3, 0] for other in INDEXING}
    for bad in 4, -5, 2**31, 2**32 + 1, 2**62, HIGHEST, LOWEST:
        # The long list is shared among threads, and puts the index in a vector's last lane.
        for index in [bad], [1] * 20_015 + [bad]:
            for run in indexers:
                with pytest.raises(OutboardError, match=rf"\({name}\): the index {bad} is out of"):
                    run(feeds | {name: index})
    assert_engines_agree(indexers, feeds)


@pytest.mark.xdist_group("indexers")
def test_empty_indices_and_tables(indexers):
    assert_engines_agree(indexers, {"x": TABLE} | {name: [] for name in INDEXING})
    for run in indexers:
        with pytest.raises(OutboardError):
            run({"x": TABLE[:0]} | {name: [0] for name in INDEXING})


def row_1000(x):
    return ops.gather(x, np.array([1000]))


@pytest.mark.parametrize(
    ("function", "sizes"),
    [
        # In 64 bits these wrap around, to 20 elements or fewer.
        (lambda x, n: row_1000(ops.reshape(x, n)), [2**62 + 5, 4]),
        (lambda x, n: ops.sum(ops.reshape(ops.full(n, 1.0), [-1])) + x, [2**62 + 5, 4]),
        (lambda x, n: ops.reshape(ops.tile(x, n), [-1]), [2**32, 2**32]),
        (
            lambda x, n: ops.sum(ops.pad3d(ops.unsqueeze(x, [0, 1, 2]), [n, 0, 0, 0, 0])),
            [HIGHEST, HIGHEST],
        ),
        (lambda x, n: ops.full([n, 0], 1.0), [2**62, 9]),
    ],
    ids=["reshape", "full", "tile", "pad", "empty"],
)
def test_sizes_that_overflow(function, sizes):
    for run in engines(function, [spec("x", 4, 5), spec("n", 2, dtype="int64")]):
        with pytest.raises(
            OutboardError, match=r"\(\w+\): (there is not enough memory|20 elements do not)"
        ):
            run({"x": TABLE, "n": sizes})


def test_extreme_bounds_and_steps_slice_as_in_python():
    def function(x, *bounds):
        return ops.strided_slice(x, [0], *bounds)

    names = "start", "end", "step"
    runs = engines(function, [spec("x", None), *(spec(name, 1, dtype="int64") for name in names)])
    x, ends = TABLE[0], [LOWEST, -9, 1, HIGHEST]
    for start, end, step in itertools.product(ends, ends, [LOWEST, -1, 2, HIGHEST]):
        for run in runs:
            (got,) = run({"x": x, "start": [start], "end": [end], "step": [step]})
            assert got.tolist() == x.tolist()[start:end:step], (start, end, step)


def test_a_range_too_long_to_count():
    specs = [spec(name, dtype="int64") for name in ("start", "end")]
    for run in engines(ops.arange, specs):
        assert run({"start": 2**60, "end": 2**60 + 2})[0].tolist() == [2**60, 2**60 + 1]
        with pytest.raises(OutboardError, match=r"\(arange\): a bound or step is"):
            run({"start": LOWEST, "end": 5})


class Foreign:
    """A tensor of another framework."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class Unshared:
    """Paddle's tensors act so while they record gradients, and a GPU's have no `__array__`."""

    def __dlpack__(self, **options):
        raise BufferError("this tensor is elsewhere")


class Copied(Unshared):
    def __array__(self, dtype=None, copy=None):
        return TABLE


def test_tensors_of_other_frameworks():
    for run in engines(lambda x: x + 1, [spec("x", None, 5)]):
        for feed in Foreign(TABLE), Foreign(np.asfortranarray(TABLE, "float64")), Copied():
            np.testing.assert_array_equal(run({"x": feed})[0], TABLE + 1, strict=True)
        with pytest.raises(OutboardError, match="input 'x' is not an array on the CPU"):
            run({"x": Unshared()})
        with pytest.raises(OutboardError, match="not enough memory for input 'x'"):
            run({"x": np.broadcast_to(TABLE[0], (2**50, 5))})
