"""Rearranging pixels and channels."""

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Value, dims
from outboard.ir.types import FLOAT32, INT64
from outboard.lowering import images
from outboard.lowering.images import divide_evenly
from outboard.ops.dispatch import lowers
from outboard.ops.records import rearrangement as ops


def _channels_first(x: Value, data_format: str) -> Value:
    prims.require_rank(x, 4, what="the input")
    return prims.move_axis(x, images.channel_axis(x, data_format), 1)


def _in_layout(x: Value, data_format: str) -> Value:
    return prims.move_axis(x, 1, images.channel_axis(x, data_format))


@lowers(ops.PixelShuffle)
def pixel_shuffle(op: ops.PixelShuffle) -> Value:
    x, factor = _channels_first(op.x, op.data_format), op.upscale_factor
    batch, channels, height, width = x.shape
    channels = divide_evenly(channels, factor * factor, "the input's channel count")
    blocks = prims.reshape(x, (batch, channels, factor, factor, height, width))
    blocks = prims.transpose(blocks, (0, 1, 4, 2, 5, 3))
    out = prims.reshape(blocks, (batch, channels, height * factor, width * factor))
    return _in_layout(out, op.data_format)


@lowers(ops.PixelUnshuffle)
def pixel_unshuffle(op: ops.PixelUnshuffle) -> Value:
    x, factor = _channels_first(op.x, op.data_format), op.downscale_factor
    batch, channels = x.shape[:2]
    height, width = (divide_evenly(size, factor, "a side of the image") for size in x.shape[2:])
    blocks = prims.reshape(x, (batch, channels, height, factor, width, factor))
    blocks = prims.transpose(blocks, (0, 1, 3, 5, 2, 4))
    out = prims.reshape(blocks, (batch, channels * factor * factor, height, width))
    return _in_layout(out, op.data_format)


@lowers(ops.ChannelShuffle)
def channel_shuffle(op: ops.ChannelShuffle) -> Value:
    prims.require_rank(op.x, 4, what="the input")
    shape, axis = op.x.shape, images.channel_axis(op.x, op.data_format)
    members = divide_evenly(shape[axis], op.groups, "the input's channel count")
    grouped = prims.reshape(op.x, (*shape[:axis], op.groups, members, *shape[axis + 1 :]))
    return prims.reshape(prims.move_axis(grouped, axis, axis + 1), shape)


@lowers(ops.Unfold)
def unfold(op: ops.Unfold) -> Value:
    prims.require_rank(op.x, 4, what="the input")
    paddings = [op.paddings[i] for i in (0, 2, 1, 3)] if len(op.paddings) == 4 else op.paddings
    slides = images.slides(op.x.shape[2:], op.kernel_sizes, op.strides, paddings, op.dilations)
    for slide in slides:
        slide.require_fits()
    padded = prims.pad(op.x, [(0, 0), (0, 0), *((s.before, s.after) for s in slides)])
    # Indices over [window row, window column, output row, output column].
    rows, columns = (
        prims.iota(s.window, axis, 4) * s.dilation + prims.iota(s.count, axis + 2, 4) * s.stride
        for axis, s in enumerate(slides)
    )
    windows = prims.gather(padded, rows, columns, axis=2)
    batch, *sizes = windows.shape
    return prims.reshape(windows, (batch, dims.product(sizes[:3]), dims.product(sizes[3:])))


@lowers(ops.TemporalShift)
def temporal_shift(op: ops.TemporalShift) -> Value:
    prims.require_rank(op.x, 4, what="the input")
    if not 0 <= op.shift_ratio <= 0.5:
        raise OperandError(f"`shift_ratio` is {op.shift_ratio}, but must be from 0 to 0.5.")
    clips = divide_evenly(op.x.shape[0], op.seg_num, "the number of frames")
    x = prims.reshape(op.x, (clips, op.seg_num, *op.x.shape[1:]))
    axis = images.channel_axis(op.x, op.data_format) + 1
    share = prims.as_value(x.shape[axis], FLOAT32) * op.shift_ratio
    first, second = (prims.cast(end, INT64) for end in (share, share * 2))
    channel = prims.iota(x.shape[axis], axis, x.rank)
    padded = prims.pad(x, [(0, 0), (1, 1), (0, 0), (0, 0), (0, 0)])
    earlier, later = (prims.narrow(padded, 1, start, op.seg_num) for start in (0, 2))
    out = prims.select(channel < first, earlier, prims.select(channel < second, later, x))
    return prims.reshape(out, op.x.shape)
