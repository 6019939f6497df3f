"""Pooling the whole pixels in each bin of a box."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Dim, Value, dims
from outboard.ir.types import FLOAT32, INT64
from outboard.lowering.boxes import halves, owners
from outboard.lowering.numeric import round_half_away
from outboard.ops.dispatch import lowers
from outboard.ops.records import regions as ops


@dataclass(frozen=True)
class _Pixels:
    """Over [box, bin's row, bin's column, pixel]. Each bin is padded to the size of the largest."""

    # In the flattened image, and in the flattened batch.
    positions: Value
    in_batch: Value
    exist: Value


def _edges(op: ops.RegionPooling, lengths: Value, axis: int) -> tuple[Value, Value]:
    """How far into its box each bin starts and ends, along rows (0) or columns (1)."""
    if (bins := (op.pooled_height, op.pooled_width)[axis]) < 1:
        raise OperandError(f"a box cannot be divided into {bins} bins.")
    size, steps = lengths[:, 1 - axis, None] / bins, prims.cast(prims.iota(bins), lengths.dtype)
    return steps * size, (steps + 1) * size


def _range(starts: Value, ends: Value, size: Dim) -> tuple[Value, Value]:
    """The rows or columns that [box, bin] touches, on a third axis, and which of those exist."""
    starts, ends = (
        prims.clip(prims.cast(prims.apply(rounding, x), INT64), 0, size)
        for rounding, x in (("floor", starts), ("ceil", ends))
    )
    longest = prims.maximum(prims.reduce("maximum", ends - starts, [0, 1]), 1)
    places = starts[..., None] + prims.iota(prims.to_sizes(longest, "pixels", counts=True)[0])
    return prims.minimum(places, size - 1), places < ends[..., None]


def _pixels(op: ops.RegionPooling, images: Value, bins: list[tuple[Value, Value]]) -> _Pixels:
    height, width = op.x.shape[2:]
    rows, row_exists = (x[:, :, None, :, None] for x in _range(*bins[0], height))
    columns, column_exists = (x[:, None, :, None, :] for x in _range(*bins[1], width))
    positions, exist = (
        prims.reshape(x, (*x.shape[:3], dims.product(x.shape[3:])))
        for x in (rows * width + columns, row_exists & column_exists)
    )
    return _Pixels(positions, prims.along(images, 0, 4) * (height * width) + positions, exist)


def _images(op: ops.RegionPooling) -> Value:
    prims.require_rank(op.x, 4, what="the input")
    prims.require_kind(op.x, "f")
    prims.require_same_dtype(op.x, op.boxes)
    return owners(op.boxes, op.boxes_num, op.x.shape[0], "boxes_num")


@lowers(ops.RoiPool)
def roi_pool(op: ops.RoiPool) -> tuple[Value, Value]:
    images, (batch, channels, height, width) = _images(op), op.x.shape
    low, high = halves(prims.cast(round_half_away(op.boxes * op.spatial_scale), FLOAT32))
    bins = []
    for axis in (0, 1):
        starts, ends = _edges(op, prims.maximum(high - low + 1, 1), axis)
        origin = low[:, 1 - axis, None]
        bins.append((prims.apply("floor", starts) + origin, prims.apply("ceil", ends) + origin))
    pixels, lowest = _pixels(op, images, bins), float(np.finfo(op.x.dtype).min)
    table = prims.reshape(prims.move_axis(op.x, 1, -1), (batch * height * width, channels))
    seen = prims.gather(table, pixels.in_batch)
    seen = prims.select(pixels.exist[..., None] & (seen > lowest), seen, lowest)  # NaN never wins.
    largest = prims.reduce("maximum", seen, [3])
    tied = prims.select(seen >= largest[:, :, :, None], pixels.positions[..., None], height * width)
    first = prims.select(largest > lowest, prims.reduce("minimum", tied, [3]), -1)
    out = prims.select(pixels.exist[..., :1], largest, 0)
    return prims.move_axis(out, -1, 1), prims.move_axis(first, -1, 1)


@lowers(ops.PsroiPool)
def psroi_pool(op: ops.PsroiPool) -> Value:
    images, (batch, channels, height, width) = _images(op), op.x.shape
    count, outputs = op.pooled_height * op.pooled_width, op.output_channels
    prims.require_equal(channels, outputs * count, "the input's channel count")
    low, high = halves(round_half_away(op.boxes))
    low, high = low * op.spatial_scale, (high + 1) * op.spatial_scale
    bins = []
    for axis in (0, 1):
        starts, ends = _edges(op, prims.maximum(high - low, 0.1), axis)
        bins.append((starts + low[:, 1 - axis, None], ends + low[:, 1 - axis, None]))
    pixels = _pixels(op, images, bins)
    x = prims.transpose(prims.reshape(op.x, (batch, outputs, count, height * width)), (0, 3, 2, 1))
    own = prims.reshape(prims.iota(count), (op.pooled_height, op.pooled_width, 1))
    table = prims.reshape(x, (batch * height * width * count, outputs))
    seen = prims.gather(table, pixels.in_batch * count + own)
    total = prims.reduce("add", prims.select(pixels.exist[..., None], seen, 0), [3])
    area = prims.reduce("add", prims.cast(pixels.exist, total.dtype), [3], keep=True)
    return prims.move_axis(total / prims.maximum(area, 1), -1, 1)
