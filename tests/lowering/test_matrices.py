"""What each factorisation must satisfy, at many sizes and on awkward matrices."""

import functools

import numpy as np
import pytest

import outboard
from differences import check_derivatives
from graphs import spec
from outboard import OutboardError, ops
from recordings import ENGINES, relax_runner

SHAPES = [(1, 1), (2, 5), (6, 1), (5, 4), (7, 7), (0, 3), (3, 0)]
SQUARE = spec("x", None, "n", "n", dtype="float64")
OBLONG = spec("x", None, None, None, dtype="float64")
BOTH = [pytest.param("compile", marks=pytest.mark.integration), "interpret"]


def awkward(rows, columns):
    """Random, of rank 1, zero, with equal values, defective, cyclic, huge, tiny and graded."""
    rng = np.random.default_rng(100 * rows + columns)
    x, eye = rng.standard_normal((rows, columns)), np.eye(rows, columns)
    special = [x[:, :1] * x[:1], x * 0, eye, eye * 2 + np.eye(rows, columns, 1), np.roll(eye, 1, 0)]
    return np.stack([x, *special, x * 1e200, x * 1e-200, x * 1e-3 ** np.arange(columns)])


def runner(engine, function, *specs):
    run = ENGINES[engine](outboard.trace(function, specs))
    return lambda *arrays: run({s.name: x for s, x in zip(specs, arrays, strict=True)})


def assert_near(got, expected, like=None):
    """Each matrix has its own scale."""
    scale = np.abs(expected if like is None else like).max((-2, -1), keepdims=True, initial=0)
    assert got.shape == expected.shape
    assert (np.abs(got - expected) <= 1e-13 * scale).all()


def assert_orthonormal(q):
    product = q.swapaxes(1, 2) @ q
    assert_near(product, np.broadcast_to(np.eye(q.shape[2]), product.shape))


@pytest.mark.parametrize("engine", BOTH)
def test_lu_pivots_on_the_largest(engine):
    run = runner(engine, lambda x: ops.lu_unpack(*ops.lu(x)[:2]), OBLONG)
    for shape in SHAPES:
        p, lower, upper = run(x := awkward(*shape))
        assert_near(p @ lower @ upper, x)
        assert_orthonormal(p)
        assert (np.abs(lower) <= 1).all() and not np.tril(upper, -1).any()


@pytest.mark.parametrize("engine", BOTH)
@pytest.mark.parametrize("mode", ["reduced", "complete"])
def test_qr_has_the_signs_of_lapack(engine, mode):
    run = runner(engine, lambda x: ops.qr(x, mode), OBLONG)
    for shape in SHAPES:
        q, r = run(x := awkward(*shape))
        assert_near(q @ r, x)
        assert_orthonormal(q)
        assert_near(q[:1], np.linalg.qr(x[:1], mode).Q)


@pytest.mark.parametrize("engine", BOTH)
def test_svd(engine):
    full = engine == "interpret"
    run = runner(engine, lambda x: ops.svd(x, full), OBLONG)
    for shape in SHAPES:
        u, s, vh = run(x := awkward(*shape))
        assert_near(u[..., : min(shape)] * s[:, None] @ vh[:, : min(shape)], x)
        assert_near(s[:, None], np.linalg.svd(x, compute_uv=False)[:, None])
        assert_orthonormal(u)
        assert_orthonormal(vh.swapaxes(1, 2))


@pytest.mark.parametrize("engine", BOTH)
def test_eigh_reads_one_triangle(engine):
    run = runner(engine, ops.eigh, SQUARE)
    for size in 0, 1, 2, 5, 8:
        values, vectors = run(x := awkward(size, size))
        whole = np.tril(x) + np.tril(x, -1).swapaxes(1, 2)
        assert_near(whole @ vectors, vectors * values[:, None], whole)
        assert_near(values[:, None], np.linalg.eigvalsh(x)[:, None])
        assert_orthonormal(vectors)


