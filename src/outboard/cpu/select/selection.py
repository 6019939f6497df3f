"""Chooses the algorithms for a group, from its anchor and from how its operands lie in memory."""

from __future__ import annotations

from collections.abc import Iterator

from outboard import prims
from outboard.cpu import packed
from outboard.cpu.group import Group
from outboard.cpu.lanes import lanes
from outboard.cpu.microkernels import PAIRED
from outboard.cpu.select.algorithms import Algorithm, Map, Stencil, Sweep, Transposition
from outboard.cpu.select.products import Attention, DirectConv, Matmul, Winograd
from outboard.cpu.target import Target
from outboard.ir import Node, Shape, Symbol, Value, dims
from outboard.ir.shapes import unravel
from outboard.ir.types import replaced

# Unknown columns are mostly attention's keys, of which there are rarely many more.
_USUAL_COLUMNS = 128
# With no more inputs than this for each output, finding a tile's rows would cost as much as its
# products. Such layers run on wide images, so their tiles keep to one row.
_SHALLOW = 64
_MOST_PLANES = 4
_NARROWEST_TILE = 4
# Eight accumulators keep both multiply-add units busy.
_STENCIL_WIDTH = 8


def _any_index(rank: int) -> Shape:
    return tuple(Symbol(f"#axis{axis}").dim for axis in range(rank))


def _maps(group: Group, target: Target) -> Iterator[Map]:
    """Each takes as many trailing axes as one run as it can read in whole vectors."""
    root, width = group.root, target.lanes(group.root.dtype)
    position = Symbol("#run").dim * width + lanes(width)
    for origin, piece in (pair for pair in group.pieces(root) if pair[1].size != 0):
        shape, index = piece.shape, _any_index(piece.rank)
        last = max((axis for axis, size in enumerate(shape) if size != 1), default=0)
        runs = ((*index[:axis], *unravel(position, shape[axis:])) for axis in range(last))
        axis = next((a for a, run in enumerate(runs) if group.is_contiguous(piece, run)), last)
        joined = [axis for axis, size in enumerate(shape) if size != root.shape[axis]]
        shared = min(joined, default=root.rank)
        yield Map(group, shape, max([axis, *joined]), shared, piece, origin)


def _transposition(group: Group, target: Target) -> Transposition | None:
    root, index = group.root, _any_index(group.root.rank)
    width = target.lanes(root.dtype)

    def is_contiguous(axis: int) -> bool:
        return group.is_contiguous(root, replaced(index, axis, index[axis] + lanes(width)))

    wide = [a for a, size in enumerate(root.shape) if not dims.proven(size < _NARROWEST_TILE)]
    if (
        root.rank - 1 not in wide
        or isinstance(root.primitive, prims.Concat)
        or is_contiguous(wide[-1])
    ):
        return None
    return next((Transposition(group, a) for a in reversed(wide[:-1]) if is_contiguous(a)), None)


def _comes_in_planes(group: Group, x: Value, target: Target) -> bool:
    """Whether an image has few channels, which lie apart in memory as a model's input's do."""
    *outer, column, channel = _any_index(x.rank)
    along_row = (*outer, column + lanes(target.lanes(x.dtype)), channel)
    return dims.proven(x.shape[-1] <= _MOST_PLANES) and group.is_contiguous(x, along_row)


def _stencil(group: Group) -> Stencil:
    node = group.anchor
    assert node
    sliding, width = node.primitive, int(min(_STENCIL_WIDTH, dims.bounds(node.result.shape[-2])[1]))
    if isinstance(sliding, packed.DepthwiseConv):
        window, before = dims.static_shape(node.operands[1].shape[:-1]), sliding.before
    else:
        assert isinstance(sliding, prims.Pool)
        window, before = sliding.window, tuple(before for before, _ in sliding.padding)
    return Stencil(group, window, sliding.strides, sliding.dilations, before, width)


def _for_anchor(group: Group, node: Node, target: Target) -> Algorithm:
    shape, rank, x = node.result.shape, node.result.rank, (*node.operands, node.result)[0]
    match node.primitive:
        case packed.PackedMatmul(microkernel=tile):
            columns = shape[-1] if isinstance(shape[-1], int) else _USUAL_COLUMNS
            is_light = dims.proven(x.shape[-1] * columns * tile.weight.itemsize <= target.l1_bytes)
            is_ready = x.dtype == tile.input and x.shape[-1] % tile.packing == 0
            is_ready &= tile.instruction != PAIRED and not tile.has_outliers
            return Matmul(group, not (is_ready and group.is_view(x)), is_light)
        case packed.PackedConv(microkernel=tile):
            by_rows = dims.proven(node.operands[1].shape[-2] <= _SHALLOW)
            in_planes = by_rows and tile.packing == 1 and _comes_in_planes(group, x, target)
            return DirectConv(group, by_rows, in_planes)
        case packed.WinogradConv():
            return Winograd(group)
        case packed.DepthwiseConv() | prims.Pool():
            return _stencil(group)
        case packed.PackColumns():
            return Sweep(group, shape[:-2], rank - 2, rank - 3)
        case packed.Attention():
            return Attention(group)
        case prims.Softmax(axis) if axis < rank - 1:
            return Sweep(group, replaced(shape, axis, 1), rank - 1, axis)
        case prims.Softmax() | prims.Normalize() | prims.Argsort():
            return Sweep(group, shape[:-1], rank - 1, rank - 1)
        case prims.Solve():
            return Sweep(group, shape[:-2], rank - 2, rank - 2)
        case prims.Reduce(_, axes):
            # Vectors run along a later axis if there is one, and otherwise along the reduced.
            later = (axis for axis in range(axes[-1] + 1, rank) if shape[axis] != 1)
            return Sweep(group, shape, max(later, default=rank), axes[0])
        case prims.Accumulate(_, axis):
            return Sweep(group, (*shape[:axis], 1, *shape[axis + 1 :]), rank - 1, axis)
    return Algorithm(group)


def select_algorithms(group: Group, target: Target) -> list[Algorithm]:
    """Together they compute the whole root."""
    if group.anchor:
        return [_for_anchor(group, group.anchor, target)]
    return [tiled] if (tiled := _transposition(group, target)) else [*_maps(group, target)]
