"""Rules for matrix products, convolutions and pooling."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from outboard import prims
from outboard.autodiff.rules import Pull, Push, Tangent, jvp, linear, total, transpose
from outboard.ir import Dim, Primitive, Shape, Value, dims
from outboard.ir.shapes import window_span
from outboard.ir.types import INT32


def _bilinear(primitive: Primitive, at: Push) -> Tangent:
    (x, y), (dx, dy) = at.operands, at.tangents
    pairs = (dx, y), (x, dy)
    return total(prims.emit(primitive, a, b) for a, b in pairs if a is not None and b is not None)


jvp.register(prims.Matmul | prims.Conv, _bilinear)


def _swapped(x: Value) -> Value:
    return prims.move_axis(x, -1, -2)


def _as_rows(x: Value) -> Value:
    return prims.reshape(x, (dims.product(x.shape[:-1]), x.shape[-1]))


@transpose.register
def _matmul(primitive: prims.Matmul, at: Pull) -> Sequence[Tangent]:
    (x, y), cotangent = at.operands, at.cotangent
    if at.linear[0]:
        return [cotangent @ _swapped(y)]
    if y.rank == 2:
        x, cotangent = _as_rows(x), _as_rows(cotangent)
    return None, _swapped(x) @ cotangent


def _padding_back(
    slide: prims.Windowed, sizes: Shape, window: Shape, counts: Shape
) -> tuple[tuple[Dim, Dim], ...]:
    """The padding with which the reversed window, slid over spread results, covers `sizes`."""
    axes = zip(sizes, window, counts, slide.padding, slide.strides, slide.dilations, strict=True)
    return tuple(
        ((k - 1) * d - before, size + before - (n - 1) * s - 1)
        for size, k, n, (before, _), s, d in axes
    )


def _fit(x: Value, axis: int, before: Dim, size: Dim, fill: float = 0) -> Value:
    """`size` places of an axis, of which the first `before` are padding. It crops if need be."""
    return prims.pad_or_crop(x, axis, [(before, size - before - x.shape[axis])], fill)


def _windows(
    x: Value, axis: int, slide: prims.Windowed, which: int, width: Dim, count: Dim, fill: float = 0
) -> Value:
    """`x` with an axis replaced by two: the place in the window, and the window's position."""
    stride, dilation = slide.strides[which], slide.dilations[which]
    span = window_span(width, dilation, count, stride)
    x = _fit(x, axis, slide.padding[which][0], span, fill)
    if width == 1:
        return prims.unsqueeze(prims.narrow(x, axis, 0, count, stride), axis)
    places = prims.iota(width, 0, 2) * dilation + prims.iota(count) * stride
    return prims.gather(x, places, axis=axis)


def _channels_last(x: Value, slide: prims.Windowed) -> Value:
    return x if slide.channels_last else prims.move_axis(x, 1, -1)


def _backwards(conv: prims.Conv, x: Value, filters: Value, cotangent: Value) -> prims.Conv:
    """The convolution that, with transposed filters, takes the cotangent to the shape of `x`."""
    spread = conv.spread(conv.split(x)[2])
    padding = _padding_back(conv, spread, filters.shape[2:], conv.split(cotangent)[2])
    return replace(conv, strides=conv.spacing, spacing=conv.strides, padding=padding)


