"""Padding."""

from collections.abc import Mapping

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Dim, Shape, Value, dims
from outboard.lowering.images import spatial_axes
from outboard.ops.dispatch import lowers
from outboard.ops.records import padding as ops
from outboard.prims.macro_ops import Border, offer


def _pairs(paddings: Shape, count: int) -> list[tuple[Dim, Dim]]:
    if len(paddings) != 2 * count:
        raise OperandError(f"`paddings` has {len(paddings)} values, but must have {2 * count}.")
    return list(zip(paddings[::2], paddings[1::2], strict=True))


def surround(x: Value, widths: Mapping[int, tuple[Dim, Dim]], fill: Value | float) -> Value:
    """Pad with a constant; a negative width crops."""
    every = [widths.get(axis, (0, 0)) for axis in range(x.rank)]
    value = prims.cast(fill if isinstance(fill, Value) else prims.constant(fill), x.dtype)
    out = prims.pad(x, [(dims.maximum(a, 0), dims.maximum(b, 0)) for a, b in every], value)
    for axis, (before, after) in widths.items():
        out = prims.narrow(out, axis, dims.maximum(-before, 0), before + x.shape[axis] + after)
    return out


def extend(x: Value, axis: int, before: Dim, after: Dim, mode: str) -> Value:
    """Pad one axis with elements of its own."""
    size = x.shape[axis]
    prims.require(size > 0, "an empty axis has no elements to pad with.")
    places = prims.iota(before + size + after) - before
    if mode == "reflect":
        widest = dims.maximum(before, after)
        message = "an axis of size {} is too short to reflect {} elements. Use a larger input."
        prims.require(widest < size, message, size, widest)
        places = prims.apply("abs", places)
        places = prims.minimum(places, 2 * (size - 1) - places)
    elif mode == "circular":
        places = prims.apply("modulo", places, size)
    else:
        places = prims.clip(places, 0, size - 1)
    return prims.gather(x, places, axis=axis)


@lowers(ops.Pad)
def pad(op: ops.Pad) -> Value:
    return surround(op.x, dict(enumerate(_pairs(op.paddings, op.x.rank))), op.pad_value)


@lowers(ops.Pad2d, ops.Pad3d)
def pad_spatial(op: ops.Pad2d | ops.Pad3d) -> Value:
    x, is_volume = op.x, isinstance(op, ops.Pad3d)
    prims.require_rank(x, 5 if is_volume else 4, what="the input")
    axes = spatial_axes(x, op.data_format)
    pairs = _pairs(op.paddings, len(axes))
    widths = dict(zip(reversed(axes) if is_volume else axes, pairs, strict=True))
    if op.mode == "constant":
        return surround(x, widths, op.pad_value)
    for axis, (before, after) in widths.items():
        if (before, after) != (0, 0):
            x = extend(x, axis, before, after, op.mode)
    if dims.is_static(op.paddings):
        every = tuple(dims.static_shape(widths.get(axis, (0, 0))) for axis in range(x.rank))
        offer(x, Border(op.mode, every), op.x)
    return x
