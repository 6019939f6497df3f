"""Activations.

An arm of `select` that is not chosen gets a harmless argument: an overflow there would put NaN
into the derivatives.
"""

import math

import numpy as np

from outboard import prims
from outboard.ir import Value, dims
from outboard.ops.dispatch import lowers
from outboard.ops.records import activations as ops
from outboard.ops.schema import Record, Version


@lowers(ops.Relu)
def relu(op: ops.Relu) -> Value:
    return prims.select(op.x > 0, op.x, 0)  # Unlike a maximum, this turns NaN into 0.


def _attributes_unread(op: Record, since: Version) -> bool:
    """Later releases still write some attributes, but their kernels use the defaults."""
    return op.context.is_legacy and op.context.writer >= since


@lowers(ops.Relu6)
def relu6(op: ops.Relu6) -> Value:
    return prims.clip(op.x, 0, 6 if _attributes_unread(op, (2, 6)) else op.threshold)


def _leaky(x: Value, slope: Value | float) -> Value:
    return prims.select(x > 0, x, x * slope)


@lowers(ops.LeakyRelu)
def leaky_relu(op: ops.LeakyRelu) -> Value:
    if op.negative_slope > 1 and op.context.writer < (2, 0):
        return prims.maximum(op.x, op.x * op.negative_slope)
    return _leaky(op.x, op.negative_slope)


@lowers(ops.Rrelu)
def rrelu(op: ops.Rrelu) -> Value:
    return _leaky(op.x, (op.lower + op.upper) / 2)


@lowers(ops.Prelu)
def prelu(op: ops.Prelu) -> Value:
    if op.mode == "all":
        return _leaky(op.x, prims.reshape(op.alpha, ()))
    if op.mode == "element":
        return _leaky(op.x, prims.reshape(op.alpha, op.x.shape[1:]))
    axis = prims.normalize_axis(1 if op.data_format.startswith("NC") else -1, op.x.rank)
    prims.require_equal(op.alpha.size, op.x.shape[axis], "the number of slopes")
    return _leaky(op.x, prims.along(op.alpha, axis, op.x.rank))


@lowers(ops.ThresholdedRelu)
def thresholded_relu(op: ops.ThresholdedRelu) -> Value:
    is_below = op.x <= op.threshold
    return prims.select(is_below, _nan_where_infinite(op.x, prims.full_like(op.x, op.value)), op.x)


def _exponential_unit(x: Value, alpha: float, rate: float = 1) -> Value:
    positive = x > 0
    curve = prims.apply("expm1", prims.select(positive, 0, x) * rate)
    return prims.select(positive, x, curve * alpha)


@lowers(ops.Elu)
def elu(op: ops.Elu) -> Value:
    if op.alpha < 0 and op.context.writer < (2, 0):
        positive = prims.select(op.x < 0, 0, op.x)
        return positive + prims.apply("expm1", positive) * op.alpha
    return _exponential_unit(op.x, op.alpha)


@lowers(ops.Celu)
def celu(op: ops.Celu) -> Value:
    return _exponential_unit(op.x, op.alpha, 1 / op.alpha)


@lowers(ops.Selu)
def selu(op: ops.Selu) -> Value:
    return _exponential_unit(op.x, op.alpha) * op.scale


@lowers(ops.Gelu)
def gelu(op: ops.Gelu) -> Value:
    return prims.gelu(op.x, approximate=op.approximate)


@lowers(ops.Sigmoid)
def sigmoid(op: ops.Sigmoid) -> Value:
    return prims.sigmoid(op.x)


def _nan_where_infinite(x: Value, result: Value) -> Value:
    """Some of Paddle's formulas subtract an infinity from itself, or multiply it by 0."""
    return prims.select(prims.apply("abs", x) < math.inf, result, math.nan)


def _log_one_plus_exp(x: Value) -> Value:
    return prims.apply("log1p", prims.apply("exp", x))


@lowers(ops.Logsigmoid)
def logsigmoid(op: ops.Logsigmoid) -> Value:
    # With abs and minimum in place of these selections, the derivatives at 0 would be wrong.
    negative = op.x < 0
    linear = prims.select(negative, op.x, 0)
    curve = linear - _log_one_plus_exp(prims.select(negative, op.x, -op.x))
    return _nan_where_infinite(linear, curve)


