"""Pooling."""

import functools
import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Dim, Operand, Shape, Value, dims
from outboard.ir.types import FLOAT32, FLOAT64, INT32, INT64
from outboard.lowering import images
from outboard.lowering.images import Slide
from outboard.lowering.numeric import power
from outboard.ops.dispatch import lowers
from outboard.ops.records import pooling as ops
from outboard.prims.macro_ops import WindowMean, offer

Combiner: TypeAlias = Literal["add", "maximum"]


@dataclass(frozen=True)
class _Bins:
    """Ranges along one axis, none longer than `width`, for what the pool primitive cannot do."""

    starts: Value
    ends: Value
    width: Dim

    def lengths(self) -> Value:
        return self.ends - self.starts

    def contents(self, x: Value, axis: int, fill: Operand) -> Value:
        """`x` with `axis` replaced by two: the bin, and the place in it."""
        places = prims.unsqueeze(self.starts, 1) + prims.iota(self.width)
        inside = places < prims.unsqueeze(self.ends, 1)
        inside = prims.reshape(inside, inside.shape + (1,) * (x.rank - axis - 1))
        taken = prims.gather(x, prims.minimum(places, x.shape[axis] - 1), axis=axis)
        return prims.select(inside, taken, fill)


def _adaptive_bins(size: Dim, count: Dim) -> _Bins:
    message = "an axis cannot be pooled from {} to {}: both must be positive."
    prims.require(dims.all_of(size > 0, count > 0), message, size, count)
    edges = prims.iota(count) * size
    width = dims.minimum(dims.ceildiv(size, count) + 1, size)
    return _Bins(edges / count, (edges + (size + count - 1)) / count, width)


def _sliding_bins(slide: Slide) -> _Bins:
    slide.require_fits()
    starts = prims.iota(slide.count) * slide.stride - slide.before
    ends = prims.minimum(starts + slide.window, slide.size)
    return _Bins(prims.maximum(starts, 0), ends, slide.window)


def _lowest(x: Value) -> float:
    """Where Paddle's search for a maximum starts, even in float64."""
    return float(np.finfo(FLOAT32 if x.dtype == FLOAT64 else x.dtype).min)


def _combine_bins(combiner: Combiner, x: Value, axis: int, bins: _Bins) -> Value:
    fill = 0 if combiner == "add" else _lowest(x)
    return prims.reduce(combiner, bins.contents(x, axis, fill), [axis + 1])


def _combine_windows(combiner: Combiner, x: Value, axes: range, slides: Sequence[Slide]) -> Value:
    window = [slide.window for slide in slides]
    if not dims.is_static(window):
        for axis, slide in zip(axes, slides, strict=True):
            x = _combine_bins(combiner, x, axis, _sliding_bins(slide))
        return x
    out = prims.pool(
        combiner,
        x,
        dims.static_shape(window),
        strides=[slide.stride for slide in slides],
        padding=[(slide.before, slide.after) for slide in slides],
        channels_last=axes[0] == 1,
    )
    return prims.maximum(out, _lowest(x)) if (combiner, x.dtype) == ("maximum", FLOAT64) else out


def _divisor(slide: Slide, axis: int, total: Value, *, exclusive: bool) -> Value:
    """How many elements each window counts along one axis."""
    if exclusive and (slide.before, slide.after) != (0, 0):
        lengths = _sliding_bins(slide).lengths()
    elif exclusive or dims.proven(slide.before >= slide.after):
        return prims.as_value(slide.window, total.dtype)
    else:
        # Paddle counts as much padding after the input as there is before it.
        room = slide.size + 2 * slide.before - prims.iota(slide.count) * slide.stride
        lengths = prims.minimum(room, slide.window)
    return prims.along(prims.cast(lengths, total.dtype), axis, total.rank)


def _average(x: Value, axes: range, slides: Sequence[Slide], *, exclusive: bool) -> Value:
    total = _combine_windows("add", x, axes, slides)
    divisors = (
        _divisor(slide, axis, total, exclusive=exclusive)
        for axis, slide in zip(axes, slides, strict=True)
    )
    mean = total * (1 / functools.reduce(operator.mul, divisors))
    pool = total.primitive
    if exclusive and isinstance(pool, prims.Pool) and all(map(dims.is_static, pool.padding)):
        offer(mean, WindowMean(pool), x)
    return mean