def _filter_cotangent(conv: prims.Conv, x: Value, filters: Value, cotangent: Value) -> Value:
    """What each place of the window saw, times the cotangent, summed over all positions."""
    (outputs, inputs, *window), groups = filters.shape, conv.groups
    if set(conv.spacing) != {1} and set(conv.strides) == {1}:
        # The same sum with the two tensors' parts exchanged has no zeros to multiply.
        back = _backwards(conv, x, filters, cotangent)
        like = prims.transposed_filters(filters, groups)
        return prims.transposed_filters(_filter_cotangent(back, cotangent, like, x), groups)
    seen, cotangent = _channels_last(x, conv), _channels_last(cotangent, conv)
    for which, (gap, width) in enumerate(zip(conv.spacing, window, strict=True)):
        axis, count = 1 + 2 * which, cotangent.shape[1 + which]
        seen = _windows(prims.spread(seen, axis, gap), axis, conv, which, width, count)
    positions, places = range(0, seen.rank - 1, 2), range(1, seen.rank - 1, 2)
    if inputs == 1 and outputs == groups:
        beside = [1 if axis in places else size for axis, size in enumerate(seen.shape)]
        sums = prims.reduce("add", seen * prims.reshape(cotangent, beside), positions)
        return prims.unsqueeze(prims.move_axis(sums, -1, 0), 1)
    rows = dims.product(cotangent.shape[:-1])
    seen = prims.reshape(seen, (*seen.shape[:-1], groups, inputs))
    seen = prims.transpose(seen, (-2, *positions, *places, -1))
    seen = prims.reshape(seen, (groups, rows, dims.product(window) * inputs))
    weighting = prims.transpose(
        prims.reshape(cotangent, (rows, groups, outputs // groups)), (1, 2, 0)
    )
    return prims.move_axis(prims.reshape(weighting @ seen, (outputs, *window, inputs)), -1, 1)


@transpose.register
def _conv(primitive: prims.Conv, at: Pull) -> Sequence[Tangent]:
    x, filters = at.operands
    if at.linear[0]:
        back = _backwards(primitive, x, filters, at.cotangent)
        return [prims.emit(back, at.cotangent, prims.transposed_filters(filters, primitive.groups))]
    return None, _filter_cotangent(primitive, x, filters, at.cotangent)


def _spatial_axes(pool: prims.Pool) -> range:
    first = 1 if pool.channels_last else 2
    return range(first, first + len(pool.window))


@jvp.register
def _pool(primitive: prims.Pool, at: Push) -> Value:
    if primitive.combiner == "add":
        return linear(primitive, at)
    x, tangent = _channels_last(at.x, primitive), _channels_last(at.dx, primitive)
    counts, lowest = primitive.split(at.result)[2], primitive.fill(x.dtype)
    # The last axis goes first, so that a tie goes to the first element in memory, as in Paddle.
    for which, width in reversed(list(enumerate(primitive.window))):
        axis, slide = 1 + which, (primitive, which, width, counts[which])
        seen = _windows(x, axis, *slide, lowest)
        x = prims.reduce("maximum", seen, [axis], keep=True)
        place = prims.cast(prims.iota(width, axis, seen.rank), INT32)
        first = prims.reduce("minimum", prims.select(seen < x, width, place), [axis], keep=True)
        chosen = prims.select(prims.equal(place, first), _windows(tangent, axis, *slide), 0)
        x, tangent = prims.squeeze(x, [axis]), prims.reduce("add", chosen, [axis])
    return tangent if primitive.channels_last else prims.move_axis(tangent, -1, 1)


@transpose.register
def _transpose_pool(primitive: prims.Pool, at: Pull) -> Value:
    assert primitive.combiner == "add"
    cotangent, axes, sizes = at.cotangent, _spatial_axes(primitive), primitive.split(at.x)[2]
    if primitive.window == primitive.strides and set(primitive.dilations) == {1}:
        for axis, size, width, (before, _) in zip(
            axes, sizes, primitive.window, primitive.padding, strict=True
        ):
            places = prims.apply("floor_divide", prims.iota(cotangent.shape[axis] * width), width)
            cotangent = _fit(prims.gather(cotangent, places, axis=axis), axis, -before, size)
        return cotangent
    padding = _padding_back(primitive, sizes, primitive.window, primitive.split(cotangent)[2])
    for axis, stride in zip(axes, primitive.strides, strict=True):
        cotangent = prims.spread(cotangent, axis, stride)
    # `spread` leaves zeros after the last element too.
    padding = tuple((a, b - s + 1) for (a, b), s in zip(padding, primitive.strides, strict=True))
    return prims.emit(replace(primitive, strides=(1,) * len(axes), padding=padding), cotangent)
