"""Creation, random draws, bfloat16 and pylayer.

No two runs of an unseeded draw agree, so those cases give what any right draw satisfies.
"""

import paddle
import paddle.nn.functional as F
from paddle import _C_ops

from blocks import N, among, given, index, op, real, weight
from export import LEGACY, Case

FLOAT32 = 5 if LEGACY else paddle.base.core.DataType.FLOAT32
PLACE = {} if LEGACY else {"place": paddle.CPUPlace()}


def filling(x, tall, rows, ends):
    def diagonal(matrix, offset, wrap):
        return op("fill_diagonal", {"X": matrix}, value=7.0, offset=offset, wrap=wrap)

    results = [
        paddle.logspace(ends[0], ends[1], 5, 3.0),
        paddle.tril_indices(4, 3, -1),
        paddle.tril_indices(2, 5, 1, "int32"),
        paddle.triu_indices(3, 5, 1),
        paddle.triu_indices(4, 2, -1),
        op("fill_any" if LEGACY else "fill", {"X": x}, value=2.5),
        diagonal(tall, 0, True),
        diagonal(tall, 1, False),
        diagonal(tall, -1, True),
        op("fill_diagonal_tensor", {"X": x, "Y": x[:, :2, 0] * 3}, offset=2, dim1=1, dim2=2),
        paddle.is_empty(x),
        paddle.multiplex([x[:, 0], x[:, 1], x[:, 2] * 2], rows),
    ]
    if not LEGACY:
        results.append(_C_ops.range_v2(ends[0], ends[1], ends[2], FLOAT32, paddle.CPUPlace()))
    return results


def seeded(x):
    bounds = {"min": -0.5, "max": 2.0, "seed": 3, "diag_num": 0, "diag_step": 0, "diag_val": 1.0}
    sizes = {"shape": [2, 1, 3], "input_dim_idx": 0, "output_dim_idx": 1}
    normal = {"mean": 0.5, "std": 2.0, "seed": 5}
    ends = {} if LEGACY else {"a": -1.0, "b": 3.0}
    return [
        op("uniform_random_inplace" if LEGACY else "uniform_inplace", {"X": x}, **bounds),
        op(
            "uniform_random_batch_size_like",
            {"Input": x},
            **sizes,
            **bounds,
            dtype=FLOAT32,
            **PLACE,
        ),
        op("gaussian_inplace", {"x": x}, "out", **normal),
        op("truncated_gaussian_random", {}, shape=[40], **normal, **ends, dtype=FLOAT32, **PLACE),
    ]


def near(draws, mean):
    """Whether the mean of thousands of draws is within a tenth of what it should be."""
    return paddle.abs(draws.astype("float32").mean(0) / mean - 1) < 0.1


def unseeded(x):
    many = paddle.tile(x, [8000, 1])
    waits = (
        op("exponential", {"X": many}, **{"lambda": 4.0})
        if LEGACY
        else _C_ops.exponential_(many * 2, 4.0)
    )
    results = [
        near(paddle.poisson(many), x),
        near(waits, 0.25),
        near(op("dirichlet", {"Alpha": many}), x / x.sum()),
        near(F.gumbel_softmax(paddle.log(many), hard=True), x / x.sum()),
    ]
    if not LEGACY:
        results.append(near(paddle.standard_gamma(many), x))
        results.append(near(paddle.binomial(paddle.full_like(many, 30), many / 10), x * 3))
    return results


def narrow_floats(x):
    halves = weight(4, 3).astype("bfloat16")
    return [
        x.astype("bfloat16").astype("float32"),
        halves.astype("float32"),
        x[:1] / paddle.zeros([1]),
    ]


def layered(x):
    scaled = x * weight(4)
    return (
        paddle.static.nn.static_pylayer(
            lambda a: paddle.tanh(a) * 2, [scaled], lambda grad: grad * 2
        )
        + scaled
    )


CASES = [
    Case(
        "making.filling",
        "logspace tril_indices triu_indices fill_diagonal fill_diagonal_tensor is_empty multiplex",
        filling,
        real(N, 3, 4),
        real(8, 3),
        index(N, 1, below=3, dtype="int32"),
        given([-1, 2.25, 0.5], [3, -1, -1]),
        constant=True,
    ),
    Case("making.seeded", "gaussian_inplace truncated_gaussian_random", seeded, real(N, 5)),
    Case(
        "making.unseeded",
        "poisson dirichlet gumbel_softmax",
        unseeded,
        among([2.5, 3, 4], 1, 2),
        constant=True,
    ),
    Case(
        "making.bfloat16",
        "cast",
        narrow_floats,
        given(
            [1 + 2**-8, 1 + 3 * 2**-8, -0.1, 3e30, 7.7, 1.9999], [0, 1, -2.01, 1e-20, 255.5, 256.5]
        ),
        tol=0,
    ),
    Case("making.pylayer", "pylayer", layered, real(N, 4)),
]