@pytest.mark.parametrize("engine", BOTH)
def test_eig(engine):
    run = runner(engine, lambda x: [ops.as_real(z) for z in ops.eig(x)], SQUARE)
    for size in 0, 1, 2, 5:
        x = awkward(size, size)
        values, vectors = (z.view("complex128")[..., 0] for z in run(x))
        assert_near(x @ vectors, vectors * values[:, None], x * 10)
        np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1)
        expected = sorted(np.linalg.eigvals(x[0]), key=lambda z: (-z.real, -z.imag))
        np.testing.assert_allclose(values[0], expected, atol=1e-12)


def test_lstsq_gives_the_shortest_solution():
    sides = spec("y", None, None, 2, dtype="float64")
    run = runner("interpret", lambda x, y: ops.lstsq(x, y, 1e-10, "gelsd")[::2], OBLONG, sides)
    for shape in SHAPES[:5]:
        x, y = awkward(*shape)[:5], np.random.default_rng(0).standard_normal((5, shape[0], 2))
        solution, rank = run(x, y)
        np.testing.assert_allclose(solution, np.linalg.pinv(x, 1e-10) @ y, atol=1e-10)
        np.testing.assert_array_equal(rank, np.linalg.matrix_rank(x))


@functools.cache
def solver(engine, dtype):
    def function(a, b):
        triangles = (ops.triangular_solve(a, b, upper) for upper in (True, False))
        return ops.solve(a, b), *triangles

    specs = spec("a", "k", "n", "n", dtype=dtype), spec("b", "k", "n", None, dtype=dtype)
    return runner(engine, function, *specs)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_systems_around_the_width_of_a_vector(engine, dtype):
    rng = np.random.default_rng(0)
    for size, count in (0, 2), (2, 0), (1, 1), (3, 17), (8, 8), (9, 1), (16, 5), (35, 33):
        # Each matrix needs row swaps, and has regular triangles.
        a = rng.uniform(-0.1, 0.1, (3, size, size)) + np.eye(size) + np.eye(size)[::-1] * 3
        a, b = a.astype(dtype), rng.standard_normal((3, size, count)).astype(dtype)
        for x, read in zip(solver(engine, dtype)(a, b), (a, np.triu(a), np.tril(a)), strict=True):
            np.testing.assert_allclose(read @ x, b, atol=300 * np.finfo(dtype).eps)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_singular_matrix_is_an_error_but_nan_passes(engine):
    run, b = solver(engine, "float64"), np.ones((2, 2, 1))
    with pytest.raises(OutboardError, match=r"\(solve\): a matrix is singular"):
        run(np.array([np.eye(2), [[49, 3], [49, 3]]]), b)
    x = run(np.array([np.eye(2), [[np.nan, 3], [1, 3]]]), b)[0]
    assert (x[0] == 1).all() and np.isnan(x[1]).all()


def test_least_squares_has_derivatives_where_singular_values_are_equal():
    y = np.arange(6.0).reshape(3, 2)
    program = outboard.trace(lambda x: ops.lstsq(x, y)[0], [spec("x", 3, 3, dtype="float64")])
    assert check_derivatives(program, {"x": np.eye(3)}, np.random.default_rng(0), order=1)


@pytest.mark.integration
def test_relax_takes_the_loops():
    x = np.random.default_rng(0).standard_normal((3, 3))
    (got,) = relax_runner(outboard.trace(ops.inverse, [spec("x", 3, 3, dtype="float64")]))({"x": x})
    np.testing.assert_allclose(got, np.linalg.inv(x), atol=1e-12)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: ops.inverse(x[0]), r"\(inverse\): the matrix has rank 1"),
        (lambda x: ops.det(x[:2]), "the number of columns is 3, but must be 2"),
        (lambda x: ops.solve(x, x[:2]), "number of rows is 2, but must be 3"),
        (lambda x: ops.cholesky(-x), "not positive definite"),
        (lambda x: ops.svd(ops.cast(x, "int32")), "must be floating-point"),
        (lambda x: ops.lu_unpack(x, [1, 9, 3]), "index 8 is out of range"),
        (lambda x: ops.trace(x, 0, 1, -1), "must differ"),
        (lambda x: ops.cross(x[:2, :2], x[:2, :2]), "known to have size 3"),
    ],
)
def test_refusals(function, message):
    with pytest.raises(OutboardError, match=message):
        runner("interpret", function, spec("x", 3, 3, dtype="float64"))(np.eye(3))
