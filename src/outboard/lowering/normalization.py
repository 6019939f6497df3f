"""Normalisation and dropout."""

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Value, dims
from outboard.ir.types import FLOAT32
from outboard.lowering.images import channel_axis, divide_evenly, per_channel, scale_and_shift
from outboard.ops.dispatch import lowers
from outboard.ops.records import normalization as ops

_ABSENT = 1e-7  # data_norm takes a slot for empty when its first column is closer to zero.


@lowers(ops.BatchNorm)
def batch_norm(op: ops.BatchNorm) -> Value:
    x, axis = op.x, channel_axis(op.x, op.data_format)
    if op.trainable_statistics and not op.use_global_stats:
        others = [other for other in range(x.rank) if other != axis]
        # Paddle passes a lone sample through untouched.
        is_alone = prims.from_sizes(dims.product(x.shape[other] for other in others)) <= 1
        out = scale_and_shift(prims.normalize(x, others, op.epsilon), op.weight, op.bias, axis)
        return prims.select(is_alone, x, out)
    factor = 1 / prims.apply("sqrt", per_channel(op.running_var, x, axis) + op.epsilon)
    if op.weight is not None:
        factor *= per_channel(op.weight, x, axis)
    bias = 0 if op.bias is None else per_channel(op.bias, x, axis)
    return x * factor + (bias - per_channel(op.running_mean, x, axis) * factor)


@lowers(ops.LayerNorm)
def layer_norm(op: ops.LayerNorm) -> Value:
    first = prims.normalize_axis(op.begin_norm_axis, op.x.rank)

    def per_element(parameter: Value) -> Value:
        return prims.reshape(prims.cast(parameter, op.x.dtype), op.x.shape[first:])

    out = prims.normalize(op.x, range(first, op.x.rank), op.epsilon)
    out = out if op.weight is None else out * per_element(op.weight)
    return out if op.bias is None else out + per_element(op.bias)


@lowers(ops.GroupNorm)
def group_norm(op: ops.GroupNorm) -> Value:
    shape, axis = op.x.shape, channel_axis(op.x, op.data_format)
    members = divide_evenly(shape[axis], op.num_groups, "the input's channel count")
    grouped = prims.reshape(op.x, (*shape[:axis], op.num_groups, members, *shape[axis + 1 :]))
    out = prims.normalize(grouped, set(range(1, grouped.rank)) - {axis}, op.epsilon)
    return scale_and_shift(prims.reshape(out, shape), op.weight, op.bias, axis)


@lowers(ops.InstanceNorm)
def instance_norm(op: ops.InstanceNorm) -> Value:
    prims.require_rank(op.x, 2, 3, 4, 5, what="the input")
    x = prims.unsqueeze(op.x, 2) if op.x.rank == 2 else op.x
    out = prims.normalize(x, range(2, x.rank), op.epsilon)
    return scale_and_shift(prims.reshape(out, op.x.shape), op.weight, op.bias, 1)


@lowers(ops.DataNorm)
def data_norm(op: ops.DataNorm) -> Value:
    prims.require_rank(op.x, 2, what="the input")
    statistics = op.batch_size, op.batch_sum, op.batch_square_sum
    count, total, squares = (per_channel(vector, op.x, 1) for vector in statistics)
    out = (op.x - total / count) * prims.apply("sqrt", count / squares)
    if op.enable_scale_and_shift:
        out = scale_and_shift(out, op.weight, op.bias, 1)
    if op.slot_dim <= 0:
        return out
    leaders = prims.gather(op.x, prims.iota(op.x.shape[1]) / op.slot_dim * op.slot_dim, axis=1)
    return prims.select(prims.apply("abs", leaders) < _ABSENT, 0, out)


@lowers(ops.AffineChannel)
def affine_channel(op: ops.AffineChannel) -> Value:
    axis = channel_axis(op.x, "NCHW" if op.data_format == "NCHW" else "NHWC")
    return scale_and_shift(op.x, op.scale, op.bias, axis)


@lowers(ops.LocalResponseNorm)
def local_response_norm(op: ops.LocalResponseNorm) -> Value:
    prims.require_rank(op.x, 4, what="the input")
    if op.size < 1 or op.size % 2 == 0:
        raise OperandError(f"`size` is {op.size}, but must be positive and odd.")
    axis = channel_axis(op.x, op.data_format)
    # Channels become the one spatial axis of a sequence that has the later axes as its channels.
    outer, inner = dims.product(op.x.shape[:axis]), dims.product(op.x.shape[axis + 1 :])
    squares = prims.reshape(op.x * op.x, (outer, op.x.shape[axis], inner))
    padding = [(op.size // 2, op.size // 2)]
    sums = prims.pool("add", squares, [op.size], strides=[1], padding=padding, channels_last=True)
    return op.x * (prims.reshape(sums, op.x.shape) * op.alpha + op.k) ** -op.beta


@lowers(ops.Dropout)
def dropout(op: ops.Dropout) -> Value:
    if op.mode == "upscale_in_train":
        return op.x
    return op.x * prims.cast(1 - prims.as_value(op.p, FLOAT32), op.x.dtype)
