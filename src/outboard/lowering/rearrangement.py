"""Rearranging pixels and channels."""

from collections.abc import Sequence

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Dim, Value, dims
from outboard.ir.types import FLOAT32, INT64
from outboard.lowering import images
from outboard.lowering.images import Slide, divide_evenly
from outboard.lowering.positions import unless_negative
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


def _slides(
    sizes: Sequence[Dim],
    window: Sequence[int],
    strides: Sequence[int],
    paddings: Sequence[int],
    dilations: Sequence[int] = (1,),
) -> list[Slide]:
    paddings = [paddings[i] for i in (0, 2, 1, 3)] if len(paddings) == 4 else paddings
    slides = images.slides(sizes, window, strides, paddings, dilations)
    for slide in slides:
        slide.require_fits()
    return slides


def _places(slides: list[Slide]) -> list[Value]:
    """In the padded image, over [window row, window column, output row, output column]."""
    return [
        prims.iota(s.window, axis, 4) * s.dilation + prims.iota(s.count, axis + 2, 4) * s.stride
        for axis, s in enumerate(slides)
    ]


def _columns(x: Value, slides: list[Slide]) -> Value:
    padded = prims.pad(x, [(0, 0), (0, 0), *((s.before, s.after) for s in slides)])
    windows = prims.gather(padded, *_places(slides), axis=2)
    batch, *sizes = windows.shape
    return prims.reshape(windows, (batch, dims.product(sizes[:3]), dims.product(sizes[3:])))


@lowers(ops.Unfold)
def unfold(op: ops.Unfold) -> Value:
    prims.require_rank(op.x, 4, what="the input")
    return _columns(
        op.x, _slides(op.x.shape[2:], op.kernel_sizes, op.strides, op.paddings, op.dilations)
    )


@lowers(ops.Fold)
def fold(op: ops.Fold) -> Value:
    prims.require_rank(op.x, 3, what="the input")
    sizes = images.per_axis(op.output_sizes, 2, "output_sizes")
    slides = _slides(sizes, op.kernel_sizes, op.strides, op.paddings, op.dilations)
    window, counts = [s.window for s in slides], [s.count for s in slides]
    batch, taps = op.x.shape[0], dims.static(dims.product(window))
    channels = divide_evenly(op.x.shape[1], taps, "the length of a column")
    prims.require_equal(op.x.shape[2], dims.product(counts), "the number of windows")
    # With channels last, each position adds a whole vector.
    x = prims.move_axis(prims.reshape(op.x, (batch, channels, *window, *counts)), 1, -1)
    padded = (batch, *(s.before + s.size + s.after for s in slides), channels)
    total = prims.scatter("add", prims.full(padded, 0, x.dtype), x, *_places(slides), axis=1)
    for axis, slide in enumerate(slides, 1):
        total = prims.narrow(total, axis, slide.before, slide.size)
    return prims.move_axis(total, -1, 1)


@lowers(ops.Im2sequence)
def im2sequence(op: ops.Im2sequence) -> Value:
    prims.require_rank(op.x, 4, what="the input")
    if op.y is not None:
        message = "with `y` the batch must be one image, but is {}. Run the images one at a time."
        prims.require(op.x.shape[0] <= 1, message, op.x.shape[0])
    columns = _columns(op.x, _slides(op.x.shape[2:], op.kernels, op.strides, op.paddings))
    batch, length, count = columns.shape
    return prims.reshape(prims.move_axis(columns, 1, 2), (batch * count, length))


@lowers(ops.Crop)
def crop(op: ops.Crop) -> Value:
    x, offsets = op.x, op.offsets or (0,) * op.x.rank
    shape = op.shape if op.y is None else op.y.shape
    if not len(shape) == len(offsets) == x.rank:
        raise OperandError(
            f"it has {len(shape)} sizes and {len(offsets)} offsets for rank {x.rank}."
        )
    for axis, (start, size) in enumerate(zip(offsets, shape, strict=True)):
        x = prims.narrow(x, axis, start, unless_negative(size, x.shape[axis] - start))
    return x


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
