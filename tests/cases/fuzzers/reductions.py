"""Reductions and running totals."""

import paddle

from blocks import INF, ints, op, positive
from operands import FLOATS, INTEGERS, NARROW, axis_of, coin, fuzzed, shape, tensor, thinned


def some_axes(rng, sizes):
    axes = rng.sample(range(len(sizes)), rng.randint(0, len(sizes)))
    listed = [axis - len(sizes) if coin(rng) else axis for axis in axes]
    return rng.choice([None, axis_of(rng, sizes), listed, listed])


def reducing(rng, names, dtypes, low=1, reach=3):
    function, sizes = getattr(paddle, rng.choice(names)), shape(rng, low=low)
    axes, keep = some_axes(rng, sizes), coin(rng)
    x = tensor(sizes, rng.choice(dtypes), reach)
    # A sum may cancel, and leave its rounding errors large beside it.
    return fuzzed(lambda x: function(x, axes, keepdim=keep), x, tol=1e-4)


def total(rng):
    return reducing(rng, ["sum", "mean", "prod"], FLOATS * 2 + INTEGERS + NARROW)


def empty_total(rng):
    case = reducing(rng, ["sum", "mean", "prod", "all", "any", "logsumexp"], FLOATS, low=0)
    case.only = "pir"  # Paddle 2.6 does not support empty reductions.
    return case


def extreme(rng):
    return reducing(rng, ["max", "min", "amax", "amin"], FLOATS + INTEGERS)


def quantifier(rng):
    return reducing(rng, ["all", "any"], ("bool", "bool", "float32", "int64"))


def logsumexp(rng):
    return reducing(rng, ["logsumexp"], FLOATS, reach=rng.choice([3, 300]))


def typed_sum(rng):
    sizes, dtypes = shape(rng), (*FLOATS, *INTEGERS, "bool")
    axes, dtype = some_axes(rng, sizes), rng.choice(dtypes)
    return fuzzed(lambda x: paddle.sum(x, axes, dtype), tensor(sizes, rng.choice(dtypes)), tol=1e-4)


def computed_axes(rng):
    function = rng.choice([paddle.sum, paddle.max, paddle.mean, paddle.prod])
    sizes, keep = shape(rng, 2), coin(rng)
    count = rng.randint(1, len(sizes))
    axes = ints(*(rng.sample(range(-len(sizes), 0), count) for _ in "ab"), "int64")
    return fuzzed(lambda x, axes: function(x, axes, keepdim=keep), positive(*sizes), axes)


def vector_norm(rng):
    sizes, order = shape(rng, 1), rng.choice([0, 1, 2, 3, 0.5, -1.5, INF, -INF, "fro"])
    axis = rng.choice([None, axis_of(rng, sizes), [-2, -1]])
    keep, x = coin(rng), tensor(sizes, rng.choice(FLOATS))
    return fuzzed(lambda x: paddle.linalg.norm(x, order, axis, keep), x)


def unit_length(rng):
    sizes = shape(rng, 1)
    attrs = {"axis": axis_of(rng, sizes), "epsilon": rng.choice([1e-10, 0.1]), "is_test": True}
    return fuzzed(lambda x: op("norm", {"X": x}, "Out Norm", **attrs)[0], tensor(sizes, "float32"))


def dist(rng):
    sizes, order = shape(rng), rng.choice([0, 1, 2, 3.5, -1, INF, -INF])
    dtype = rng.choice(FLOATS)
    x, y = (tensor(thinned(rng, sizes), dtype) for _ in "xy")
    return fuzzed(lambda x, y: paddle.dist(x, y, order), x, y)


def running(rng):
    sizes, function = shape(rng), rng.choice([paddle.cumsum, paddle.cumprod])
    axis = None if function is paddle.cumsum and coin(rng) else axis_of(rng, sizes)
    return fuzzed(
        lambda x: function(x, axis), tensor(sizes, rng.choice(FLOATS + INTEGERS * 2 + NARROW))
    )


def directed_sum(rng):
    sizes = [*shape(rng, most=3), 2]  # Paddle copies a lone element, even if `exclusive`.
    attrs = {name: coin(rng) for name in ("flatten", "exclusive", "reverse")}
    axis = -1 if attrs["flatten"] else axis_of(rng, sizes)
    return fuzzed(lambda x: op("cumsum", {"X": x}, axis=axis, **attrs), positive(*sizes))


def computed_running_axis(rng):
    sizes = shape(rng, 1)
    axis = ints([axis_of(rng, sizes)], [axis_of(rng, sizes)], "int64")
    return fuzzed(lambda x, axis: paddle.cumsum(x, axis), positive(*sizes), axis)


FUZZERS = [
    total,
    empty_total,
    extreme,
    quantifier,
    logsumexp,
    typed_sum,
    computed_axes,
    vector_norm,
    unit_length,
    dist,
    running,
    directed_sum,
    computed_running_axis,
]
