"""Sampling at computed positions."""

import functools
import itertools
import math
import operator
from collections.abc import Sequence

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Dim, Shape, Value, dims
from outboard.ir.types import INT64
from outboard.lowering import images
from outboard.lowering.boxes import halves, owners
from outboard.ops.dispatch import lowers
from outboard.ops.records import sampling as ops
from outboard.prims.macro_ops import GridSample, RoiAlign, offer

# The first release whose grid_sample rounds that way.
_TIES_TO_EVEN = (3, 2)


def _read(x: Value, leading: Sequence[Value], places: Sequence[Value]) -> Value:
    """The channels of x[leading..., places..., :] at whole-numbered places; zeros outside."""
    indices, inside = [], []
    for place, size in zip(places, x.shape[len(leading) : -1], strict=True):
        index = prims.cast(place, INT64)
        indices.append(prims.clip(index, 0, size - 1))
        inside.append(prims.equal(index, indices[-1]))
    mask = prims.unsqueeze(functools.reduce(operator.and_, inside), -1)
    return prims.select(mask, prims.gather(x, *leading, *indices), 0)


def _interpolate(x: Value, leading: Sequence[Value], places: Sequence[Value]) -> Value:
    """As `_read`, but linear between the whole numbers."""
    sides = []
    for place in places:
        below = prims.apply("floor", place)
        sides.append([(below, below + 1 - place), (below + 1, place - below)])
    terms = []
    for corner in itertools.product(*sides):
        neighbours, weights = zip(*corner, strict=True)
        weight = prims.unsqueeze(functools.reduce(operator.mul, weights), -1)
        terms.append(_read(x, leading, neighbours) * weight)
    return sum(terms[1:], terms[0])


def _component(x: Value, axis: int, index: int) -> Value:
    return prims.squeeze(prims.narrow(x, axis, index, 1), [axis])


def _reflect(place: Value, span: Dim) -> Value:
    """Fold the number line onto [0, span]."""
    period = prims.as_value(dims.maximum(2 * span, 1), place.dtype)
    distance = prims.apply("abs", place)
    rest = distance - prims.apply("floor", distance / period) * period
    return prims.minimum(rest, period - rest)


def _pixel_place(op: ops.GridSample, coordinate: Value, size: Dim) -> Value:
    span, margin = (size - 1, 0.0) if op.align_corners else (size, 0.5)
    place = (coordinate + 1) * (prims.as_value(span, coordinate.dtype) * 0.5) - margin
    if op.padding_mode == "reflection":
        place = _reflect(place + margin, span) - margin
    return place if op.padding_mode == "zeros" else prims.clip(place, 0, size - 1)


def _nearest(op: ops.GridSample, place: Value, size: Dim) -> Value:
    if op.context.writer >= _TIES_TO_EVEN:
        return prims.apply("rint", place)
    whole = prims.apply("trunc", place)
    rounded = whole + prims.apply("trunc", (place - whole) * 2)
    if op.x.rank == 4:
        return rounded
    # In a volume, the bounds are checked before rounding.
    return prims.select((place >= 0) & (place <= size - 1), rounded, -1)


@lowers(ops.GridSample)
def grid_sample(op: ops.GridSample) -> Value:
    prims.require_rank(op.x, 4, 5, what="the input")
    prims.require_rank(op.grid, op.x.rank, what="the grid")
    prims.require_same_dtype(op.x, op.grid)
    batch, _, *sizes = op.x.shape
    grid = prims.conform(op.grid, (batch, *op.grid.shape[1:-1], len(sizes)), "the grid")
    places = [
        _pixel_place(op, _component(grid, -1, len(sizes) - 1 - axis), size)
        for axis, size in enumerate(sizes)
    ]
    x, leading = prims.move_axis(op.x, 1, -1), [prims.iota(batch, 0, grid.rank - 1)]
    if op.mode == "bilinear":
        out = _interpolate(x, leading, places)
    else:
        out = _read(x, leading, [_nearest(op, *pair) for pair in zip(places, sizes, strict=True)])
    if op.mode == "bilinear" or op.context.writer >= _TIES_TO_EVEN:
        offer(out, GridSample(op.mode, op.padding_mode, op.align_corners), op.x, grid)
    return prims.move_axis(out, -1, 1)


@lowers(ops.AffineGrid)
def affine_grid(op: ops.AffineGrid) -> Value:
    if len(op.out_shape) not in (4, 5):
        raise OperandError(f"`out_shape` has {len(op.out_shape)} values, but must have 4 or 5.")
    prims.require_rank(op.theta, 3, what="theta")
    batch, count = op.theta.shape[0], len(sizes := op.out_shape[2:])
    theta = prims.conform(op.theta, (batch, count, count + 1), "theta")
    theta = prims.reshape(theta, (batch, *[1] * count, count, count + 1))
    grid = _component(theta, -1, count)
    for axis, size in enumerate(sizes, 1):
        steps = prims.cast(prims.iota(size, axis, count + 2), theta.dtype) * 2
        coordinate = steps / (size - 1) - 1 if op.align_corners else (steps + 1) / size - 1
        grid += coordinate * _component(theta, -1, count - axis)
    return grid


