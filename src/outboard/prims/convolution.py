"""Emits a convolution: as its primitive, or as a matrix product."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from outboard.errors import OperandError
from outboard.ir import Dim, Shape, Value, dims
from outboard.ir.types import replaced
from outboard.prims.contraction import Conv, Windowed, matmul
from outboard.prims.core import emit, require, require_equal, require_rank
from outboard.prims.indexing import gather
from outboard.prims.movement import (
    iota,
    move_axis,
    narrow,
    pad_or_crop,
    reshape,
    spread,
    transpose,
    unsqueeze,
)


def conv(
    x: Value,
    filters: Value,
    *,
    strides: Sequence[int],
    padding: Sequence[tuple[Dim, Dim]],
    dilations: Sequence[int],
    groups: int = 1,
    spacing: Sequence[int] | None = None,
    channels_last: bool = False,
) -> Value:
    require_rank(x, len(strides) + 2, what="the input")
    require_rank(filters, x.rank, what="the filter")
    outputs, inputs = filters.shape[:2]
    message = "{} output channels do not divide into {} groups."
    require(groups > 0 and outputs % groups <= 0, message, outputs, groups)
    gaps = tuple(spacing or [1] * len(strides))
    if min(gaps) < 1:
        raise OperandError("strides must be positive.")
    axis = x.rank - 1 if channels_last else 1
    require_equal(x.shape[axis], inputs * groups, "the input's channel count")
    x = reshape(x, replaced(x.shape, axis, inputs * groups))
    primitive = Conv(tuple(strides), tuple(padding), tuple(dilations), channels_last, groups, gaps)
    if dims.is_static(filters.shape):
        return emit(primitive, x, filters)
    # Back ends choose their kernels by the filter's sizes. A product's sizes are free to vary.
    return conv_as_product(primitive, x, filters)


def window_contents(
    sliding: Windowed, x: Value, window: Shape, counts: Shape, fill: float = 0
) -> Value:
    """[N, C, ...] with each spatial axis replaced by two: the window, and the place in it."""
    x = pad_or_crop(x, 2, sliding.padding, fill)
    for axis in reversed(range(len(window))):
        count, stride = counts[axis], sliding.strides[axis]
        if window[axis] == 1:
            x = unsqueeze(narrow(x, axis + 2, 0, count, stride), axis + 3)
        else:
            places = iota(count, 0, 2) * stride + iota(window[axis]) * sliding.dilations[axis]
            x = gather(x, places, axis=axis + 2)
    return x


def without_spacing(conv: Conv, x: Value) -> tuple[Conv, Value]:
    """The same work, with the zeros put in beforehand."""
    for axis, gap in enumerate(conv.spacing, 1 if conv.channels_last else 2):
        x = spread(x, axis, gap)
    padding = tuple(
        (a, b - gap + 1) for (a, b), gap in zip(conv.padding, conv.spacing, strict=True)
    )
    return replace(conv, padding=padding, spacing=(1,) * len(padding)), x


def conv_as_product(conv: Conv, x: Value, filters: Value) -> Value:
    """The filters times the contents of each window."""
    if conv.channels_last:
        first = replace(conv, channels_last=False)
        return move_axis(conv_as_product(first, move_axis(x, -1, 1), filters), 1, -1)
    batch, outputs, *counts = shape = conv.infer(x.type, filters.type).shape
    for needed in conv.requirements(x.type, filters.type):
        require(needed.condition, needed.message, *needed.sizes)
    seen = window_contents(*without_spacing(conv, x), filters.shape[2:], shape[2:])
    seen = transpose(seen, (0, 1, *range(3, seen.rank, 2), *range(2, seen.rank, 2)))
    depth = dims.product(filters.shape[1:])
    columns = reshape(seen, (batch, conv.groups, depth, dims.product(counts)))
    rows = reshape(filters, (conv.groups, outputs // conv.groups, depth))
    return reshape(matmul(rows, columns), shape)
