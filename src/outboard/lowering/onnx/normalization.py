"""Normalisation."""

from outboard import prims
from outboard.ir import Value, dims
from outboard.ir.types import FLOAT32
from outboard.lowering import images
from outboard.lowering.images import per_channel, scale_and_shift
from outboard.lowering.onnx.precision import widened
from outboard.ops.dispatch import lowers
from outboard.ops.onnx import normalization as ops


def _normalized(x: Value, axes: range, epsilon: float) -> Value:
    return prims.cast(prims.normalize(widened(x), axes, epsilon), x.dtype)


@lowers(ops.BatchNormalization)
def batch_norm(op: ops.BatchNormalization) -> Value:
    x = prims.unsqueeze(op.x, 1) if op.x.rank == 1 else op.x
    scale, bias, mean, variance = (
        per_channel(vector, x, 1) for vector in (op.scale, op.bias, op.mean, op.variance)
    )
    factor = 1 / prims.apply("sqrt", variance + op.epsilon) * scale
    return prims.reshape(x * factor + (bias - mean * factor), op.x.shape)


@lowers(ops.InstanceNormalization)
def instance_norm(op: ops.InstanceNormalization) -> Value:
    out = _normalized(op.x, range(2, op.x.rank), op.epsilon)
    return scale_and_shift(out, op.scale, op.bias, 1)


@lowers(ops.GroupNormalization)
def group_norm(op: ops.GroupNormalization) -> Value:
    batch, channels, *sizes = op.x.shape
    members = images.divide_evenly(channels, op.num_groups, "the input's channel count")
    grouped = prims.reshape(op.x, (batch, op.num_groups, members, *sizes))
    out = _normalized(grouped, range(2, grouped.rank), op.epsilon)
    if op.context.opset < 21:
        return prims.reshape(scale_and_shift(out, op.scale, op.bias, 1), op.x.shape)
    return scale_and_shift(prims.reshape(out, op.x.shape), op.scale, op.bias, 1)


@lowers(ops.LayerNormalization)
def layer_norm(op: ops.LayerNormalization) -> tuple[Value, Value | None, Value | None]:
    axes = range(prims.normalize_axis(op.axis, op.x.rank), op.x.rank)
    out = _normalized(op.x, axes, op.epsilon) * prims.broadcast_to(op.scale, op.x.shape)
    if op.bias:
        out += prims.broadcast_to(op.bias, op.x.shape)
    if op.num_outputs == 1:
        return out, None, None
    x = prims.cast(op.x, FLOAT32)
    mean = prims.mean(x, axes, keep=True)
    variance = prims.mean((x - mean) * (x - mean), axes, keep=True)
    return out, mean, 1 / prims.apply("sqrt", variance + op.epsilon)


@lowers(ops.LpNormalization)
def lp_norm(op: ops.LpNormalization) -> Value:
    total = prims.reduce("add", abs(op.x) if op.p == 1 else op.x * op.x, [op.axis], keep=True)
    total = prims.select(prims.equal(total, 0), 1, total)
    return op.x / (total if op.p == 1 else prims.apply("sqrt", total))


@lowers(ops.LRN)
def local_response_norm(op: ops.LRN) -> Value:
    batch, channels, *sizes = op.x.shape
    (slide,) = images.slides([channels], [op.size], [1], [(op.size - 1) // 2, op.size // 2])
    # Channels become the one spatial axis of a sequence that has the pixels as its channels.
    x = widened(op.x)
    squares = prims.reshape(x * x, (batch, channels, dims.product(sizes)))
    padding = [(slide.before, slide.after)]
    sums = prims.pool("add", squares, [op.size], strides=[1], padding=padding, channels_last=True)
    scale = prims.reshape(sums, x.shape) * (op.alpha / op.size) + op.bias
    return prims.cast(x * scale**-op.beta, op.x.dtype)
