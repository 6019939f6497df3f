"""Random numbers."""

import math

import numpy as np

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Dim, DType, Shape, Value, dims
from outboard.ir.types import FLOAT32, FLOAT64, INT64, replaced
from outboard.lowering.numeric import scalar
from outboard.lowering.positions import flat
from outboard.lowering.special import inverse_erf
from outboard.ops.dispatch import lowers
from outboard.ops.records import random as ops

# A point is kept with probability pi/4 and gives two numbers. With one point for each number and
# this many more, the chance of running short is below 1e-30.
_SPARE_POINTS = 64
# The parameters of std::minstd_rand, which is Paddle 1's generator.
_MULTIPLIER, _MODULUS = 48271, 2**31 - 1
# glibc's logf divides [_LOWEST, 2 * _LOWEST) into 16 cells. These are the inverse of a point in
# each, and the terms in r**2 to r**4 of its polynomial for log(1 + r).
_LOWEST = 179 / 256
_INVERSES = (
    *(1.398907162146528, 1.3403141896637998, 1.286432210124115, 1.2367150214269895),
    *(1.1906977166711752, 1.1479821020556429, 1.1082251448272158, 1.0711297413057381),
    *(1.036437278977283, 1.0, 0.9492859795739057, 0.8951049428609004),
    *(0.8476821620351103, 0.8050314851692001, 0.7664671008843108, 0.731428603316328),
)
_TERMS = (-0.4999997485802103, 0.333456765744066, -0.25089342214237154)


def _working_type(dtype: DType) -> DType:
    return FLOAT32 if dtype == np.float16 else dtype


def _minimal_standard(count: Dim, seed: int) -> Value:
    """The first numbers of C++'s minstd_rand, each found from the bits of its position."""
    positions = prims.iota(count) + 1
    words = prims.full([count], seed % _MODULUS or 1, INT64)
    for bit in range(_MODULUS.bit_length()):
        if dims.proven(count < 2**bit):
            break
        advanced = prims.apply("modulo", words * pow(_MULTIPLIER, 2**bit, _MODULUS), _MODULUS)
        words = prims.select(prims.apply("and", positions, 2**bit) > 0, advanced, words)
    return words


def _fractions(
    op: ops.Uniform | ops.Gaussian | ops.TruncatedGaussianRandom, shape: Shape, dtype: DType
) -> Value:
    """Numbers in [0, 1), from the generator of the release that wrote the file."""
    seed = op.seed % 2**32 if op.context.writer < (2, 3) else op.seed
    if not seed or op.context.writer >= (2, 0):
        return prims.uniform(shape, dtype, seed)
    # A float32 takes one word, and a float64 two.
    words, span = dtype.itemsize // 4, float(dtype.type(_MODULUS - 1))
    digits = prims.cast(_minimal_standard(dims.product(shape) * words, seed) - 1, dtype)
    scaled = prims.reshape(digits, (*shape, words)) * prims.constant([1, span][:words], dtype)
    fractions = prims.reduce("add", scaled, [-1]) / span**words
    return prims.minimum(fractions, 1 - float(np.finfo(dtype).epsneg))


@lowers(ops.Uniform)
def uniform(op: ops.Uniform) -> Value:
    dtype = _working_type(op.dtype)
    low, high = (scalar(end, dtype) for end in (op.min, op.max))
    return prims.cast(_fractions(op, op.shape, dtype) * (high - low) + low, op.dtype)


def _c_log(x: Value) -> Value:
    """The C library's logarithm of positive numbers. In float32 it is not always the nearest."""
    if x.dtype == FLOAT64:
        return prims.apply("log", x)
    x = prims.cast(x, FLOAT64)
    # The nudge settles the lowest number of an octave, and is too small to move its neighbour.
    octave = prims.apply("floor", prims.apply("log", x / _LOWEST) / math.log(2) + 1e-9)
    reduced = x / 2.0**octave
    # The cells are equal runs of float32 numbers, so they are twice as wide above 1.
    cell = prims.minimum((reduced - _LOWEST) * 32, (reduced - 1) * 16 + (1 - _LOWEST) * 32)
    inverse = prims.gather(prims.constant(_INVERSES), prims.cast(cell, INT64))
    r = reduced * inverse - 1
    series = r + r * r * (_TERMS[0] + r * (_TERMS[1] + r * _TERMS[2]))
    return prims.cast(octave * math.log(2) - prims.apply("log", inverse) + series, FLOAT32)


def _polar_normals(op: ops.Gaussian, dtype: DType) -> Value:
    """Marsaglia's polar method, in the order in which GNU's C++ library uses its draws."""
    count = dims.product(op.shape)
    points = _fractions(op, (count + _SPARE_POINTS, 2), dtype) * 2 - 1
    squares = prims.reduce("add", points * points, [1], keep=True)
    inside = prims.true_positions(flat((squares <= 1) & (squares > 0)))
    points, squares = prims.gather(points, inside), prims.gather(squares, inside)
    normals = prims.flip(points, 1) * prims.apply("sqrt", -2 * _c_log(squares) / squares)
    return prims.narrow(flat(normals), 0, 0, count)


