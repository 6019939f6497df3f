"""Products and convolutions that skip the zeros in their input. The weights are the dense kernel's.

One row takes several panels at once. Each of its inputs that is not zero loads a row of those,
which has to come from the first-level cache. So a task's rows take the depth in slices.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator
from functools import reduce

import numpy as np

from outboard.cpu.emit.code import Register
from outboard.cpu.emit.vectors import Vec, join, lowest_bit, multiply_add, number, select
from outboard.cpu.kernels import tiles
from outboard.cpu.kernels.elements import Elements
from outboard.cpu.kernels.kernel import THREADS
from outboard.cpu.kernels.maps import rows
from outboard.cpu.lanes import lanes
from outboard.cpu.packed import PackedConv, PackedMatmul
from outboard.cpu.select.sparsity import FLAGS, panels_at_once
from outboard.ir import Dim, Node, Shape, dims
from outboard.ir.shapes import ravel, unravel
from outboard.ir.types import INT64

_WORD, _HALF_WORD = np.dtype(np.uint64), np.dtype(np.uint32)
_HALF = FLAGS // 2
_SLICE_BYTES = 24 * 1024
# Fewer rows than this do not pay for bringing a slice into the cache.
_FEWEST_ROWS, _MOST_ROWS = 48, 192
# Each task finds the zeros anew, so it should use them for this many sets of panels.
_FEWEST_SETS = 2
# How many rows early inputs and results are fetched.
_INPUTS_AHEAD, _RESULTS_AHEAD = 2, 4


class _SparseProduct:
    def __init__(self, elements: Elements, node: Node) -> None:
        assert isinstance(node.primitive, PackedMatmul | PackedConv)
        self.elements, self.kernel, self.product = elements, elements.kernel, node.primitive
        self.x, self.weights = node.operands
        self.tile, self.positions = self.product.tile, node.result.shape[:-1]
        channels, panels = dims.static(self.x.shape[-1]), self.weights.shape[-3]
        self.taps, self.at_once = self.weights.shape[-2] // channels, panels_at_once(node) or 1
        self.width = self.at_once * self.tile.width
        self.depth = FLAGS if FLAGS * self.width * self.x.dtype.itemsize <= _SLICE_BYTES else _HALF
        slices, self.is_ragged = -(-channels // self.depth), channels % self.depth != 0
        limit = self._choose_block(channels, panels)
        # For each tap and row: where its inputs are, and for each slice which are not zero.
        self.offsets = self.kernel.scratch(self.taps * limit + _INPUTS_AHEAD, INT64)
        self.flags = self.kernel.scratch(self.taps * slices * limit, _WORD)
        self.sums = self.kernel.scratch(limit * self.width, self.x.dtype)
        # The innermost loop gains nothing from knowing these.
        sizes = map(self.kernel.passed, (channels, panels, slices, limit))
        self.channels, self.panels, self.slices, self.limit = sizes
        self.result_grid, self.input_grid = (
            tuple(1 if size == 1 else self.kernel.passed(size) for size in value.shape[:-1])
            for value in (node.result, self.x)
        )

    def _choose_block(self, channels: int, panels: Dim) -> Dim:
        kernel, total = self.kernel, dims.product(self.positions)
        sets = dims.ceildiv(panels, self.at_once)
        tasks = kernel.wanted_tasks(self.product.multiply_adds // self.tile.lanes)
        fitting = tiles.BLOCK_BYTES // (channels * self.x.dtype.itemsize)
        blocks = dims.maximum(total // dims.clamp(fitting, _FEWEST_ROWS, _MOST_ROWS), 1)
        blocks = dims.maximum(blocks, dims.minimum(total // _FEWEST_ROWS, tasks))
        blocks = dims.choose(blocks - THREADS.dim, blocks // THREADS.dim * THREADS.dim, blocks)
        most = dims.maximum(sets // _FEWEST_SETS, dims.clamp(THREADS.dim // blocks, 1, sets))
        parts = dims.clamp(tasks // blocks, 1, most)
        block, part = kernel.task_index((blocks, parts))
        self.start, self.count = kernel.share(kernel.passed(total), blocks, block)
        self.first_set, self.set_count = kernel.share(kernel.passed(sets), parts, part)
        return dims.ceildiv(total, blocks)

    def _nonzero_flags(self, offset: Dim) -> Vec:
        kernel, width, halves = self.kernel, self.tile.lanes, list[Vec]()
        for half in range(0, self.depth, _HALF):
            bits = number(0, _HALF_WORD).widened(width)
            for first in range(0, _HALF, width):
                values = kernel.memory(self.x)[offset + half + first + lanes(width)]
                own = join([number(1 << first + k, _HALF_WORD) for k in range(width)])
                bits = kernel.let(bits | select(values.equals(0), 0, own))
            halves.append(kernel.fold_lanes(bits, operator.or_).cast(_WORD) << half)
        return reduce(operator.or_, halves)

    def _inputs(self, index: Shape) -> Iterator[tuple[Dim, Shape | None]]:
        """For each tap of a row, the position that it reads. There is none in the padding."""
        if not isinstance(conv := self.product, PackedConv):
            yield 0, index
            return
        with self.kernel.loops(conv.window) as tap:
            axes = zip(index[1:], conv.strides, conv.before, tap, conv.dilations, strict=True)
            source = tuple(at * s - before + k * d for at, s, before, k, d in axes)
            limits = (size - 1 - at for at, size in zip(source, self.input_grid[1:], strict=True))
            for is_real in self.kernel.either(dims.all_of(*source, *limits)):
                yield ravel(tap, conv.window), (index[0], *source) if is_real else None

    def _find_zeros(self, index: Shape) -> None:
        kernel, row = self.kernel, ravel(index, self.result_grid) - self.start
        for tap, source in self._inputs(index):
            position = 0 if source is None else ravel(source, self.input_grid)
            offset = kernel.name(position * self.channels)
            self.offsets[tap * self.limit + row] = offset
            with kernel.loop(self.slices) as place:
                flags = number(0, _WORD)
                if source is not None:  # A short last slice is read from before its start.
                    excess = (place + 1) * self.depth - self.channels
                    early = dims.maximum(excess, 0) if self.is_ragged else 0
                    flags = self._nonzero_flags(offset + place * self.depth - early)
                    flags >>= kernel.integer(early).cast(_WORD)
                self.flags[(tap * self.slices + place) * self.limit + row] = flags

    def _weights_at(self, first: Dim, panel: Dim) -> Dim:
        return first + panel * self.taps * self.channels * self.tile.width

    def _add_products(self, sums: list[Register], flags: Vec, inputs: Dim, weights: Dim) -> None:
        kernel, tile = self.kernel, self.tile
        left = Register(kernel, flags)
        with kernel.repeat_while(~left.live.equals(0)):
            k = kernel.name(lowest_bit(left.live).cast(INT64), (0, self.depth - 1))
            value = kernel.let(kernel.memory(self.x)[inputs + k].widened(tile.lanes))
            for place, total in enumerate(sums):
                panel, vector = divmod(place, tile.vectors)
                first = self._weights_at(weights + k * tile.width, panel) + vector * tile.lanes
                factors = kernel.memory(self.weights)[first + lanes(tile.lanes)]
                total.set(multiply_add(value, factors, total.live))
            left.set(left.live & (left.live - 1))

    def _take_slice(self, first_panel: Dim, tap: Dim, place: Dim) -> None:
        kernel, tile, channel = self.kernel, self.tile, place * self.depth
        step, size = kernel.name(tap * self.slices + place), self.depth * tile.width
        is_last = step + 1 - self.taps * self.slices
        weights = kernel.name(
            self._weights_at((tap * self.channels + channel) * tile.width, first_panel)
        )
        next_set = self._weights_at(0, first_panel + self.at_once)
        following = kernel.name(dims.choose(is_last, next_set, weights + size))
        reach = -(-size // _FEWEST_ROWS)
        columns = [k + lanes(tile.lanes) for k in range(0, self.width, tile.lanes)]
        with kernel.loop(self.count) as row:
            for panel in range(self.at_once):  # The rows share the fetching of the next slice.
                kernel.memory(self.weights).prefetch(
                    self._weights_at(following, panel) + row * reach, reach
                )
            inputs, later = (
                kernel.name(self.offsets[tap * self.limit + row + ahead]) + channel
                for ahead in (0, _INPUTS_AHEAD)
            )
            kernel.memory(self.x).prefetch(later, self.depth)
            sums = [Register(kernel, number(0, self.x.dtype).widened(tile.lanes)) for _ in columns]
            with kernel.when(step - 1):
                for total, column in zip(sums, columns, strict=True):
                    total.set(self.sums[row * self.width + column])
            self._add_products(sums, self.flags[step * self.limit + row], inputs, weights)
            for finishes in kernel.either(is_last):
                if finishes:
                    with kernel.passing(dims.static(self.product.shape[-1])):
                        self._finish(row, first_panel, [total.live for total in sums])
                    continue
                for total, column in zip(sums, columns, strict=True):
                    self.sums[row * self.width + column] = total.live

    def _finish(self, row: Dim, first_panel: Dim, sums: list[Vec]) -> None:
        elements, tile, count = self.elements, self.tile, self.product.shape[-1]
        own, ahead = (self.kernel.name(self.start + row + n) for n in (0, _RESULTS_AHEAD))
        index, later = unravel(own, self.positions), unravel(ahead, self.positions)
        elements.prefetch_result((*later, first_panel * tile.width), self.width)
        for place, total in elements.in_turn(sums):
            held = tiles.Columns(
                self.kernel, tile.width, count, first_panel + place // tile.vectors
            )
            column = held.first + place % tile.vectors * tile.lanes + lanes(tile.lanes)
            elements.finish((*index, column), total)

    def generate(self) -> None:
        kernel = self.kernel
        for index in rows(kernel, self.result_grid, self.start, self.count):
            self._find_zeros(index)
        with kernel.loop(self.set_count, self.first_set) as place:
            # The last set may overlap the one before.
            first_panel = kernel.name(
                dims.minimum(place * self.at_once, self.panels - self.at_once)
            )
            with kernel.loops((self.taps, self.slices)) as step:
                self._take_slice(first_panel, *step)


def sparse_kernel(elements: Elements, node: Node) -> None:
    _SparseProduct(elements, node).generate()
