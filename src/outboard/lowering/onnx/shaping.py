"""Shapes and movement."""

import functools
import itertools

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Dim, Value, dims
from outboard.ir.types import BOOL, INT64
from outboard.lowering import images, padding, repeating, reshaping, slicing
from outboard.lowering.onnx.lists import require_count, sizes_in
from outboard.lowering.positions import is_data, unless_negative
from outboard.ops.dispatch import lowers
from outboard.ops.onnx import shaping as ops
from outboard.ops.records.repeating import Tile
from outboard.ops.records.reshaping import Squeeze
from outboard.ops.records.slicing import StridedSlice

_MOST_PARTS = 1 << 16


@lowers(ops.Shape)
def shape(op: ops.Shape) -> Value:
    return prims.from_sizes(op.x.shape[op.start : op.end])


@lowers(ops.Size)
def size(op: ops.Size) -> Value:
    return prims.from_sizes(op.x.size)


@lowers(ops.Reshape)
def reshape(op: ops.Reshape) -> Value:
    def unless_zero(axis: int, new: Dim) -> Dim:
        if op.allowzero or axis >= op.x.rank or not (new == 0 or is_data(new)):
            return new
        return dims.choose(dims.equal(new, 0), op.x.shape[axis], new)

    given = sizes_in(op.shape, "shape")
    if given.count(-1) > 1 or any(dims.refuted(size + 1 >= 0) for size in given):
        raise OperandError(f"the shape is {list(given)}, but may hold only one -1 below zero.")
    sizes = list(itertools.starmap(unless_zero, enumerate(given)))
    left = dims.floordiv(op.x.size, dims.product(unless_negative(size, 1) for size in sizes))
    return prims.reshape(op.x, (unless_negative(size, left) for size in sizes))


@lowers(ops.Flatten)
def flatten(op: ops.Flatten) -> Value:
    if abs(op.axis) > op.x.rank:
        raise OperandError(f"`axis` is {op.axis}, but the rank is {op.x.rank}.")
    return prims.reshape(op.x, map(dims.product, (op.x.shape[: op.axis], op.x.shape[op.axis :])))


@lowers(ops.Squeeze)
def squeeze(op: ops.Squeeze) -> Value:
    if op.axes:
        return prims.squeeze(op.x, op.axes)
    return reshaping.squeeze(Squeeze(op.context, op.x, axis=()))


@lowers(ops.Unsqueeze)
def unsqueeze(op: ops.Unsqueeze) -> Value:
    axes = sorted(prims.normalize_axis(axis, op.x.rank + len(op.axes)) for axis in op.axes)
    return functools.reduce(prims.unsqueeze, axes, op.x)


@lowers(ops.Transpose)
def transpose(op: ops.Transpose) -> Value:
    return prims.transpose(op.x, op.perm or reversed(range(op.x.rank)))


@lowers(ops.Concat)
def concat(op: ops.Concat) -> Value:
    return prims.concat(op.parts, op.axis)


@lowers(ops.Split)
def split(op: ops.Split) -> tuple[Value, ...]:
    total, count = op.x.shape[prims.normalize_axis(op.axis, op.x.rank)], op.num_outputs
    if not 0 < count <= _MOST_PARTS:
        raise OperandError(f"there would be {count} parts, but there can be 1 to {_MOST_PARTS}.")
    if not (sizes := sizes_in(op.split, "split") if op.split else ()):
        each = dims.ceildiv(total, count)
        last = total - each * (count - 1) if op.context.opset >= 18 else each
        sizes = (*[each] * (count - 1), last)
    message = "parts that add up to {} do not fill an axis of size {}."
    prims.require(dims.equal(sum(sizes), total), message, sum(sizes), total)
    starts = itertools.accumulate(sizes, initial=0)
    return tuple(prims.narrow(op.x, op.axis, *part) for part in zip(starts, sizes, strict=False))


@lowers(ops.Slice)
def slice_(op: ops.Slice) -> Value:
    starts = sizes_in(op.starts, "starts")
    return slicing.read_slice(
        StridedSlice(
            op.context,
            op.x,
            axes=op.axes or tuple(range(len(starts))),
            starts=starts,
            ends=sizes_in(op.ends, "ends"),
            strides=sizes_in(op.steps, "steps") if op.steps else (),
            decrease_axis=(),
        )
    )


@lowers(ops.Expand)
def expand(op: ops.Expand) -> Value:
    return prims.broadcast_together(op.x, prims.full(sizes_in(op.shape, "shape"), False, BOOL))[0]


@lowers(ops.Tile)
def tile(op: ops.Tile) -> Value:
    require_count(repeats := sizes_in(op.repeats, "repeats"), op.x.rank, "repeats")
    return repeating.tile(Tile(op.context, op.x, repeats))


@lowers(ops.Pad)
def pad(op: ops.Pad) -> Value:
    x, pads = op.x, sizes_in(op.pads, "pads")
    axes = [prims.normalize_axis(axis, x.rank) for axis in op.axes or range(x.rank)]
    require_count(pads, 2 * len(axes), "pads")
    widths = {axis: (pads[i], pads[len(axes) + i]) for i, axis in enumerate(axes)}
    if op.mode == "constant":
        return padding.surround(x, widths, op.value if op.value and op.value.size != 0 else 0)
    for axis, (before, after) in widths.items():
        x = prims.pad_or_crop(x, axis, [(dims.minimum(before, 0), dims.minimum(after, 0))])
        before, after = dims.maximum(before, 0), dims.maximum(after, 0)
        if (before, after) != (0, 0):
            x = padding.extend(x, axis, before, after, "circular" if op.mode == "wrap" else op.mode)
    return x


@lowers(ops.DepthToSpace)
def depth_to_space(op: ops.DepthToSpace) -> Value:
    prims.require_rank(op.x, 4, what="the input")
    (batch, channels, height, width), side = op.x.shape, op.blocksize
    channels = images.divide_evenly(channels, side * side, "the input's channel count")
    depth = (side, side, channels) if op.mode == "DCR" else (channels, side, side)
    order = (0, 3, 4, 1, 5, 2) if op.mode == "DCR" else (0, 1, 4, 2, 5, 3)
    blocks = prims.transpose(prims.reshape(op.x, (batch, *depth, height, width)), order)
    return prims.reshape(blocks, (batch, channels, height * side, width * side))


@lowers(ops.SpaceToDepth)
def space_to_depth(op: ops.SpaceToDepth) -> Value:
    prims.require_rank(op.x, 4, what="the input")
    (batch, channels, *sizes), side = op.x.shape, op.blocksize
    height, width = (images.divide_evenly(size, side, "a side of the image") for size in sizes)
    blocks = prims.reshape(op.x, (batch, channels, height, side, width, side))
    blocks = prims.transpose(blocks, (0, 3, 5, 1, 2, 4))
    return prims.reshape(blocks, (batch, channels * side * side, height, width))


@lowers(ops.Trilu)
def triangle(op: ops.Trilu) -> Value:
    diagonals = prims.iota(op.x.shape[-1]) - prims.iota(op.x.shape[-2], 0, 2)
    k = prims.cast(prims.reshape(op.k, ()), INT64) if op.k else 0
    return prims.select(diagonals >= k if op.upper else diagonals <= k, op.x, 0)
