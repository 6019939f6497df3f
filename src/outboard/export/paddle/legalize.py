"""Rewrites a graph until each primitive means just what one of Paddle's operators does."""

from __future__ import annotations

import functools
from dataclasses import replace

from outboard import passes, prims
from outboard.errors import OperandError
from outboard.export import convolution
from outboard.export.hoist_random import hoist_random
from outboard.export.paddle.onednn import MOST_AXES
from outboard.export.paddle.regions import NeverEmpty
from outboard.ir import Graph, Node, Primitive, Value, dims
from outboard.ir.types import BOOL, FLOAT32, FLOAT64, INT32, replaced
from outboard.passes.padding import without_padding
from outboard.passes.patterns import holds_levels
from outboard.passes.simplify import Simplifier
from outboard.prims.reduction import identity

# Not softmax: oneDNN's loses NaN, and has no floor.
_WHOLE = prims.Sigmoid, prims.Gelu


def legalize(graph: Graph) -> Graph:
    graph = _Decomposer(is_quantized(graph)).run(hoist_random(passes.drop_dead_results(graph)))
    for stage in (_Simplifier, _Sliders, NeverEmpty, _Legalizer, _Simplifier):
        graph = stage().run(graph)
    return _RankReducer().run(graph)


def is_quantized(graph: Graph) -> bool:
    """Such a model is for speed, and has lost NaN and the last digits anyway.

    So it is written in Paddle's usual operators, without the detours that keep those.
    """
    nodes = list(graph.walk())
    has_levels = any(holds_levels(x) for node in nodes for x in node.results)
    return has_levels and any(node.primitive == prims.Apply("rint") for node in nodes)


class _Simplifier(Simplifier):
    """Weights are left out of the folding, so that they keep their names, and int8 its size."""

    def __init__(self) -> None:
        super().__init__(keeps_levels=True)

    def rewrite(self, node: Node, primitive: Primitive, operands: list[Value]) -> Value | None:
        is_weight = isinstance(primitive, prims.Weight)
        return None if is_weight else super().rewrite(node, primitive, operands)


class _Decomposer(prims.Rewriter):
    def __init__(self, keeps_layers: bool) -> None:
        super().__init__()
        self._keeps_layers = keeps_layers

    def rewrite(self, node: Node, primitive: Primitive, operands: list[Value]) -> Value | None:
        if not isinstance(primitive, prims.Composite) or isinstance(primitive, _WHOLE):
            return None
        x, last = operands[0], operands[0].rank - 1
        is_layer = primitive == prims.Softmax(last) or (
            isinstance(primitive, prims.Normalize)
            and primitive.axes == (last,)
            and dims.is_static(x.shape[-1:])
        )
        is_plain = x.dtype == FLOAT32 and 1 < x.rank <= MOST_AXES
        return (
            None if self._keeps_layers and is_layer and is_plain else primitive.decompose(*operands)
        )


class _Sliders(prims.Rewriter):
    def rewrite(self, node: Node, primitive: Primitive, operands: list[Value]) -> Value | None:
        return _slide(primitive, *operands) if isinstance(primitive, prims.Windowed) else None


class _Legalizer(prims.Rewriter):
    def rewrite(self, node: Node, primitive: Primitive, operands: list[Value]) -> Value | None:
        match primitive:
            case prims.Apply("equal") if operands[0].dtype.kind == "f":
                # Paddle's `equal` allows a difference of 1e-15.
                return (operands[0] <= operands[1]) & (operands[1] <= operands[0])
            case prims.Apply("maximum" | "minimum" as function):
                return _extreme(function, *operands)
            case prims.Apply("negative"):
                return operands[0] * prims.cast(prims.constant(-1), operands[0].dtype)
            case prims.Slice():
                return _slice(primitive, *operands)
            case prims.Pad(widths):
                return _pad(operands[0], widths, operands[1])
            case prims.Gather(axis):
                return _gather(operands[0], operands[1:], axis)
            case prims.Scatter():
                return _scatter(primitive, *operands)
            case prims.Reduce():
                return _reduce(primitive, *operands)
            case prims.Accumulate("maximum" | "minimum"):
                return _running_extreme(primitive, *operands)
        return None


