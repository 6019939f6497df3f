"""Elementwise arithmetic, comparisons and logic."""

import paddle

from blocks import among, divisor, op, positive, whole
from operands import FLOATS, INTEGERS, NARROW, awkward, coin, fuzzed, shape, tensor, thinned

ANY = FLOATS + INTEGERS + NARROW


def shapes(rng):
    sizes = shape(rng, low=rng.choice([0, 1, 1]))
    return thinned(rng, sizes), thinned(rng, sizes)


def broadcasting(rng, names, dtypes):
    functions, dtype = [getattr(paddle, name) for name in names], rng.choice(dtypes)
    x, y = (awkward(rng, sizes, dtype) for sizes in shapes(rng))
    return fuzzed(lambda x, y: [function(x, y) for function in functions], x, y)


def arithmetic(rng):
    return broadcasting(rng, [rng.choice(["add", "subtract", "multiply"])], ANY)


def extremes(rng):
    names = ["maximum", "minimum", "fmax", "fmin"]
    return broadcasting(rng, names, FLOATS + INTEGERS)


def heaviside(rng):
    # Paddle 2.6 swaps the operands if x has the lower rank.
    sizes, dtype = shape(rng), rng.choice(FLOATS + INTEGERS)
    x, y = awkward(rng, sizes, dtype), tensor(thinned(rng, sizes), dtype)
    return fuzzed(lambda x, y: paddle.heaviside(x, y), x, y)


def comparison(rng):
    names = ["equal", "not_equal", "less_than", "less_equal", "greater_than", "greater_equal"]
    return broadcasting(rng, names, ANY)


def logical(rng):
    return broadcasting(rng, ["logical_and", "logical_or", "logical_xor"], ANY)


def bitwise(rng):
    return broadcasting(rng, ["bitwise_and", "bitwise_or", "bitwise_xor"], INTEGERS + NARROW)


def negation(rng):
    dtype = rng.choice(ANY)
    functions = [paddle.logical_not] + ([] if dtype in FLOATS else [paddle.bitwise_not])
    return fuzzed(lambda x: [f(x) for f in functions], awkward(rng, shape(rng, low=0), dtype))


def division(rng):
    function = rng.choice([paddle.divide, paddle.floor_divide, paddle.remainder])
    dtype, (left, right) = rng.choice(FLOATS + INTEGERS), shapes(rng)
    return fuzzed(
        lambda x, y: function(x, y), tensor(left, dtype, 20), divisor(*right, dtype=dtype)
    )


def power(rng):
    dtype, (left, right) = rng.choice(FLOATS + INTEGERS), shapes(rng)
    x = among([-3, -2, -1, 1, 2, 5], *left, dtype=dtype)
    y = tensor(right, dtype) if coin(rng) else whole(*right, low=-2, high=9, dtype=dtype)
    return fuzzed(lambda x, y: paddle.pow(x, y), x, y)


def mixed_types(rng):
    function = rng.choice([paddle.add, paddle.multiply, paddle.maximum, paddle.less_than])
    x, y = (tensor(sizes, rng.choice(FLOATS + INTEGERS)) for sizes in shapes(rng))
    return fuzzed(lambda x, y: function(x, y), x, y)


def legacy_axis(rng):
    kind = "elementwise_" + rng.choice(["add", "sub", "mul", "div", "max", "min", "pow"])
    sizes = shape(rng, 1)
    axis = rng.randrange(len(sizes))
    part = [1 if rng.random() < 0.2 else n for n in sizes[axis : rng.randint(axis, len(sizes))]]
    inputs = [positive(*sizes), positive(*part)][:: rng.choice([1, -1])]
    return fuzzed(lambda x, y: op(kind, {"X": x, "Y": y}, axis=axis), *inputs, only="legacy")


def same_shape(rng):
    function = rng.choice([paddle.atan2, paddle.equal_all, lambda x, y: paddle.add_n([x, y, x])])
    sizes, dtype = shape(rng), rng.choice(FLOATS + INTEGERS)
    return fuzzed(
        lambda x, y: function(x, y), awkward(rng, sizes, dtype), awkward(rng, sizes, dtype)
    )


def closeness(rng):
    attrs = rng.choice([1e-5, 0.3]), rng.choice([1e-8, 0.7]), coin(rng)
    sizes, dtype = shape(rng), rng.choice(FLOATS)
    x, y = awkward(rng, sizes, dtype), awkward(rng, sizes, dtype)
    return fuzzed(lambda x, y: [paddle.isclose(x, y, *attrs), paddle.allclose(x, y, *attrs)], x, y)


def lerp(rng):
    sizes, dtype = shape(rng), rng.choice(FLOATS)
    inputs = (tensor(thinned(rng, sizes), dtype) for _ in "xyw")
    return fuzzed(lambda x, y, weight: paddle.lerp(x, y, weight), *inputs)


def scale(rng):
    x = tensor(shape(rng, low=0), rng.choice(FLOATS + INTEGERS + ("int8",)))
    factor, bias, after = rng.uniform(-3, 3), rng.uniform(-3, 3), coin(rng)
    if coin(rng):
        return fuzzed(lambda x: paddle.scale(x, factor, bias, after), x)
    given = tensor(rng.choice([[], [1]]), rng.choice(FLOATS))
    return fuzzed(lambda x, factor: paddle.scale(x, factor, bias, after), x, given)


FUZZERS = [
    arithmetic,
    extremes,
    heaviside,
    comparison,
    logical,
    bitwise,
    negation,
    division,
    power,
    mixed_types,
    legacy_axis,
    same_shape,
    closeness,
    lerp,
    scale,
]
