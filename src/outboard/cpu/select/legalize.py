"""Rewrites a channels-last graph into just the primitives that have CPU kernels."""

from __future__ import annotations

import functools
from dataclasses import replace

import numpy as np

from outboard import prims
from outboard.cpu.packed import (
    DepthwiseConv,
    PackedConv,
    PackedMatmul,
    TopK,
)
from outboard.cpu.select.attention import attention
from outboard.cpu.select.lookups import requantize
from outboard.cpu.select.microkernel import choose_microkernel, panels_of
from outboard.cpu.select.narrow import depthwise_operands, narrow_product
from outboard.cpu.select.paired import Pairer
from outboard.cpu.select.winograd import winograd_conv
from outboard.cpu.target import Target
from outboard.ir import Dim, Graph, Node, Primitive, Shape, Value, dims
from outboard.ir.shapes import shifted
from outboard.ir.types import FLOAT32
from outboard.passes import widen_halves
from outboard.prims.convolution import without_spacing


def legalize(graph: Graph, target: Target) -> Graph:
    return _Legalizer(target).run(requantize(widen_halves(graph), target))


class _Legalizer(prims.Rewriter):
    def __init__(self, target: Target) -> None:
        super().__init__()
        self._target, self._pairer = target, Pairer(target)

    def rewrite(self, node: Node, primitive: Primitive, operands: list[Value]) -> Value | None:
        if isinstance(primitive, prims.Matmul | prims.Conv) and (
            faster := narrow_product(self._target, primitive, *operands)
            or self._pairer.product(primitive, *operands)
        ):
            return faster
        match primitive:
            case prims.Matmul():
                whole = attention(node, self.users, self.copies, self._target)
                return self._matmul(*operands) if whole is None else whole
            case prims.Conv():
                return self._conv(primitive, *operands)
            case prims.Slice(axis, 0, count, 1) if self._sorts_for_one_reader(node.operands[0]):
                return _top_k(operands[0], axis, count)
            case prims.Softmax(axis) if axis == node.result.rank - 1 or not dims.proven(
                node.result.shape[-1] < self._target.lanes(node.result.dtype)
            ):
                return None
            case prims.Normalize(axes) if axes == (node.result.rank - 1,):
                return None
            case prims.Sigmoid() | prims.Gelu(approximate=False) if node.result.dtype == FLOAT32:
                return None
            case prims.Solve():
                return None
            case prims.Composite():
                # Its symbols are already the new graph's, so it needs a rewriter that maps none.
                parts = primitive.parts(operands[0].type)
                return _Legalizer(self._target).inline(parts, operands)[0]
            case prims.Reduce(combiner, axes) if len(axes) > 1:
                # An axis at a time: each step has more to share out, and stays in the cache.
                steps = (prims.Reduce(combiner, (axis,)) for axis in reversed(axes))
                return functools.reduce(lambda x, step: prims.emit(step, x), steps, operands[0])
        return None

    def _sorts_for_one_reader(self, order: Value) -> bool:
        if len(self.users[order]) > 1:
            return False
        if isinstance(order.primitive, prims.Transpose):
            return self._sorts_for_one_reader(order.operands[0])
        return isinstance(order.primitive, prims.Argsort)

    def _matmul(self, x: Value, y: Value) -> Value:
        shape = (*x.shape[:-1], y.shape[-1])
        if y.shape[-1] == 1:  # One column would use one lane.
            column = prims.reshape(y, (*y.shape[:-2], 1, y.shape[-2]))
            return prims.reduce("add", x * column, [-1], keep=True)
        rows = dims.product(x.shape[:-1]) if y.rank == 2 else x.shape[-2]
        tile = choose_microkernel(self._target, x.dtype, rows, *y.shape[-2:], run=x.shape[-1])
        return prims.emit(PackedMatmul(shape, x.size * y.shape[-1], tile), x, panels_of(y, tile))

    def _conv(self, conv: prims.Conv, x: Value, filters: Value) -> Value:
        assert conv.channels_last
        shape = conv.infer(x.type, filters.type).shape
        work = conv.multiply_adds(x.type, filters.type)
        outputs, inputs, *window = dims.static_shape(filters.shape)
        is_depthwise = inputs == 1 and conv.groups > 1
        if {*window, *conv.strides} == {1} != set(conv.spacing):
            # Most outputs see nothing but the added zeros, so those are added afterwards.
            bare = replace(conv, spacing=conv.strides, padding=((0, 0),) * len(window))
            conv, result = without_spacing(conv, self._conv(bare, x, filters))
            return prims.pad_or_crop(result, 1, conv.padding)
        if is_depthwise or set(conv.strides) != {1}:
            conv, x = without_spacing(conv, x)
        before = tuple(pair[0] for pair in conv.padding)
        if is_depthwise:
            if (copies := outputs // conv.groups) > 1:
                x = prims.broadcast_to(prims.unsqueeze(x, -1), (*x.shape, copies))
                x = prims.reshape(x, (*x.shape[:-2], outputs))
            taps = prims.move_axis(prims.reshape(filters, (outputs, *window)), 0, -1)
            x, taps, zero = depthwise_operands(self._target, x, taps)
            depthwise = DepthwiseConv(shape, work, conv.strides, conv.dilations, before, zero)
            return prims.emit(depthwise, x, taps)
        is_pointwise = {*window, *conv.strides, *conv.spacing, conv.groups} == {1}
        if is_pointwise and set(conv.padding) == {(0, 0)}:
            return self._matmul(
                x, prims.transpose(prims.reshape(filters, (outputs, inputs)), (1, 0))
            )
        if (transformed := winograd_conv(self._target, conv, x, filters)) is not None:
            return transformed
        return self._dense_conv(conv, x, filters, shape, work)

    def _dense_conv(
        self, conv: prims.Conv, x: Value, filters: Value, shape: Shape, work: Dim
    ) -> Value:
        outputs, inputs, *window = dims.static_shape(filters.shape)
        rank, columns = len(window), outputs // conv.groups
        dilations, before, skipped = list(conv.dilations), list[Dim](), list[Dim]()
        filters = prims.reshape(filters, (conv.groups, columns, inputs, *window))
        taps = dims.product(window)
        spans = [((k - 1) * d, d) for k, d in zip(window, dilations, strict=True)]
        for axis in range(rank):
            gap, padding = conv.spacing[axis], conv.padding[axis][0]
            filters = _split_phases(filters, 3 + 2 * axis, gap, dilations[axis])
            offset: Dim = 0
            if gap > 1:
                offset = (window[axis] - 1) * dilations[axis] - padding
                window[axis], dilations[axis] = dims.static(filters.shape[4 + 2 * axis]), 1
                padding = window[axis] - 1 - offset // gap
            before.append(padding)
            skipped.append(offset % gap)
        phase_axes, tap_axes = range(3, filters.rank, 2), range(4, filters.rank, 2)
        filters = prims.transpose(filters, (0, *phase_axes, *tap_axes, 2, 1))
        phases, depth = dims.product(conv.spacing), dims.product(window) * inputs
        matrices = prims.reshape(filters, (conv.groups, phases, depth, columns))
        holes = tuple(spans) if phases * dims.product(window) != taps else ()
        sliding = tuple(window), conv.strides, tuple(dilations), tuple(before)

        def emit(shape: Shape, matrices: Value, phases: tuple[int, ...], skipped: Shape) -> Value:
            sizes = dims.product(shape[1:-1]), depth, matrices.shape[-1]
            tile = choose_microkernel(self._target, x.dtype, *sizes, run=inputs)
            packed = PackedConv(shape, work, tile, *sliding, conv.groups, phases, skipped, holes)
            return prims.emit(packed, x, panels_of(matrices, tile))

        if (
            phases == 1
            or holes
            or conv.groups > 1
            or columns * x.dtype.itemsize >= self._target.vector_bytes
        ):
            return emit(shape, matrices, conv.spacing, tuple(skipped))
        # Too few channels to fill a vector: the phases fill it, and are interleaved afterwards.
        positions = tuple(map(dims.ceildiv, shifted(shape[1:-1], tuple(skipped)), conv.spacing))
        matrix = prims.reshape(prims.move_axis(matrices, 1, 2), (depth, phases * columns))
        if depth == inputs and positions == x.shape[1:-1] and set(before) == {0}:
            joined = self._matmul(x, matrix)
        else:
            matrices = prims.reshape(matrix, (1, 1, *matrix.shape))
            joined = emit(
                (shape[0], *positions, phases * columns), matrices, (1,) * rank, (0,) * rank
            )
        result = _interleave(joined, conv.spacing)
        for axis, start in enumerate(skipped, 1):
            result = prims.narrow(result, axis, start, shape[axis])
        return result


def _top_k(order: Value, axis: int, count: Dim) -> Value | None:
    """The start of a sorted order needs no full sort."""
    match order.primitive:
        case prims.Transpose(axes) if top := _top_k(order.operands[0], axes[axis], count):
            return prims.transpose(top, axes)
        case prims.Argsort(descending) if axis == order.rank - 1:
            return prims.emit(TopK(descending, count), *order.operands)
    return None


def _interleave(x: Value, phases: tuple[int, ...]) -> Value:
    """[N, *positions, phases * channels] to [N, *(positions * phases), channels]."""
    (batch, *positions, _), rank = x.shape, len(phases)
    channels = x.shape[-1] // dims.product(phases)
    x = prims.reshape(x, (batch, *positions, *phases, channels))
    pairs = (axis + step for axis in range(1, rank + 1) for step in (0, rank))
    sizes = (size * count for size, count in zip(positions, phases, strict=True))
    return prims.reshape(prims.transpose(x, (0, *pairs, -1)), (batch, *sizes, channels))


def _split_phases(filters: Value, axis: int, gap: int, dilation: int) -> Value:
    """Replace an axis of taps by (phase, tap): the taps that meet real inputs in each phase."""
    if gap == 1:
        return prims.unsqueeze(filters, axis)
    count = dims.static(filters.shape[axis])
    span = (count - 1) * dilation
    distance = span - (np.arange(gap)[:, None] + gap * np.arange(span // gap, -1, -1))
    # Where no tap falls, a zero is taken from the end.
    taps = np.where((distance >= 0) & (distance % dilation == 0), distance // dilation, count)
    padded = prims.pad(filters, [(0, int(a == axis)) for a in range(filters.rank)])
    return prims.gather(padded, prims.constant(taps), axis=axis)