@lowers(ops.DeformableConv)
def deformable_conv(op: ops.DeformableConv) -> Value:
    prims.require_rank(op.x, 4, what="the input")
    prims.require_rank(op.weight, 4, what="the filter")
    (batch, _, *sizes), (outputs, inputs, *window) = op.x.shape, op.weight.shape
    prims.require_equal(op.x.shape[1], inputs * op.groups, "the input's channel count")
    parts, taps = op.deformable_groups, dims.product(window)
    members = images.divide_evenly(inputs * op.groups, parts, "the input's channel count")
    slides = images.slides(sizes, window, op.stride, op.padding, op.dilation)
    positions = (batch, *(slide.count for slide in slides))

    def by_tap(field: Value, width: int, what: str) -> Value:
        """As [batch, row, column, window row, window column, part, width]."""
        field = prims.conform(field, (batch, parts * taps * width, *positions[1:]), what)
        field = prims.reshape(field, (batch, parts, *window, width, *positions[1:]))
        return prims.transpose(field, (0, 5, 6, 2, 3, 1, 4))

    offsets, places = by_tap(op.offset, 2, "the offset"), []
    for axis, slide in enumerate(slides):
        starts = prims.iota(slide.count, 1 + axis, 6) * slide.stride - slide.before
        regular = starts + prims.iota(slide.window, 3 + axis, 6) * slide.dilation
        places.append(prims.cast(regular, op.x.dtype) + _component(offsets, -1, axis))
    x = prims.move_axis(prims.reshape(op.x, (batch, parts, members, *sizes)), 2, -1)
    samples = _interpolate(x, [prims.iota(batch, 0, 6), prims.iota(parts, 5, 6)], places)
    if op.mask is not None:
        samples *= by_tap(op.mask, 1, "the mask")
    # With the taps as channels, what remains is a pointwise convolution.
    samples = prims.move_axis(prims.reshape(samples, (*positions, taps, op.groups, inputs)), 3, 4)
    out = prims.conv(
        prims.reshape(samples, (*positions, op.groups * taps * inputs)),
        prims.reshape(prims.move_axis(op.weight, 1, -1), (outputs, taps * inputs, 1, 1)),
        strides=[1, 1],
        padding=[(0, 0), (0, 0)],
        dilations=[1, 1],
        groups=op.groups,
        channels_last=True,
    )
    return prims.move_axis(out, -1, 1)


def _bin_taps(op: ops.RoiAlign) -> list[list[Value]]:
    """The rows that each bin reads and their weights, as [box, bin, tap]; then the columns."""
    # Both are computed together, over [box, x or y, bin, tap], which halves the kernels to compile.
    bins, dtype = (op.pooled_width, op.pooled_height), op.x.dtype
    size = prims.along(prims.from_sizes(op.x.shape[:1:-1]), 1, 4)
    extent, corners = prims.cast(size, dtype), op.boxes * op.spatial_scale - 0.5 * op.aligned
    start, end = (x[..., None, None] for x in halves(corners))
    length = end - start if op.aligned else prims.maximum(end - start, 1)
    length /= prims.along(prims.constant(bins, dtype), 1, 4)
    most: Shape = (op.sampling_ratio,) * 2
    if op.sampling_ratio > 0:
        needed = prims.constant(op.sampling_ratio, INT64)
    else:
        # Every box gets as many samples as the largest needs; those it does not need weigh nothing.
        needed = prims.cast(prims.apply("ceil", length), INT64)
        largest = prims.maximum(prims.reduce("maximum", needed, [0]), 1)
        most = prims.to_sizes(largest, "samples", counts=True)
    # A sample has two taps: the elements on either side of it.
    taps, count = (
        prims.iota(2 * dims.maximum(*most), 3, 4),
        prims.cast(prims.maximum(needed, 1), dtype),
    )
    sample, side = taps / 2, prims.apply("modulo", taps, 2)
    within = (prims.cast(sample, dtype) + 0.5) / count
    place = start + length * (prims.cast(prims.iota(max(bins), 2, 4), dtype) + within)
    counted = (sample < needed) & (place >= -1) & (place <= extent)
    place = prims.clip(place, 0, extent - 1)
    below = prims.apply("floor", place)
    share = prims.select(side > 0, place - below, below + 1 - place)
    weight = prims.select(counted, share / count, 0)
    if op.context.writer >= (2, 3) and op.aligned:  # The mean of no samples is NaN.
        weight = prims.select(prims.equal(needed, 0), math.nan, weight)
    both = prims.clip(prims.cast(below, INT64) + side, 0, size - 1), weight
    return [
        [
            prims.narrow(prims.narrow(x[:, axis], 1, 0, bins[axis]), 2, 0, 2 * most[axis])
            for x in both
        ]
        for axis in (1, 0)
    ]


@lowers(ops.RoiAlign)
def roi_align(op: ops.RoiAlign, image: Value | None = None) -> Value:
    """`image` has the index of each box's image, in place of `boxes_num`."""
    prims.require_rank(op.x, 4, what="the input")
    image = image or owners(op.boxes, op.boxes_num, op.x.shape[0], "boxes_num")
    prims.require_rank(op.boxes, 2, what="`boxes`")
    # Over [box, bin's row, bin's column, tap's row, tap's column], and then with the taps as one.
    down, across = _bin_taps(op)
    rows, row_weights = (x[:, :, None, :, None] for x in down)
    columns, column_weights = (x[:, None, :, None, :] for x in across)
    batch, channels, height, width = op.x.shape
    pixels, weights = (
        prims.reshape(x, (*x.shape[:3], dims.product(x.shape[3:])))
        for x in (
            (prims.along(image, 0, 5) * height + rows) * width + columns,
            row_weights * column_weights,
        )
    )
    table = prims.reshape(prims.move_axis(op.x, 1, -1), (batch * height * width, channels))
    out = prims.reduce("add", prims.gather(table, pixels) * prims.unsqueeze(weights, -1), [3])
    layer = RoiAlign(op.spatial_scale, op.sampling_ratio, op.aligned)
    return prims.move_axis(offer(out, layer, op.x, op.boxes, image), -1, 1)
