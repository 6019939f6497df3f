"""Convolution and pooling."""

import functools
import operator
from collections.abc import Sequence
from dataclasses import replace

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Dim, Shape, Value, dims
from outboard.ir.shapes import window_span
from outboard.ir.types import FLOAT32, INT64
from outboard.lowering import images, sampling
from outboard.lowering.convolution import require_few_phases
from outboard.lowering.images import Slide
from outboard.lowering.onnx.lists import require_count
from outboard.lowering.pooling import Combiner
from outboard.ops.dispatch import lowers
from outboard.ops.onnx import windows as ops
from outboard.ops.records import sampling as paddle


def _explicit(op: ops.Sliding, x: Value, window: Shape) -> list[Slide]:
    if (count := x.rank - 2) < 1:
        raise OperandError(f"the input has rank {x.rank}, but must have rank 3 or more.")
    require_count(window, count, "kernel_shape")
    for size, stated in zip(window, op.kernel_shape, strict=False):
        prims.require_equal(stated, size, "`kernel_shape`")
    pads = op.pads if op.pads and op.auto_pad == "NOTSET" else (0,) * (2 * count)
    require_count(pads, 2 * count, "pads")
    pairs = [width for axis in range(count) for width in pads[axis::count]]
    return images.slides(x.shape[2:], window, op.strides or [1], pairs, op.dilations or [1])


def _shared_out(slide: Slide, total: Dim, *, more_after: bool) -> Slide:
    before = total // 2 if more_after else total - total // 2
    return replace(slide, before=before, after=total - before)


def _slides(op: ops.Sliding, x: Value, window: Shape) -> list[Slide]:
    def same(slide: Slide) -> Slide:
        count = dims.ceildiv(slide.size, slide.stride)
        total = window_span(slide.window, slide.dilation, count, slide.stride) - slide.size
        if not dims.proven(slide.reach >= slide.stride):
            total = 0 if slide.reach == 1 else dims.maximum(total, 0)
        return _shared_out(slide, total, more_after=op.auto_pad == "SAME_UPPER")

    slides = _explicit(op, x, window)
    return list(map(same, slides)) if op.auto_pad.startswith("SAME") else slides


@lowers(ops.Conv)
def conv(op: ops.Conv) -> Value:
    slides = _slides(op, op.x, op.weight.shape[2:])
    out = prims.conv(
        op.x,
        op.weight,
        strides=[slide.stride for slide in slides],
        padding=[(slide.before, slide.after) for slide in slides],
        dilations=[slide.dilation for slide in slides],
        groups=op.group,
    )
    return images.scale_and_shift(out, None, op.bias, 1)


@lowers(ops.ConvTranspose)
def conv_transpose(op: ops.ConvTranspose) -> Value:
    slides = _explicit(op, op.x, op.weight.shape[2:])
    require_few_phases(slides)
    extensions = images.per_axis(op.output_padding or (0,), len(slides), "output_padding")
    sizes: Shape = op.output_shape[-len(slides) :]
    if not sizes and op.auto_pad.startswith("SAME"):
        sizes = tuple(slide.size * slide.stride for slide in slides)
    padding = []
    for axis, (slide, extension) in enumerate(zip(slides, extensions, strict=True)):
        gap = max(slide.stride, slide.dilation)
        if not 0 <= extension < gap:
            raise OperandError(f"`output_padding` is {extension}, but must be from 0 to {gap - 1}.")
        if sizes:
            natural = window_span(slide.window, slide.dilation, slide.size, slide.stride)
            excess = natural + extension - sizes[axis]
            prims.require(excess + gap > 0, "`output_shape` cannot be as large as {}.", sizes[axis])
            more_after = op.auto_pad == "SAME_UPPER"
            slide = _shared_out(slide, dims.maximum(excess, 0), more_after=more_after)
            slide = replace(slide, after=slide.after + dims.minimum(excess, 0))
        padding.append((slide.reach - 1 - slide.before, slide.reach - 1 - slide.after + extension))
    images.divide_evenly(op.weight.shape[0], op.group, "the filter's input channel count")
    out = prims.conv(
        op.x,
        prims.transposed_filters(op.weight, op.group),
        strides=[1] * len(slides),
        padding=padding,
        dilations=[slide.dilation for slide in slides],
        groups=op.group,
        spacing=[slide.stride for slide in slides],
    )
    return images.scale_and_shift(out, None, op.bias, 1)


