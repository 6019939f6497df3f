"""Activations and functions of one tensor."""

import paddle
import paddle.nn.functional as F

from blocks import among, real, weight
from export import LEGACY
from operands import (
    FLOATS,
    INTEGERS,
    NARROW,
    awkward,
    axis_of,
    coin,
    fuzzed,
    shape,
    size,
    tensor,
)

PLAIN = (
    *(F.relu, F.relu6, F.sigmoid, F.log_sigmoid, F.silu, F.swish, F.mish, F.softsign),
    *(F.tanhshrink, F.hardswish),
)
MATHS = (
    *("abs", "sign", "square", "sqrt", "rsqrt", "reciprocal", "erf"),
    *("exp", "expm1", "log", "log1p", "log2", "log10", "sin", "cos", "tan", "asin", "acos", "atan"),
    *("sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
    *("floor", "ceil", "trunc", "round", "isnan", "isinf", "isfinite"),
)


def activation(rng):
    a, b = rng.choice([0.5, 1.5, rng.uniform(0.1, 3)]), rng.uniform(1.1, 3)
    tuned = [
        (F.leaky_relu, rng.choice([a, -a])),
        (F.elu, rng.choice([a, -a])),
        (F.celu, a),
        (F.selu, b, a),
        (F.gelu, coin(rng)),
        (F.softplus, a, rng.choice([b, 20])),
        (F.hardshrink, a),
        (F.softshrink, a),
        (F.hardsigmoid, a, b - 2),
        (F.hardtanh, -a, b),
        (F.thresholded_relu, a) if LEGACY else (F.thresholded_relu, a, b),
        # Paddle 2.6 cannot run an exported rrelu.
        (F.relu,) if LEGACY else (F.rrelu, a / 6, 0.5 + b / 6, False),
        (paddle.stanh, a, b),
    ]
    chosen = rng.sample([(function,) for function in PLAIN] + tuned, 6)
    # Paddle's own error in the tails is large beside a lone tiny result, so x is never that small.
    sizes, dtype = [*shape(rng, most=2, low=0), 30], rng.choice(FLOATS)
    x = tensor(sizes, dtype, rng.choice([1, 8, 100]))
    return fuzzed(lambda x: [function(x, *attrs) for function, *attrs in chosen], x)


def maths(rng):
    functions = [getattr(paddle, name) for name in rng.sample(MATHS, 8)]
    x = awkward(rng, shape(rng, low=0), rng.choice(FLOATS))
    return fuzzed(lambda x: [function(x) for function in functions], x)


def integer_maths(rng):
    function = getattr(paddle, rng.choice(MATHS))
    return fuzzed(lambda x: function(x), tensor(shape(rng), rng.choice(INTEGERS)))


def rounding(rng):
    decimals = rng.randint(-2, 3)
    x = tensor(shape(rng), rng.choice(FLOATS + INTEGERS), 300)
    return fuzzed(lambda x: paddle.round(x, decimals), x, only="pir")


def logit(rng):
    eps = rng.choice([None, 1e-6, 0.1, 0.7])
    x = among([-1, 0, 0.01, 0.3, 0.5, 0.9, 1, 2], *shape(rng), dtype=rng.choice(FLOATS))
    return fuzzed(lambda x: paddle.logit(x, eps), x)


def softmax(rng):
    sizes = shape(rng)
    axis, x = axis_of(rng, sizes), tensor(sizes, rng.choice(FLOATS), rng.choice([3, 200]))
    # A log_softmax just below 0 holds nothing but rounding error.
    return fuzzed(lambda x: [F.softmax(x, axis), F.log_softmax(x, axis) - 1], x)


def prelu(rng):
    channels, layout = rng.randint(1, 4), rng.choice(["NCHW", "NHWC"])
    sizes = shape(rng, 1, 3)
    sizes.insert(1 if layout == "NCHW" else len(sizes), channels)
    slopes = rng.choice([1, channels])
    return fuzzed(lambda x: F.prelu(x, weight(slopes), layout), real(*sizes))


def maxout(rng):
    groups, axis = rng.randint(2, 3), rng.choice([1, -1, 3])
    sizes = [size(rng) for _ in range(4)]
    sizes[axis] = groups * rng.randint(1, 3)
    return fuzzed(lambda x: F.maxout(x, groups, axis), real(*sizes))


def cast(rng):
    dtypes = (*FLOATS, *INTEGERS, *NARROW, "float16")
    source, target = rng.choice(dtypes), rng.choice(dtypes)
    x = tensor(shape(rng, low=0), source, 100)
    only = "pir" if target == "float16" else None  # Paddle 2.6 truncates.
    return fuzzed(lambda x: paddle.assign(x.astype(target)), x, only=only)


def clip(rng):
    dtype = rng.choice(FLOATS + INTEGERS)
    x = awkward(rng, shape(rng, low=0), dtype)
    if rng.random() < 0.3:
        bound = tensor(rng.choice([[], [1]]), rng.choice([dtype, "float32"]))
        return fuzzed(lambda x, bound: paddle.clip(x, bound, bound + 2), x, bound)
    low, high = rng.choice([None, -1, -1.5, 0]), rng.choice([None, 2, 0.5])
    return fuzzed(lambda x: paddle.clip(x, low, high), x)


def power(rng):
    dtype = rng.choice(FLOATS + INTEGERS)
    # Paddle's negative powers of an integer 0 are undefined.
    exponents = [0, 1, 2, 3, 4, 7, 0.5, 2.5, *([-1, -2, -0.5] if dtype in FLOATS else [])]
    exponent = rng.choice(exponents)
    return fuzzed(lambda x: paddle.pow(x, exponent), tensor(shape(rng, low=0), dtype))


FUZZERS = [
    activation,
    maths,
    integer_maths,
    rounding,
    logit,
    softmax,
    prelu,
    maxout,
    cast,
    clip,
    power,
]