def _adaptive(combiner: Combiner, x: Value, axes: range, counts: Shape) -> Value:
    """The mean ("add") or the maximum of each of `counts` bins."""
    wanted = dict(zip(axes, counts, strict=True))
    whole = [axis for axis, count in wanted.items() if count == 1]
    if whole and combiner == "add":
        x = prims.mean(x, whole, keep=True)
    elif whole:
        x = prims.maximum(prims.reduce(combiner, x, whole, keep=True), _lowest(x))
    sizes = tuple(x.shape[axis] for axis in axes)
    if sizes == counts:
        return x
    if dims.is_static(sizes + counts) and min(dims.static_shape(sizes + counts)) > 0:
        window = dims.static_shape(size // count for size, count in zip(sizes, counts, strict=True))
        if dims.product(window) * dims.product(counts) == dims.product(sizes):
            slides = images.slides(sizes, window, window, [0])
            if combiner == "add":
                return _average(x, axes, slides, exclusive=True)
            return _combine_windows(combiner, x, axes, slides)
    # With channels last, a gather moves whole vectors.
    x = prims.move_axis(x, channels := 1 if axes[0] == 2 else -1, -1)
    for axis, count in enumerate(counts, 1):
        if x.shape[axis] != count:
            bins = _adaptive_bins(x.shape[axis], count)
            x = _combine_bins(combiner, x, axis, bins)
            if combiner == "add":
                x *= prims.along(1 / prims.cast(bins.lengths(), x.dtype), axis, x.rank)
    return prims.move_axis(x, -1, channels)


def _slides(
    op: ops.Pooling | ops.IndexedPooling | ops.LpPool2d, axes: range, algorithm: str
) -> list[Slide]:
    sizes = [op.x.shape[axis] for axis in axes]
    stride = op.stride or dims.static_shape(op.kernel_size, "the stride")
    slides = images.slides(sizes, op.kernel_size, stride, op.padding, algorithm=algorithm)
    for slide in slides:
        prims.require(
            slide.window > 0, "a window's size is {}, but must be positive.", slide.window
        )
    if op.ceil_mode:
        slides = [replace(slide, after=slide.after + slide.stride - 1) for slide in slides]
    return slides if algorithm == "SAME" else [slide.with_overhang() for slide in slides]


def _bin_counts(op: ops.Pooling | ops.IndexedPooling, axes: range) -> Shape:
    if op.global_pooling and op.adaptive:
        # Paddle makes the kernel as large as the input, then takes that for the result's size.
        return tuple(op.x.shape[axis] for axis in axes)
    return images.per_axis((1,) if op.global_pooling else op.kernel_size, len(axes), "kernel_size")


@lowers(ops.Pool2d, ops.Pool3d)
def pool(op: ops.Pooling) -> Value:
    prims.require_rank(op.x, 5 if isinstance(op, ops.Pool3d) else 4, what="the input")
    prims.require_kind(op.x, "f")
    axes, is_maximum = images.spatial_axes(op.x, op.data_format), op.pooling_type == "max"
    if op.adaptive and is_maximum:
        raise OperandError(
            "Paddle computes no adaptive maximum in this operator. Use adaptive_max_pool2d or "
            "adaptive_max_pool3d, which Paddle saves as max_pool2d_with_index or its 3-D form."
        )
    if op.adaptive or op.global_pooling:
        return _adaptive("maximum" if is_maximum else "add", op.x, axes, _bin_counts(op, axes))
    slides = _slides(op, axes, op.padding_algorithm)
    if is_maximum:
        return _combine_windows("maximum", op.x, axes, slides)
    if not op.exclusive and op.context.writer < (2, 0):
        # Paddle 1 counts the whole window, even where it overhangs the padding.
        count = prims.as_value(dims.product(slide.window for slide in slides), op.x.dtype)
        return _combine_windows("add", op.x, axes, slides) * (1 / count)
    return _average(op.x, axes, slides, exclusive=op.exclusive)


def _first_maxima(x: Value, bins: Sequence[_Bins]) -> Value:
    """The flat position of the first maximum in each bin of [N, C, ...]."""
    beyond = dims.product(x.shape[2:])
    positions = prims.broadcast_to(prims.reshape(prims.iota(beyond), x.shape[2:]), x.shape)
    for axis, ranges in enumerate(bins, 2):
        contents = ranges.contents(x, axis, _lowest(x))
        largest = prims.reduce("maximum", contents, [axis + 1], keep=True)
        tied = prims.select(contents >= largest, ranges.contents(positions, axis, beyond), beyond)
        x, positions = prims.squeeze(largest, [axis + 1]), prims.reduce("minimum", tied, [axis + 1])
    return prims.cast(prims.select(x > _lowest(x), positions, -1), INT32)


@lowers(ops.MaxPool2dWithIndex, ops.MaxPool3dWithIndex)
def max_pool_with_index(op: ops.IndexedPooling) -> tuple[Value, Value]:
    prims.require_rank(op.x, 5 if isinstance(op, ops.MaxPool3dWithIndex) else 4, what="the input")
    prims.require_kind(op.x, "f")
    axes = range(2, op.x.rank)
    x = prims.select(op.x > _lowest(op.x), op.x, _lowest(op.x))  # NaN never wins.
    if op.adaptive or op.global_pooling:
        counts = _bin_counts(op, axes)
        out, bins = _adaptive("maximum", x, axes, counts), map(_adaptive_bins, x.shape[2:], counts)
    else:
        slides = _slides(op, axes, "EXPLICIT")
        out, bins = _combine_windows("maximum", x, axes, slides), map(_sliding_bins, slides)
    return out, _first_maxima(x, list(bins))


@lowers(ops.LpPool2d)
def lp_pool2d(op: ops.LpPool2d) -> Value:
    prims.require_rank(op.x, 4, what="the input")
    prims.require_kind(op.x, "f")
    if op.norm_type == 0:
        raise OperandError("`norm_type` is 0, which is no norm.")
    axes = images.spatial_axes(op.x, op.data_format)
    powers = power(op.x, prims.constant(op.norm_type, op.x.dtype))
    total = _combine_windows("add", powers, axes, _slides(op, axes, op.padding_algorithm))
    return power(total, prims.constant(1 / op.norm_type, op.x.dtype))


def _fractional_bins(size: Dim, count: int, window: int, shift: Value) -> _Bins:
    """In float32 as in Paddle, since rounding decides where a window starts."""
    fits = count > 0 and window >= 0 and size >= count - 1 + max(window, 1)
    prims.require(fits, "{} windows of {} do not fit an axis of size {}.", count, window, size)
    step = prims.as_value(size - window, FLOAT32) / max(count - (window > 0), 1)
    if not window:
        first, last = prims.as_value(size // count + 2, FLOAT32), size + 1 - size // count
        shift *= prims.minimum(first / step - 1, prims.as_value(last, FLOAT32) / step - (count - 1))
    places = (prims.cast(prims.iota(count + 1), FLOAT32) + shift) * step
    edges = prims.cast(places, INT64) - prims.cast(shift * step, INT64)
    ends = edges[:-1] + window if window else edges[1:]
    width = window or dims.minimum(size // count + 2, size)
    return _Bins(prims.maximum(edges[:-1], 0), prims.minimum(ends, size), width)


@lowers(ops.FractionalMaxPool2d, ops.FractionalMaxPool3d)
def fractional_max_pool(op: ops.FractionalPooling) -> tuple[Value, Value]:
    rank = 3 if isinstance(op, ops.FractionalMaxPool3d) else 2
    prims.require_rank(op.x, rank + 2, what="the input")
    prims.require_kind(op.x, "f")
    if not 0 <= op.random_u < 1:
        raise OperandError(f"`random_u` is {op.random_u}, but must be from 0 to below 1.")
    shift = prims.constant(op.random_u, FLOAT32) if op.random_u else prims.uniform((), FLOAT32)
    counts = images.per_axis(op.output_size, rank, "output_size")
    windows = images.per_axis(op.kernel_size, rank, "kernel_size")
    bins = [
        _fractional_bins(*axis, shift) for axis in zip(op.x.shape[2:], counts, windows, strict=True)
    ]
    out = x = prims.select(op.x > _lowest(op.x), op.x, _lowest(op.x))  # NaN never wins.
    for axis, ranges in enumerate(bins, 2):
        out = _combine_bins("maximum", out, axis, ranges)
    return out, _first_maxima(x, bins)


@lowers(ops.Unpool, ops.Unpool3d)
def unpool(op: ops.Unpooling) -> Value:
    prims.require_rank(op.x, 5 if isinstance(op, ops.Unpool3d) else 4, what="the input")
    batch, channels, *counts = op.x.shape
    if op.output_size and set(op.output_size) != {0}:
        sizes = images.per_axis(op.output_size, len(counts), "output_size")
    else:
        slides = images.slides(counts, op.kernel_size, op.stride or op.kernel_size, op.padding)
        sizes = tuple((s.size - 1) * s.stride + s.window - s.before - s.after for s in slides)
    planes = batch * channels
    x, places = (
        prims.reshape(each, (planes, dims.product(counts)))
        for each in (op.x, prims.conform(op.indices, op.x.shape, "`indices`"))
    )
    zeros = prims.full((planes, dims.product(sizes)), 0, x.dtype)
    out = prims.scatter("set", zeros, x, *prims.indices_along(places, 1))
    return prims.reshape(out, (batch, channels, *sizes))