@lowers(ops.Silu)
def silu(op: ops.Silu) -> Value:
    return op.x * prims.sigmoid(op.x)


@lowers(ops.Swish)
def swish(op: ops.Swish) -> Value:
    is_plain = op.beta == 1 or _attributes_unread(op, (2, 6))
    return op.x * prims.sigmoid(op.x if is_plain else op.x * op.beta)


@lowers(ops.Softplus)
def softplus(op: ops.Softplus) -> Value:
    scaled = op.x * op.beta
    linear = scaled > op.threshold
    curve = _log_one_plus_exp(prims.select(linear, 0, scaled)) * (1 / op.beta)
    return prims.select(linear, op.x, curve)


@lowers(ops.SoftRelu)
def soft_relu(op: ops.SoftRelu) -> Value:
    return _log_one_plus_exp(prims.clip(op.x, -op.threshold, op.threshold))


@lowers(ops.Mish)
def mish(op: ops.Mish) -> Value:
    prims.require_kind(op.x, "f")
    # tanh(log(1 + e)) is n / (n + 2) with n = e * (e + 2), and rounds to 1 beyond `saturation`.
    saturation = 1 - math.log(np.finfo(op.x.dtype).eps) / 2
    e = prims.apply("exp", prims.minimum(op.x, saturation))
    n = e * (e + 2)
    gate = n / (n + 2)
    if op.threshold < saturation:
        gate = prims.select(op.x > op.threshold, prims.apply("tanh", op.x), gate)
    if op.context.writer < (2, 2):
        gate = prims.select(op.x < -op.threshold, prims.apply("tanh", e), gate)
    return op.x * gate


@lowers(ops.Softsign)
def softsign(op: ops.Softsign) -> Value:
    return op.x / (1 + prims.apply("abs", op.x))


@lowers(ops.Stanh)
def stanh(op: ops.Stanh) -> Value:
    return prims.apply("tanh", op.x * op.scale_a) * op.scale_b


@lowers(ops.TanhShrink)
def tanh_shrink(op: ops.TanhShrink) -> Value:
    return op.x - prims.apply("tanh", op.x)


@lowers(ops.Hardshrink)
def hardshrink(op: ops.Hardshrink) -> Value:
    size = prims.apply("abs", op.x)
    small = size <= op.threshold if op.context.writer < (3, 2) else size < op.threshold
    return prims.select(small, 0, op.x)


@lowers(ops.Softshrink)
def softshrink(op: ops.Softshrink) -> Value:
    return _nan_where_infinite(op.x, op.x - prims.clip(op.x, -op.threshold, op.threshold))


@lowers(ops.Hardsigmoid)
def hardsigmoid(op: ops.Hardsigmoid) -> Value:
    return prims.clip(op.x * op.slope + op.offset, 0, 1)


@lowers(ops.Hardswish)
def hardswish(op: ops.Hardswish) -> Value:
    unread = _attributes_unread(op, (2, 5))
    threshold, scale, offset = (6, 6, 3) if unread else (op.threshold, op.scale, op.offset)
    if scale <= 0:
        return op.x * prims.clip(op.x + offset, 0, threshold) / scale
    return op.x * prims.clip(op.x * (1 / scale) + offset / scale, 0, threshold / scale)


@lowers(ops.Hardtanh)
def hardtanh(op: ops.Hardtanh) -> Value:
    return prims.clip(op.x, op.min, op.max)


@lowers(ops.Maxout)
def maxout(op: ops.Maxout) -> Value:
    axis, shape = prims.normalize_axis(op.axis, op.x.rank), op.x.shape
    runs = (*shape[:axis], dims.floordiv(shape[axis], op.groups), op.groups, *shape[axis + 1 :])
    return prims.reduce("maximum", prims.reshape(op.x, runs), [axis + 1])


@lowers(ops.Softmax)
def softmax(op: ops.Softmax) -> Value:
    return prims.softmax(op.x, op.axis) if op.x.rank else prims.full_like(op.x, 1)


@lowers(ops.LogSoftmax)
def log_softmax(op: ops.LogSoftmax) -> Value:
    return prims.log_softmax(op.x, op.axis) if op.x.rank else prims.full_like(op.x, 0)
