"""Builds small programs straight from primitives, and compares the engines on them."""

import numpy as np

import outboard
from outboard import prims
from recordings import assert_agrees


def spec(name, *shape, dtype="float32"):
    return outboard.TensorSpec(name, dtype, shape)


def normal(rng, *shape, dtype="float32"):
    return rng.standard_normal(shape).astype(dtype)


def weights(rng, *shape, dtype="float32"):
    return prims.constant(normal(rng, *shape, dtype=dtype))


def conv(x, filters, stride=1, padding=0, dilation=1, **options):
    rank = x.rank - 2
    sliding = {"strides": [stride] * rank, "dilations": [dilation] * rank}
    return prims.conv(x, filters, padding=[(padding, padding)] * rank, **sliding, **options)


def assert_engines_agree(program, *feeds, tolerance=1e-5, **options):
    """The interpreter has been checked against Paddle, so this proves the back end."""
    model = outboard.compile(program, **options)
    for arrays in feeds:
        named = {spec.name: np.asarray(x) for spec, x in zip(program.inputs, arrays, strict=True)}
        expected = outboard.interpret(program, named)
        for got, wanted in zip(model.run(named), expected, strict=True):
            assert_agrees(got, wanted, tolerance)
    return model
