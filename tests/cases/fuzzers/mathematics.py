"""Signals, matrices, statistics and graphs, with random shapes and attributes."""

import paddle
import paddle.nn.functional as F
from paddle import fft, geometric, linalg

from blocks import NAN, among, index, op, real, whole
from export import LEGACY
from tensors import any_axis, any_shape, any_size, case, distinct, some_axes

FLOATS = ("float32", "float64")


def transforms(rng):
    shape = [rng.randint(2, 7) for _ in range(rng.randint(1, 3))]
    axes = some_axes(rng, shape)
    sizes = rng.choice([None, [rng.randint(2, 9) for _ in axes]])
    function = rng.choice([fft.fftn, fft.ifftn, fft.irfftn, fft.hfftn])
    norm = rng.choice(["backward", "forward", "ortho"])

    def build(x):
        y = function(paddle.as_complex(x), sizes, axes, norm)
        return paddle.as_real(y) if paddle.is_complex(y) else y

    return case(build, real(*shape, 2, dtype=rng.choice(FLOATS)))


def frames(rng):
    length, axis, others = rng.randint(1, 6), rng.choice([0, -1]), any_shape(rng, 0, 2)
    hop, back = rng.randint(1, 7), rng.randint(1, length)

    def build(x):
        y = paddle.signal.frame(x, length, hop, axis)
        return [y, paddle.signal.overlap_add(y, back, axis)]

    return case(build, real(*([(9, 14), *others] if axis == 0 else [*others, (9, 14)])))


def systems(rng):
    size, leading = rng.randint(1, 4), [rng.randint(1, 3) for _ in range(rng.randint(0, 2))]
    sides = rng.choice([[size], [*leading, size], [size, 2], [*leading, size, 3]])

    def build(x, y):
        x = x + paddle.eye(size, dtype=x.dtype) * 9
        return [linalg.solve(x, y), linalg.det(x), linalg.slogdet(x), *linalg.lu(x, get_infos=True)]

    return case(build, real(*leading, size, size, dtype="float64"), real(*sides, dtype="float64"))


def least_squares(rng):
    leading = [rng.randint(2, 3) for _ in range(rng.randint(0, 1))]
    rows, columns = rng.randint(1, 5), rng.randint(1, 5)
    driver = rng.choice(["gels", "gelsy", "gelsd", "gelss"])
    x, y = (real(*leading, rows, n, dtype="float64") for n in (columns, 2))
    return case(lambda x, y: linalg.lstsq(x, y, driver=driver), x, y)


def diagonals(rng):
    shape, offset = any_shape(rng, 2, 4), rng.randint(-3, 3)
    axes, new = rng.sample(range(len(shape)), 2), rng.sample(range(len(shape) + 1), 2)
    return case(
        lambda x: [paddle.trace(x, offset, *axes), paddle.diag_embed(x, offset, *new)], real(*shape)
    )


def filled_diagonal(rng):
    shape = rng.choice([[rng.randint(1, 9), rng.randint(1, 5)], [rng.randint(2, 3)] * 3])
    attrs = {"value": 7.0, "offset": rng.randint(-2, 2), "wrap": rng.random() < 0.5}
    return case(lambda x: op("fill_diagonal", {"X": x}, **attrs), real(*shape))


def order_statistics(rng):
    shape, keep = any_shape(rng), rng.random() < 0.5
    axis, mode = any_axis(rng, shape), rng.choice(["avg", "min"])

    def build(x):
        results = [paddle.mode(x, axis, keep), paddle.cummax(x, axis), paddle.cummin(x, axis)]
        if not LEGACY:
            results += [f(x, axis, keep, mode) for f in (paddle.median, paddle.nanmedian)]
        return results

    return case(build, distinct(shape, rng.choice([*FLOATS, "int32", "int64"])))


def medians_with_holes(rng):
    shape, keep = any_shape(rng), rng.random() < 0.5
    axes, mode = some_axes(rng, shape, 0), rng.choice(["avg", "min"])
    x = among([NAN, *range(6)], *shape)
    return case(lambda x: paddle.nanmedian(x, axes, keep, mode), x)


def counts(rng):
    size, dtype = any_size(rng), rng.choice([*FLOATS, "int32", "int64"])
    bins, low, width = rng.randint(1, 6), rng.randint(-3, 3), rng.choice([0, 1, 5])
    least = rng.randint(0, 9)

    def build(ids, x):
        return [
            paddle.bincount(ids, x, least),
            paddle.histogram(x, bins, low, low + width),
            paddle.unique_consecutive(x, True, True),
        ]

    return case(build, index(size, below=6), whole(size, low=-3, high=4, dtype=dtype))


def messages(rng):
    edges, dtype = any_size(rng), rng.choice([*FLOATS, "int32", "int64"])
    how, pool = rng.choice(["add", "sub", "mul"]), rng.choice(["sum", "mean", "max", "min"])
    size = rng.choice([None, 4, 6])

    def build(x, y, source, target):
        return [
            geometric.send_ue_recv(x, y, source, target, how, pool, size),
            geometric.send_uv(x, x, source, target, how),
            getattr(geometric, f"segment_{pool}")(y, paddle.sort(target)),
        ]

    x, y = whole(4, 3, dtype=dtype), whole(edges, *rng.choice([[], [1], [3], [2, 1]]), dtype=dtype)
    return case(build, x, y, index(edges, below=4), index(edges, below=4))


def losses(rng):
    batch, classes, rest = any_size(rng), rng.randint(2, 9), [2] * rng.randint(0, 2)
    reduction, ignored = rng.choice(["none", "mean", "sum"]), rng.choice([-100, 0])

    def build(x, labels, weights):
        return [
            F.nll_loss(x, labels, weights, ignored, reduction),
            F.kl_div(x, x * x - 1, reduction),
            F.smooth_l1_loss(x, x * x, reduction),
        ]

    return case(
        build, real(batch, classes, *rest), index(batch, *rest, below=classes), real(classes)
    )


FUZZERS = [
    *(transforms, frames, systems, least_squares, diagonals, filled_diagonal),
    *(order_statistics, medians_with_holes, counts, messages, losses),
]