class _RankReducer(prims.Rewriter):
    """Some kernels take fewer axes than a tensor may have. They get one axis between two others."""

    def rewrite(self, node: Node, primitive: Primitive, operands: list[Value]) -> Value | None:
        if not operands or (x := operands[0]).rank <= MOST_AXES:
            return None
        match primitive:
            case prims.Broadcast(shape):
                for axis, size in enumerate(shape):
                    middle = _around(x, axis)
                    middle = prims.broadcast_to(middle, replaced(middle.shape, 1, size))
                    x = prims.reshape(middle, replaced(x.shape, axis, size))
                return x
            case prims.Slice(axis):
                middle = prims.emit(replace(primitive, axis=1), _around(x, axis))
                return prims.reshape(middle, primitive.infer(x.type).shape)
        return None


def _around(x: Value, axis: int) -> Value:
    outer, inner = dims.product(x.shape[:axis]), dims.product(x.shape[axis + 1 :])
    return prims.reshape(x, (outer, x.shape[axis], inner))


def _extreme(function: str, x: Value, y: Value) -> Value:
    if x.dtype == BOOL:
        return x | y if function == "maximum" else x & y
    return prims.apply(function, x, y)


def _slide(window: prims.Windowed, x: Value, *filters: Value) -> Value:
    """oneDNN keeps one layout for a whole thread, so every window has channels first."""
    if window.channels_last:
        first = _slide(replace(window, channels_last=False), prims.move_axis(x, -1, 1), *filters)
        return prims.move_axis(first, 1, -1)
    if x.rank == 3:
        flat = _slide(_with_unit_axis(window), *(prims.unsqueeze(y, 2) for y in (x, *filters)))
        return prims.squeeze(flat, [2])
    if x.rank > 5:
        raise OperandError(f"Paddle slides a window over 3 axes at most, not {x.rank - 2}.")
    if isinstance(window, prims.Conv):
        return convolution.convolve(window, x, *filters)
    assert isinstance(window, prims.Pool)
    return _pool(window, x)


def _with_unit_axis(window: prims.Windowed) -> prims.Windowed:
    per_axis = {name: p for name, p in window.parameters.items() if isinstance(p, tuple)}
    longer = {name: ((0, 0) if name == "padding" else 1, *p) for name, p in per_axis.items()}
    return replace(window, **longer)  # type: ignore[arg-type]


def _pool(pool: prims.Pool, x: Value) -> Value:
    # Paddle has no dilated pools, and its maximum starts from the lowest float32 in any dtype.
    if set(pool.dilations) != {1} or (pool.combiner == "maximum" and x.dtype == FLOAT64):
        return _pool_by_slices(pool, x)
    axes = zip(pool.padding, pool.window, strict=True)
    if not all(before == after and before in range(width) for (before, after), width in axes):
        # Paddle miscounts uneven padding, and oneDNN refuses a window that sees nothing else.
        pool, x = without_padding(pool, x)
    return prims.emit(pool, x)


def _pool_by_slices(pool: prims.Pool, x: Value) -> Value:
    counts, lowest = pool.infer(x.type).shape[2:], pool.fill(x.dtype)
    _, x = without_padding(pool, x)
    axes = zip(counts, pool.window, pool.strides, pool.dilations, strict=True)
    for axis, (count, width, stride, dilation) in enumerate(axes, 2):
        taps = [prims.narrow(x, axis, tap * dilation, count, stride) for tap in range(width)]
        x = functools.reduce(functools.partial(prims.apply, pool.combiner), taps)
    return prims.maximum(x, lowest) if pool.combiner == "maximum" else x


