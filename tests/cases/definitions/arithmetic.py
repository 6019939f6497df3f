"""Rarer activations, arithmetic, reductions and products, and the edges of the common ones."""

import paddle
import paddle.nn.functional as F

from blocks import (
    CUBE,
    INF,
    NAN,
    NONFINITE,
    ORDINARY,
    L,
    N,
    edges,
    flags,
    ints,
    op,
    positive,
    real,
    weight,
    whole,
)
from export import Case

CASES = [
    Case(
        "arithmetic.rare_activations",
        "stanh maxout trunc prelu",
        lambda x: [
            paddle.stanh(x),
            F.maxout(x, 2),
            F.maxout(x, 3, axis=-1),
            paddle.trunc(x),
            F.prelu(x, weight(6), "NHWC"),
            op("prelu", {"X": x, "Alpha": weight(1, 4, 2, 6)}, data_format="NCHW", mode="element"),
        ],
        real(N, 4, 2, 6),
    ),
    Case(
        "arithmetic.thresholds",
        "soft_relu mish softplus",
        lambda x: [
            op("soft_relu", {"X": x}, threshold=3.0),
            op("mish", {"X": x}, threshold=1.0),
            F.softplus(x, 0.5, 1.0),
        ],
        ORDINARY,
        only="legacy",
    ),
    Case(
        "arithmetic.softmax_edges",
        "softmax log_softmax",
        lambda x, s: [F.log_softmax(x, 0), F.log_softmax(x), F.softmax(s) + F.log_softmax(s) + s],
        real(N, L, low=-200, high=200),
        real(),
        note="Logits far below the largest, and 0-d tensors.",
    ),
    Case(
        "arithmetic.nonfinite",
        "sign elementwise_fmax/fmax elementwise_fmin/fmin elementwise_heaviside/heaviside",
        lambda x, y: [
            paddle.sign(x),
            *(f(x, y) for f in (paddle.maximum, paddle.minimum, paddle.fmax, paddle.fmin)),
            paddle.heaviside(x, y),
        ],
        NONFINITE,
        edges(1, 2, 3, 0.5, NAN, -INF),
        note="Paddle 2.6 passes over NaN on the left of maximum and minimum.",
    ),
    Case(
        "arithmetic.near_equality",
        "equal equal_all isclose allclose",
        lambda x, y: [
            x == y,
            paddle.isclose(x, y, 0.1, 0.0, equal_nan=True),
            paddle.allclose(x, y),
            paddle.allclose(y, y),
            paddle.equal_all(x, y),
            paddle.equal_all(y, y),
            paddle.equal_all(y, y[1:]),
        ],
        edges(1e-7, 1e-9, 1e-16, 1.05, 2, NAN),
        edges(0, 0, 0, 1, 2, 3),
        constant=True,
    ),
    Case(
        "arithmetic.integers",
        "pow elementwise_pow clip atan2",
        lambda x, y: [
            paddle.pow(x, 3),
            paddle.pow(x, 7),
            paddle.pow(x, y),
            paddle.clip(x, min=-2),
            paddle.atan2(x, y),
        ],
        whole(N, L),
        whole(N, L, low=0),
    ),
    Case(
        "arithmetic.newer_floats",
        "floor_divide lerp rrelu",
        lambda x, y: [
            paddle.floor_divide(x, y),
            paddle.lerp(x, y, 0.25),
            F.rrelu(x, training=False),
        ],
        edges(1, -1, 7.5, -7.5, 6, 0),
        edges(0.1, 0.1, 2, 2, -3, 5),
        only="pir",
    ),
    Case(
        "arithmetic.axis_of_x",
        "elementwise_sub",
        lambda x, c: op("elementwise_sub", {"X": c, "Y": x}, axis=1),
        CUBE,
        real(3),
        only="legacy",
    ),
    Case(
        "arithmetic.computed_axes",
        "reduce_sum/sum cumsum",
        lambda x, axes: [
            paddle.sum(x, axes),
            paddle.max(x, axes, keepdim=True),
            paddle.cumsum(x, axes[:1]),
        ],
        positive(N, 3, L),
        ints([0, -1], [2, 1], "int64"),
    ),
    Case(
        "arithmetic.running",
        "cumsum cumprod",
        lambda x: [
            op("cumsum", {"X": x}, axis=1, flatten=False, exclusive=True, reverse=True),
            paddle.cumsum(x),
            paddle.cumprod(x, -1),
        ],
        CUBE,
    ),
    Case(
        "arithmetic.norms",
        "p_norm frobenius_norm amax/reduce_amax",
        lambda x: [
            paddle.linalg.norm(F.relu(x), 0, 1),
            *(paddle.linalg.norm(x, order, 1) for order in (1, 3, -1.5, INF, -INF)),
            paddle.linalg.norm(x, "fro", [1, 2], keepdim=True),
            paddle.amax(x, 0),
        ],
        CUBE,
    ),
    Case(
        "arithmetic.whole_means",
        "mean",
        lambda i, b: [paddle.mean(i, 1), paddle.mean(b, 0)],
        whole(N, L),
        flags(N, L),
        only="pir",
    ),
    Case(
        "arithmetic.einsum",
        "einsum",
        lambda x, y: [
            paddle.einsum("bii->bi", x),
            paddle.einsum("...ij,...kj", x, y),
            paddle.einsum("bij,bkj->", x, y),
            paddle.einsum("bij,bkl->lbi", x, y),
        ],
        positive(N, 3, 3),
        positive(N, L, 3),
    ),
    Case(
        "arithmetic.vector_products",
        "matmul matmul_v2",
        lambda m, v: [
            paddle.matmul(v, m, True, True),
            op("matmul", {"X": m, "Y": v}, alpha=0.5),
            op("matmul", {"X": v, "Y": v}, transpose_X=True, transpose_Y=True),
            op("matmul", {"X": v, "Y": v}),
        ],
        positive(N, L, 3),
        positive(3),
        only="legacy",
    ),
]
