"""Depthwise convolution and pooling: vectors run along the channels, which are last.

A tile is some neighbouring outputs of one row. Each input that it loads serves every output whose
window holds it.
"""

from __future__ import annotations

import math
from functools import partial

from outboard import prims
from outboard.cpu.emit.code import Register
from outboard.cpu.emit.vectors import Vec, multiply_add, number
from outboard.cpu.kernels.elements import Elements, Scratch
from outboard.cpu.kernels.functions import combine
from outboard.cpu.kernels.loops import overlapping_vectors, row_runs
from outboard.cpu.lanes import lane_count, lane_in
from outboard.cpu.packed import DepthwiseConv
from outboard.cpu.select.algorithms import Box, Stencil
from outboard.ir import Dim, Shape, dims
from outboard.ir.dims import UNBOUNDED
from outboard.ir.shapes import ravel
from outboard.ir.types import FLOAT64, INT32

_WIDEST_UNROLLED = 12
_LONGEST_PREFETCHED_STRIDE = 3
# Larger windows are summed in float64, as the rounding error grows with the count of terms.
_LARGEST_NARROW_WINDOW = 1024


class _Stencil:
    def __init__(self, elements: Elements, stencil: Stencil) -> None:
        self.elements, self.code, self.x, node = elements, elements.code, stencil.x, stencil.anchor
        self.shape, self.weights, self.outputs = node.result.shape, node.operands[-1], stencil.width
        self.window, self.before = stencil.window, stencil.before
        self.strides, self.dilations = stencil.strides, stencil.dilations
        pool = node.primitive if isinstance(node.primitive, prims.Pool) else None
        self.combiner = pool.combiner if pool else None
        self.zero = node.primitive.zero if isinstance(node.primitive, DepthwiseConv) else 0
        is_long = self.combiner != "maximum" and math.prod(self.window) > _LARGEST_NARROW_WINDOW
        self.dtype = node.result.dtype
        self.fill = number(pool.fill(self.dtype) if pool else 0, FLOAT64 if is_long else self.dtype)
        self.unrolled = self.window[-1] if self.window[-1] <= _WIDEST_UNROLLED else 1

    def _taps_inside(self, axis: int, position: Dim) -> tuple[Dim, Dim, Dim]:
        """On an outer axis: where the window starts, its first real tap, and how many are real."""
        start = position * self.strides[axis] - self.before[axis]
        step, size = self.dilations[axis], self.x.shape[axis + 1]
        first = self.code.name(dims.ceildiv(dims.maximum(-start, 0), step))
        end = dims.minimum(dims.ceildiv(size - start, step), self.window[axis])
        return start, first, self.code.name(dims.maximum(end - first, 0))

    def _sum_row(
        self,
        accumulators: list[Register],
        row: Shape,
        tap: Shape,
        left: Dim,
        channel: Dim,
        inside: bool,
    ) -> None:
        code, step = self.code, self.dilations[-1]
        users: dict[int, list[tuple[Register, int]]] = {}
        for output, total in enumerate(accumulators):
            for k in range(self.unrolled):
                users.setdefault(output * self.strides[-1] + k * step, []).append((total, k))
        with code.loop(self.window[-1] // self.unrolled) as first:
            taps = range(self.unrolled if self.combiner is None else 0)
            weights = [self.elements.read(self.weights, (*tap, first + k, channel)) for k in taps]
            for offset in sorted(users):
                column = left + first * step + offset
                with code.when(inside or self._exists(column)):
                    value = self.elements.read(self.x, (*row, column, channel))
                    value = value.cast(INT32) - self.zero if self.zero else value
                    value = value.cast(self.fill.dtype)
                    for total, k in users[offset]:
                        if self.combiner is None:
                            total.set(multiply_add(value, weights[k].cast(value.dtype), total.live))
                        else:
                            total.set(combine(self.combiner, total.get(), value))

    def _exists(self, column: Dim) -> Vec:
        at, width = (self.code.integer(n).cast("uint64") for n in (column, self.x.shape[-2]))
        return at < width

    def _prefetch(self, index: Shape, channel: Dim) -> None:
        """Fetch a share of what the tile at `index` will touch first, in the order of memory.

        A tile jumps from pixel to pixel, which the CPU's own prefetcher cannot follow.
        """
        code, (image, *outer, following), lane = self.code, index, lane_in(channel)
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
            code.memory(self.x).prefetch(code.name(offset, UNBOUNDED), share * stride)

    def tile(self, row: Shape, first: Dim, real: Dim) -> None:
        """`real` outputs of one row, from column `first`."""
        code, (image, *outer), count = self.code, row, self.outputs
        spans = [self._taps_inside(axis, position) for axis, position in enumerate(outer)]
        reach = (count - 1) * self.strides[-1] + (self.window[-1] - 1) * self.dilations[-1]
        left = first * self.strides[-1] - self.before[-1]
        is_inner = dims.all_of(left >= 0, left + reach < self.x.shape[-2])

        def place(channel: Dim, output: Dim) -> Shape:
            return *row, first + output, channel

        for channel in overlapping_vectors(code, self.shape[-1], code.lanes(self.x.dtype)):
            width = lane_count(channel)
            accumulators = [Register(code, self.fill.widened(width)) for _ in range(count)]
            self._prefetch((*row, first + count), channel)
            for inside in code.either(is_inner):
                with code.loops(tuple(n for _, _, n in spans)) as steps:
                    tap = tuple(span[1] + k for span, k in zip(spans, steps, strict=True))
                    axes = zip(spans, tap, self.dilations, strict=False)
                    source = (image, *(span[0] + k * d for span, k, d in axes))
                    self._sum_row(accumulators, source, tap, left, channel, inside)
            results = [total.live.cast(self.dtype) for total in accumulators]
            self.elements.finish_run(results, partial(place, channel), real)


def emit_stencil(elements: Elements, algorithm: Stencil, box: Box, scratch: Scratch) -> None:
    code, stencil, width = elements.code, _Stencil(elements, algorithm), algorithm.width
    for row, run in row_runs(code, stencil.shape[:-1], box[0]):
        with code.loop(dims.ceildiv(run.count, width)) as tile:
            first = code.name(run.start + tile * width)
            stencil.tile(row, first, code.name(dims.minimum(run.end - first, width), (1, width)))
