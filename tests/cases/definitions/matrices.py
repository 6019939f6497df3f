"""Linear algebra. Where signs or order are free, the outputs are products that do not show them."""

import paddle
from paddle import _C_ops, linalg

from blocks import N, given, real
from export import LEGACY, Case


def regular(x):
    """Far from singular, and with its largest elements off the diagonal."""
    return x + paddle.flip(paddle.eye(x.shape[-1], dtype=x.dtype), 0) * 5


def products(x, y, v):
    return [
        paddle.cross(x, x * x, axis=1),
        paddle.cross(y, y * y),
        paddle.kron(x, y),
        paddle.trace(x, 1, 2, 1),
        paddle.trace(y),
        paddle.diag_embed(y, -1, 0, 2),
        linalg.multi_dot([v, y, y.t(), y]),
        linalg.multi_dot([y, y.t(), v]),
    ]


def systems(x, y):
    x = regular(x)
    return [
        linalg.inv(x),
        linalg.solve(x, y),
        linalg.solve(x[0], y[0, :, 0]),
        *(linalg.matrix_power(x[0], n) for n in (-2, 3)),
        linalg.matrix_power(x[0], 0) * x,
    ]


def triangles(x, y):
    definite = paddle.matmul(x, x, transpose_y=True) + paddle.eye(3)
    lower, upper = linalg.cholesky(definite), linalg.cholesky(definite, upper=True)
    return [
        upper,
        linalg.cholesky_solve(y, lower),
        linalg.cholesky_solve(y, upper, upper=True),
        linalg.triangular_solve(definite, y[0]),
        linalg.triangular_solve(x, y, upper=True, transpose=True, unitriangular=True),
    ]


def pivoting(tall, wide):
    factors, pivots, infos = linalg.lu(tall, get_infos=True)
    return [factors, pivots, infos, *linalg.lu_unpack(factors, pivots), *linalg.lu(wide)]


def determinants(x, y):
    results = [linalg.det(x), linalg.slogdet(x)]
    if LEGACY:
        return [*results, y * 2]
    solved = [linalg.lu_solve(y, *linalg.lu(regular(x)), trans) for trans in "NT"]
    return [*results, *_C_ops.slogdet_v2(x), *solved]


def singular(x):
    return [*linalg.lu(x, get_infos=True), linalg.det(x), linalg.slogdet(x)]


def orthogonal(tall):
    return [*linalg.qr(tall), *linalg.qr(tall.transpose([0, 2, 1])), linalg.qr(tall, "r")]


def singular_values(x):
    u, s, vh = linalg.svd(x)
    return [s, paddle.matmul(u, vh), u * u, *([] if LEGACY else [linalg.svdvals(x[0].t())])]


def complete(x):
    u, _, vh = linalg.svd(x, full_matrices=True)
    return [*linalg.qr(x, "complete"), paddle.matmul(u[:, 2:], u[:, 2:], transpose_y=True), vh * vh]


def symmetric(x):
    values, vectors = linalg.eigh(x)
    return [values, vectors * vectors, linalg.eigvalsh(x, "U")]


def general(x):
    values, vectors = linalg.eig(x)
    weights = paddle.exp(paddle.real(values) * 0.3 + paddle.imag(values) * 0.2)
    return [
        (paddle.real(vectors) ** 2 * weights).sum(-1),
        paddle.sort(paddle.imag(linalg.eigvals(x))),
    ]


def least_squares(x, y):
    return [*linalg.lstsq(x, y, driver="gelsd"), linalg.lstsq(x.t(), y[:3])[0]]


def ranks(x, tolerances):
    results = [
        linalg.matrix_rank(x),
        linalg.matrix_rank(x, tol=1.5, hermitian=True),
        linalg.matrix_rank(x, tol=tolerances),
    ]
    if not LEGACY:
        results += [
            linalg.matrix_rank(x, atol=tolerances, rtol=0.1),
            linalg.matrix_rank(x, atol=0.0),
        ]
    return [*results, linalg.lstsq(x[0], x[1], rcond=1e-4, driver="gelss")[0]]


DEFICIENT = [[1, 2, 4], [2, 4, 8], [0, 0, 1]], [[0, 1, 1], [0, 2, -2], [0, 4, 0]]
REGULAR = [[2, 0, 0], [0, 1, 0], [-2, 1, 3]]
CASES = [
    Case(
        "matrices.products",
        "cross kron trace diag_embed multi_dot",
        products,
        real(N, 3, 4),
        real(2, 3),
        real(2),
    ),
    Case("matrices.systems", "inverse solve matrix_power", systems, real(N, 4, 4), real(N, 4, 2)),
    Case(
        "matrices.triangles",
        "cholesky cholesky_solve triangular_solve",
        triangles,
        real(N, 3, 3),
        real(N, 3, 2),
    ),
    Case("matrices.pivoting", "lu lu_unpack", pivoting, real(N, 4, 3), real(2, 4), constant=True),
    Case("matrices.determinants", "det/determinant", determinants, real(N, 3, 3), real(N, 3, 2)),
    Case("matrices.singular", "lu", singular, given(DEFICIENT, [REGULAR, DEFICIENT[0]])),
    Case("matrices.orthogonal", "qr", orthogonal, real(N, 4, 3)),
    Case("matrices.singular_values", "svd", singular_values, real(N, 4, 3)),
    Case("matrices.complete", "qr svd", complete, real(4, 2)),
    Case("matrices.symmetric", "eigh eigvalsh", symmetric, real(N, 3, 3)),
    Case("matrices.general", "eig eigvals", general, real(3, 3, dtype="float64"), tol=1e-12),
    Case("matrices.least_squares", "lstsq", least_squares, real(5, 3), real(5, 2), constant=True),
    Case(
        "matrices.ranks",
        "matrix_rank",
        ranks,
        given(DEFICIENT, [DEFICIENT[1], REGULAR]),
        given([0.5, 3.5], [0.1, 1.3]),
    ),
]