def exponentials(shape: Shape, dtype: DType) -> Value:
    return -prims.apply("log1p", -prims.uniform(shape, dtype))


@lowers(ops.Gaussian)
def gaussian(op: ops.Gaussian) -> Value:
    dtype = _working_type(op.dtype)
    if op.seed:
        normals = prims.reshape(_polar_normals(op, dtype), op.shape)
    else:  # Box and Muller's method rejects nothing, so it is a plain elementwise chain.
        radius = prims.apply("sqrt", 2 * exponentials(op.shape, dtype))
        normals = radius * prims.apply("cos", math.tau * prims.uniform(op.shape, dtype))
    return prims.cast(normals * op.std + op.mean, op.dtype)


@lowers(ops.Randint)
def randint(op: ops.Randint) -> Value:
    if op.low >= op.high:
        raise OperandError(f"`low` is {op.low}, but must be less than `high`, {op.high}.")
    offsets = prims.cast(prims.uniform(op.shape, FLOAT64) * (op.high - op.low), INT64)
    return prims.cast(offsets + op.low, op.dtype)


@lowers(ops.Randperm)
def randperm(op: ops.Randperm) -> Value:
    return prims.cast(prims.argsort(prims.uniform([op.n], FLOAT64)), op.dtype)


@lowers(ops.Bernoulli)
def bernoulli(op: ops.Bernoulli) -> Value:
    dtype = _working_type(op.x.dtype)
    return prims.cast(prims.uniform(op.x.shape, dtype) < prims.cast(op.x, dtype), op.x.dtype)


@lowers(ops.Multinomial)
def multinomial(op: ops.Multinomial) -> Value:
    prims.require_rank(op.x, 1, 2)
    weights, count, classes = prims.cast(op.x, FLOAT64), op.num_samples, op.x.shape[-1]
    if op.replacement or count == 1:
        totals = prims.accumulate("add", weights, -1)
        limits = totals / prims.narrow(totals, -1, classes - 1, 1)
        draws = prims.uniform((*weights.shape[:-1], count, 1), FLOAT64)
        return prims.reduce("add", prims.cast(prims.unsqueeze(limits, -2) <= draws, INT64), [-1])
    message = "{} samples cannot be drawn from {} classes without replacement."
    prims.require(count <= classes, message, count, classes)
    # Each class arrives after a random wait, at the rate of its weight. The earliest are drawn.
    waits = exponentials(weights.shape, FLOAT64) / weights
    return prims.narrow(prims.argsort(waits), -1, 0, count)


@lowers(ops.UniformInplace, ops.UniformRandomBatchSizeLike)
def uniform_like(op: ops.UniformInplace | ops.UniformRandomBatchSizeLike) -> Value:
    shape, dtype = op.x.shape, op.x.dtype
    if isinstance(op, ops.UniformRandomBatchSizeLike):
        size = shape[prims.normalize_axis(op.input_dim_idx, op.x.rank)]
        axis = prims.normalize_axis(op.output_dim_idx, len(op.shape))
        shape, dtype = replaced(op.shape, axis, size), op.dtype
    return uniform(ops.Uniform(op.context, shape, dtype, op.min, op.max, op.seed))


@lowers(ops.GaussianInplace)
def gaussian_inplace(op: ops.GaussianInplace) -> Value:
    return gaussian(ops.Gaussian(op.context, op.x.shape, op.mean, op.std, op.seed, op.x.dtype))


@lowers(ops.TruncatedGaussianRandom)
def truncated_gaussian_random(op: ops.TruncatedGaussianRandom) -> Value:
    low = op.mean - 2 * op.std if op.a is None else op.a
    high = op.mean + 2 * op.std if op.b is None else op.b
    if not (op.std > 0 and low <= high):
        raise OperandError(f"no distribution has deviation {op.std} and lies in [{low}, {high}].")
    spread = op.std * math.sqrt(2)
    first, last = (math.erf((end - op.mean) / spread) for end in (low, high))
    fractions = prims.cast(_fractions(op, op.shape, _working_type(op.dtype)), FLOAT64)
    draws = inverse_erf(fractions * (last - first) + first) * spread + op.mean
    return prims.cast(prims.clip(draws, low, high), op.dtype)


@lowers(ops.Exponential)
def exponential(op: ops.Exponential) -> Value:
    if not op.lam > 0:
        raise OperandError(f"`lam` is {op.lam}, but must be positive.")
    return prims.cast(exponentials(op.x.shape, _working_type(op.x.dtype)) / op.lam, op.x.dtype)