def _pad(x: Value, widths: tuple[tuple[dims.Dim, dims.Dim], ...], fill: Value) -> Value:
    """Paddle's `pad` takes fixed widths only."""
    for axis, pair in enumerate(widths):
        before, after = (prims.broadcast_to(fill, replaced(x.shape, axis, n)) for n in pair)
        x = prims.concat([y for y in (before, x, after) if y is x or y.shape[axis] != 0], axis)
    return x


def _slice(cut: prims.Slice, x: Value) -> Value | None:
    size = x.shape[cut.axis]
    if cut.step == 1 or (cut.start, cut.size, cut.step) == (size - 1, size, -1):
        return None
    return _gather(x, [prims.iota(cut.size) * cut.step + cut.start], cut.axis)


def _gather(x: Value, indices: list[Value], axis: int) -> Value:
    """A list of positions on one axis, or of coordinates on the first axes."""
    shape = prims.Gather(axis).infer(x.type, *(index.type for index in indices)).shape
    lists = [prims.reshape(index, [index.size]) for index in indices]
    if len(lists) == 1:
        return prims.reshape(prims.gather(x, *lists, axis=axis), shape)
    rows = prims.gather(prims.transpose(x, _to_front(x.rank, axis, len(lists))), *lists)
    return prims.reshape(prims.move_axis(rows, 0, axis), shape)


def _to_front(rank: int, axis: int, count: int) -> list[int]:
    return [*range(axis, axis + count), *range(axis), *range(axis + count, rank)]


def _scatter(scatter: prims.Scatter, x: Value, updates: Value, *indices: Value) -> Value:
    """A list of positions among the rows of a matrix."""
    axis, end = scatter.axis, scatter.axis + len(indices)
    parts = x.shape[:axis], x.shape[axis:end], x.shape[end:]
    outer, count, inner = map(dims.product, parts)
    rows = prims.reshape(indices[0], [indices[0].size])
    if len(indices) > 1:  # Looking the rows up checks each coordinate's range.
        numbers = prims.reshape(prims.iota(count), parts[1])
        rows = prims.reshape(_gather(numbers, list(indices), 0), rows.shape)

    def matrix(tensor: Value, height: dims.Dim) -> Value:
        moved = prims.move_axis(prims.reshape(tensor, (outer, height, inner)), 1, 0)
        return prims.cast(prims.reshape(moved, (height, outer * inner)), dtype)

    dtype = INT32 if x.dtype == BOOL else x.dtype
    table, updates = matrix(x, count), matrix(updates, rows.size)
    table = prims.scatter(scatter.combiner, table, updates, rows)
    if scatter.combiner in ("maximum", "minimum") and dtype.kind == "f":
        # Paddle passes over NaN. Adding -0 changes no other number.
        nans = prims.select(updates <= updates, -0.0, updates)
        table = prims.scatter("add", table, nans, rows)
    moved = prims.move_axis(prims.reshape(table, (count, outer, inner)), 0, 1)
    return prims.cast(prims.reshape(moved, x.shape), x.dtype)


def _reduce(reduction: prims.Reduce, x: Value) -> Value | None:
    if reduction.combiner in ("add", "multiply"):
        return None
    # Paddle refuses the extreme of no elements.
    empty = [axis for axis in reduction.axes if not dims.proven(x.shape[axis] > 0)]
    neutral = prims.constant(identity(reduction.combiner, x.dtype), x.dtype)
    padded = _pad(x, tuple((0, int(axis in empty)) for axis in range(x.rank)), neutral)
    wide = prims.cast(padded, INT32) if x.dtype == BOOL else padded
    return prims.cast(prims.emit(reduction, wide), x.dtype)


def _running_extreme(scan: prims.Accumulate, x: Value) -> Value:
    """Each trip doubles how far back an element has looked."""
    size = x.shape[scan.axis]

    def trip(reach: Value, best: Value) -> Value:
        earlier = _gather(best, [prims.maximum(prims.iota(size) - reach, 0)], scan.axis)
        return _extreme(scan.combiner, best, earlier)

    return prims.doubling(size, x, trip)