@lowers(ops.DeformConv)
def deform_conv(op: ops.DeformConv) -> Value:
    slides = _slides(op, op.x, op.weight.shape[2:])
    layer = paddle.DeformableConv(
        op.context,
        x=op.x,
        offset=op.offset,
        weight=op.weight,
        mask=op.mask,
        stride=tuple(slide.stride for slide in slides),
        padding=dims.static_shape(end for slide in slides for end in (slide.before, slide.after)),
        dilation=tuple(slide.dilation for slide in slides),
        deformable_groups=op.offset_group,
        groups=op.group,
    )
    return images.scale_and_shift(sampling.deformable_conv(layer), None, op.bias, 1)


def _rounded_up(slide: Slide) -> Slide:
    """With one more window if that covers the rest, but none that starts past the input."""
    if dims.proven(slide.after >= slide.reach):
        return slide
    grown = replace(slide, after=dims.minimum(slide.after + slide.stride - 1, slide.reach - 1))
    return slide if grown.count == slide.count else grown


def _pooling_slides(op: ops.MaxPool | ops.AveragePool) -> tuple[list[Slide], list[Slide]]:
    """As the attributes pad the input, and as `ceil_mode` does."""
    slides = _slides(op, op.x, op.kernel_shape)
    rounds_up = op.ceil_mode and op.auto_pad == "NOTSET"
    return slides, list(map(_rounded_up, slides)) if rounds_up else slides


def _pool(combiner: Combiner, x: Value, slides: Sequence[Slide]) -> Value:
    pool = prims.Pool(
        strides=tuple(slide.stride for slide in slides),
        padding=tuple((slide.before, slide.after) for slide in slides),
        dilations=tuple(slide.dilation for slide in slides),
        channels_last=False,
        combiner=combiner,
        window=dims.static_shape(slide.window for slide in slides),
    )
    return prims.emit(pool, x)


def _taps(slide: Slide, window_axis: int, tap_axis: int, rank: int) -> Value:
    """The position in the input of each tap of each window."""
    starts = prims.iota(slide.count, window_axis, rank) * slide.stride - slide.before
    return starts + prims.iota(slide.window, tap_axis, rank) * slide.dilation


def _first_maxima(x: Value, largest: Value, slides: Sequence[Slide]) -> Value:
    count, rank = len(slides), x.rank + len(slides)
    taps = [_taps(slide, 2 + i, 2 + count + i, rank) for i, slide in enumerate(slides)]
    clipped = [prims.clip(at, 0, slide.size - 1) for at, slide in zip(taps, slides, strict=True)]
    places = [prims.iota(x.shape[0], 0, rank), prims.iota(x.shape[1], 1, rank), *clipped]
    hits = prims.equal(
        prims.gather(x, *places), prims.reshape(largest, largest.shape + (1,) * count)
    )
    hits = functools.reduce(operator.and_, map(prims.equal, taps, clipped), hits)
    offsets = prims.constant(0, INT64)
    for place, size in zip(places, x.shape, strict=True):
        offsets = offsets * size + place
    return prims.reduce("minimum", prims.select(hits, offsets, x.size), range(x.rank, rank))


@lowers(ops.MaxPool)
def max_pool(op: ops.MaxPool) -> tuple[Value, Value | None]:
    _, slides = _pooling_slides(op)
    x = prims.cast(op.x, FLOAT32) if op.x.dtype.itemsize == 1 else op.x
    largest = _pool("maximum", x, slides)
    indices = _first_maxima(x, largest, slides) if op.num_outputs > 1 else None
    return prims.cast(largest, op.x.dtype), indices


@lowers(ops.AveragePool)
def average_pool(op: ops.AveragePool) -> Value:
    stated, slides = _pooling_slides(op)
    total, divisor = _pool("add", op.x, slides), prims.constant(1, op.x.dtype)
    for axis, (padded, slide) in enumerate(zip(stated, slides, strict=True), 2):
        before, after = (padded.before, padded.after) if op.count_include_pad else (0, 0)
        if (before, after) == (slide.before, slide.after):
            divisor *= slide.window
        else:
            taps = _taps(slide, 0, 1, 2)
            counted = prims.cast((taps >= -before) & (taps < slide.size + after), total.dtype)
            divisor *= prims.along(prims.reduce("add", counted, [1]), axis, total.rank)
    return total * (1 / divisor)


@lowers(ops.GlobalAveragePool)
def global_average_pool(op: ops.GlobalAveragePool) -> Value:
    return prims.mean(op.x, range(2, op.x.rank), keep=True)


@lowers(ops.GlobalMaxPool)
def global_max_pool(op: ops.GlobalMaxPool) -> Value:
    return prims.reduce("maximum", op.x, range(2, op.x.rank), keep=True)
