"""Depthwise convolution and pooling: vectors run along the channels, which are last.

A tile is some neighbouring outputs of one row. Each input that it loads serves every output whose
window holds it.
"""

from __future__ import annotations

import math

from outboard import prims
from outboard.cpu.emit.code import Register
from outboard.cpu.emit.vectors import Vec, multiply_add, number
from outboard.cpu.kernels.elements import Elements
from outboard.cpu.kernels.functions import combine
from outboard.cpu.kernels.maps import overlapping_vectors, row_runs
from outboard.cpu.lanes import lane_count, lane_in
from outboard.cpu.packed import DepthwiseConv
from outboard.ir import Dim, Node, Shape, dims
from outboard.ir.dims import UNBOUNDED
from outboard.ir.shapes import ravel
from outboard.ir.types import FLOAT64

# Eight sums keep both multiply-add units busy.
_OUTPUTS = 8
_WIDEST_UNROLLED = 12
_LONGEST_PREFETCHED_STRIDE = 3
# Larger windows are summed in float64, as the rounding error grows with the count of terms.
_LARGEST_NARROW_WINDOW = 1024


class _Window:
    def __init__(self, elements: Elements, node: Node) -> None:
        self.elements, self.kernel, self.x = elements, elements.kernel, node.operands[0]
        self.shape, primitive = node.result.shape, node.primitive
        assert isinstance(primitive, DepthwiseConv | prims.Pool)
        self.strides, self.dilations = primitive.strides, primitive.dilations
        if isinstance(primitive, DepthwiseConv):
            self.weights = node.operands[1]
            self.window, self.before = dims.static_shape(self.weights.shape[:-1]), primitive.before
            self.combiner, self.fill = None, number(0, self.x.dtype)
        else:
            self.window, self.before = primitive.window, tuple(a for a, _ in primitive.padding)
            self.combiner = primitive.combiner
            self.fill = number(primitive.fill(self.x.dtype), self.x.dtype)
        if self.combiner != "maximum" and math.prod(self.window) > _LARGEST_NARROW_WINDOW:
            self.fill = self.fill.cast(FLOAT64)
        self.outputs = int(min(_OUTPUTS, dims.bounds(self.shape[-2])[1]))
        self.unrolled = self.window[-1] if self.window[-1] <= _WIDEST_UNROLLED else 1

    def _taps_inside(self, axis: int, position: Dim) -> tuple[Dim, Dim, Dim]:
        """On an outer axis: where the window starts, its first real tap, and how many are real."""
        start = position * self.strides[axis] - self.before[axis]
        step, size = self.dilations[axis], self.x.shape[axis + 1]
        first = self.kernel.name(dims.ceildiv(dims.maximum(-start, 0), step))
        end = dims.minimum(dims.ceildiv(size - start, step), self.window[axis])
        return start, first, self.kernel.name(dims.maximum(end - first, 0))

    def _sum_row(
        self, sums: list[Register], row: Shape, tap: Shape, left: Dim, channel: Dim, inside: bool
    ) -> None:
        kernel, step = self.kernel, self.dilations[-1]
        users: dict[int, list[tuple[Register, int]]] = {}
        for output, total in enumerate(sums):
            for k in range(self.unrolled):
                users.setdefault(output * self.strides[-1] + k * step, []).append((total, k))
        with kernel.loop(self.window[-1] // self.unrolled) as first:
            taps = range(self.unrolled if self.combiner is None else 0)
            weights = [self.elements.read(self.weights, (*tap, first + k, channel)) for k in taps]
            for offset in sorted(users):
                column = left + first * step + offset
                with kernel.when(0 if inside else self._exists(column)):
                    value = self.elements.read(self.x, (*row, column, channel)).cast(
                        self.fill.dtype
                    )
                    for total, k in users[offset]:
                        if self.combiner is None:
                            total.set(multiply_add(value, weights[k].cast(value.dtype), total.live))
                        else:
                            total.set(combine(self.combiner, total.get(), value))

    def _exists(self, column: Dim) -> Vec:
        at, width = (self.kernel.integer(n).cast("uint64") for n in (column, self.x.shape[-2]))
        return at < width

    def _prefetch(self, index: Shape, channel: Dim) -> None:
        """Fetch a share of what the tile at `index` will touch first, in the order of memory.

        A tile jumps from pixel to pixel, which the CPU's own prefetcher cannot follow.
        """
        kernel, (image, *outer, following), lane = self.kernel, index, lane_in(channel)
        if lane is None or max(self.strides) > _LONGEST_PREFETCHED_STRIDE:
            return
        first, share = lane.fix(channel, 0) * self.outputs, lane.width * self.outputs
        stride = self.strides[-1]
        self.elements.prefetch_result((image, *outer, following, first), share)
        axes = zip(outer, self.strides, self.before, self.window, self.dilations, strict=False)
        last = [at * s - before + (k - 1) * d for at, s, before, k, d in axes]
        # The rows that the window above did not reach.
        for back in range(min(self.strides[-2], self.window[-2]) if outer else 1):
            row = (image, *last[:-1], *(at - back for at in last[-1:]))
            offset = ravel((*row, following * stride, first * stride), self.x.shape)
            kernel.memory(self.x).prefetch(kernel.name(offset, UNBOUNDED), share * stride)

    def _tile(self, row: Shape, first: Dim, real: Dim) -> None:
        """`real` outputs of one row, from column `first`."""
        kernel, (image, *outer), count = self.kernel, row, self.outputs
        spans = [self._taps_inside(axis, position) for axis, position in enumerate(outer)]
        reach = (count - 1) * self.strides[-1] + (self.window[-1] - 1) * self.dilations[-1]
        left = first * self.strides[-1] - self.before[-1]
        is_inner = dims.all_of(left, self.x.shape[-2] - 1 - left - reach)
        for channel in overlapping_vectors(kernel, self.shape[-1], kernel.lanes(self.x.dtype)):
            width = lane_count(channel)
            sums = [Register(kernel, self.fill.widened(width)) for _ in range(count)]
            self._prefetch((*row, first + count), channel)
            for inside in kernel.either(is_inner):
                with kernel.loops(tuple(n for _, _, n in spans)) as steps:
                    tap = tuple(span[1] + k for span, k in zip(spans, steps, strict=True))
                    axes = zip(spans, tap, self.dilations, strict=False)
                    source = (image, *(span[0] + k * d for span, k, d in axes))
                    self._sum_row(sums, source, tap, left, channel, inside)
            results = [total.live.cast(self.x.dtype) for total in sums]
            for place, result in self.elements.in_turn(results, real):
                self.elements.finish((*row, first + place, channel), result)

    def run(self, row: Shape, begin: Dim, end: Dim) -> None:
        """The outputs of one row between two columns."""
        kernel, count = self.kernel, self.outputs
        with kernel.loop(dims.ceildiv(end - begin, count)) as tile:
            first = kernel.name(begin + tile * count)
            self._tile(row, first, kernel.name(dims.minimum(end - first, count), (1, count)))


def window_kernel(elements: Elements, node: Node) -> None:
    kernel, window = elements.kernel, _Window(elements, node)
    (*outer, width, channels), count = node.result.shape, window.outputs
    vectors = dims.ceildiv(channels, kernel.lanes(node.result.dtype))
    cost = count * vectors * (dims.product(window.window) + 8)
    tiles = (*outer, dims.ceildiv(width, count))
    for row, first, length in row_runs(kernel, tiles, *kernel.divide(dims.product(tiles), cost)):
        window.run(row, first * count, dims.minimum((first + length) * count, width))


def window_positions(elements: Elements, node: Node, start: Dim, count: Dim) -> None:
    """A run of positions only, for a product that stages them."""
    window = _Window(elements, node)
    for row, begin, length in row_runs(elements.kernel, node.result.shape[:-1], start, count):
        window.run(row, begin, begin + length)
