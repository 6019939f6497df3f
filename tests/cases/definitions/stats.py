"""Statistics, special functions and elementwise functions."""

import paddle
from paddle import _C_ops

from blocks import INF, NAN, L, N, among, edges, index, op, real, signed, tied, whole
from export import LEGACY, Case


def since_3(results):
    return [] if LEGACY else results()


def nanmedian(x, axis, keepdim):
    """Paddle 2.6 crashes on an exported one."""
    return since_3(lambda: _C_ops.nanmedian(x, axis, keepdim, "avg"))


def order(x):
    return [
        nanmedian(x, [0, 2], keepdim=True),
        *paddle.mode(x, 1),
        *paddle.cummax(x, 2),
        *paddle.cummin(x, 0, "int32"),
        *since_3(lambda: [paddle.median(x), *paddle.median(x, 2, mode="min")]),
    ]


def ties(x, holes, runs):
    return [
        *paddle.mode(x, -1, keepdim=True),
        *paddle.cummax(holes, 1),
        *paddle.cummin(x),
        nanmedian(holes, [1], keepdim=False)[:1],
        *paddle.unique_consecutive(runs, True, True),
        *paddle.unique_consecutive(runs, True, True, axis=0, dtype="int32"),
        *since_3(lambda: [paddle.median(holes, 1), _C_ops.nansum(holes, [1], None, True)]),
    ]


def spread(x, target):
    def newer():
        return [
            _C_ops.var(x, [1], True, True, 1.0),
            _C_ops.std(x, [0, 2], False, False, 0.0),
            _C_ops.variance(x, [2], False),
            _C_ops.nansum(x, [], None, False),
            paddle.reduce_as(x, target),
        ]

    return [
        op("l1_norm", {"X": target}),
        op("squared_l2_norm", {"X": x}),
        op("clip_by_norm", {"X": x}, max_norm=6.0),
        paddle.renorm(x, 3.0, 1, 2.6),
        paddle.logcumsumexp(x * 60, 1),
        *since_3(newer),
    ]


def running(x):
    attrs = {"axis": 1, "flatten": False, "exclusive": True, "reverse": True}
    return [paddle.logcumsumexp(x), op("logcumsumexp", {"X": x}, **attrs)[:, :-1]]


def counts(ids, x):
    return [
        paddle.bincount(ids, minlength=8),
        paddle.bincount(ids, x),
        paddle.histogram(x, 4),
        paddle.histogram(ids, 3, 1, 5),
        paddle.unique_consecutive(x),
        *since_3(lambda: [paddle.histogram(x, 3, -1, 1.5, x * x, density=True)]),
    ]


def special(x, unit):
    return [
        paddle.lgamma(x),
        paddle.digamma(x),
        paddle.polygamma(paddle.abs(x) + 0.5, 2),
        paddle.erfinv(unit),
        *(function(x * 4) for function in (paddle.i0, paddle.i0e, paddle.i1, paddle.i1e)),
        *since_3(lambda: [paddle.gammaln(unit), paddle.gammaincc(x * x + 0.1, unit * 4 + 4)]),
    ]


def extremes(x):
    functions = paddle.lgamma, paddle.digamma, paddle.erfinv, paddle.i0e, paddle.i1e
    return [function(x) for function in functions]


def gates(x, y):
    swiglu = paddle.incubate.nn.functional.swiglu
    return [
        swiglu(x, y),
        swiglu(x),
        paddle.copysign(x, y[0]),
        _C_ops.rint(x * 3),
        _C_ops.trunc_divide(x * 9, y),
        paddle.nextafter(x, y),
    ]


def shifts(x, bits):
    small, few = x.astype("int8"), bits.astype("int8")
    return [
        paddle.bitwise_left_shift(x, bits),
        paddle.bitwise_left_shift(small, few, is_arithmetic=False),
        paddle.bitwise_right_shift(x, bits),
        paddle.bitwise_right_shift(x, bits, is_arithmetic=False),
        paddle.bitwise_right_shift(small, few, is_arithmetic=False),
        paddle.bitwise_right_shift(x.astype("uint8"), bits.astype("uint8")),
        _C_ops.trunc_divide(x, bits * 2 + 1),
    ]


CASES = [
    Case("stats.order", "mode cummax cummin", order, real(N, 3, L)),
    Case(
        "stats.ties",
        "mode unique_consecutive",
        ties,
        tied(N, 7),
        among([NAN, 1, 2, 3.5, -1, INF], (6, 9), 4),
        index((9, 12), 2, below=2),
    ),
    Case("stats.spread", "l1_norm renorm logcumsumexp", spread, real(N, 3, 4), real(3, 1)),
    Case("stats.running", "logcumsumexp", running, real(2, L, low=-300, high=300)),
    Case("stats.counts", "bincount histogram", counts, index((9, 14), below=11), real((9, 14))),
    Case(
        "stats.special",
        "lgamma digamma polygamma erfinv i0 i0e i1 i1e",
        special,
        real((9, 12), low=-3.5, high=5.5, dtype="float64"),
        real((9, 12), low=-0.99, high=0.99, dtype="float64"),
        tol=1e-12,
    ),
    Case("stats.extremes", "lgamma", extremes, edges(-3, -1, 0.5, 1, 2, 0.9, 30, NAN)),
    Case(
        "stats.neighbours",
        "nextafter",
        lambda x, y: [paddle.nextafter(x, y), paddle.nextafter(x, -y)],
        signed(0.75, 1, 2, 1e-30, 3e-36, 3.4028235e38, INF, NAN),
        among([-5, 1, INF], (16, 48)),
        tol=0,
    ),
    Case(
        "stats.gates",
        "swiglu copysign rint trunc_divide",
        gates,
        real(N, 4),
        real(N, 4),
        only="pir",
    ),
    Case(
        "stats.shifts",
        "bitwise_left_shift bitwise_right_shift",
        shifts,
        whole(N, 12, low=-200, high=200),
        among([-1, 0, 1, 2, 5, 7, 8, 62, 63, 64], N, 12, dtype="int64"),
        only="pir",
    ),
]
