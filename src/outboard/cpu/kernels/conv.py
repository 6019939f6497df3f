"""Dense, grouped and transposed convolution, summed directly.

A task stages the padded patch of input under its block of positions.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator

from outboard.cpu.emit.vectors import Vec
from outboard.cpu.kernels import tiles
from outboard.cpu.kernels.elements import Elements
from outboard.cpu.kernels.staging import Patch, comes_in_planes
from outboard.cpu.packed import PackedConv
from outboard.ir import Dim, Node, Shape, dims
from outboard.ir.shapes import ravel, shifted, unravel
from outboard.ir.types import INT64

# A squarer patch has less border to copy twice.
_WIDEST_BLOCK = 64
# With no more inputs than this for each output, finding a tile's rows would cost as much as its
# sums. Such layers run on wide images, so their tiles keep to one row, at fixed distances, and
# their blocks are larger.
_SHALLOW, _SHALLOW_BLOCKS = 64, 4

# The place in the block of one of the product's rows.
Locate = Callable[[Dim], Shape]


def _scaled(index: Shape, factors: Shape) -> Shape:
    return tuple(map(operator.mul, index, factors))


class _Convolution:
    def __init__(self, elements: Elements, node: Node) -> None:
        assert isinstance(node.primitive, PackedConv)
        self.elements, self.kernel, self.conv = elements, elements.kernel, node.primitive
        self.x, self.weights = node.operands
        self.channels = self.x.shape[-1] // self.conv.groups
        self.columns = self.conv.shape[-1] // self.conv.groups
        self.panels = dims.product(self.weights.shape[1:3])
        self.by_rows = dims.proven(_SHALLOW - self.weights.shape[-2])
        self._choose_block()
        planes = self.by_rows and comes_in_planes(elements, self.x)
        self.patch = Patch(
            elements, self.x, self._inputs_under(self.block), self.channels, planes=planes
        )

    def _inputs_under(self, block: Shape) -> Shape:
        axes = zip(block, self.conv.strides, self.conv.window, self.conv.dilations, strict=True)
        return tuple((n - 1) * s + (k - 1) * d + 1 for n, s, k, d in axes)

    def _choose_block(self) -> None:
        kernel, conv, tile = self.kernel, self.conv, self.conv.tile
        positions = tuple(map(dims.ceildiv, shifted(conv.shape[1:-1], conv.skipped), conv.phases))
        images, depth = conv.shape[0] * conv.groups, self.weights.shape[-2]
        tasks = kernel.wanted_tasks(dims.product(conv.shape) * (depth + 8) // tile.lanes)
        row_bytes = self.channels * dims.product(conv.strides) * self.x.dtype.itemsize
        budget = tiles.block_rows(
            tile, row_bytes, images * dims.product(positions), depth, self.columns, tasks
        )
        budget *= _SHALLOW_BLOCKS if self.by_rows else 1
        block: list[Dim] = []
        for size in reversed(positions):
            is_free = block or len(positions) == 1 or self.by_rows
            limit = budget if is_free else dims.minimum(budget, _WIDEST_BLOCK)
            block.insert(0, dims.maximum(dims.ceildiv(size, dims.ceildiv(size, limit)), 1))
            budget = dims.maximum(budget // block[0], 1)
        self.block = tuple(block)
        grid = tuple(map(dims.ceildiv, positions, block))
        parts = tiles.panel_parts(tasks, images * dims.product(grid), self.panels, stages=True)
        counts = (conv.shape[0], conv.groups, *grid, parts)
        self.image, self.group, *cell, part = kernel.task_index(counts)
        self.origin = tuple(map(kernel.name, _scaled(tuple(cell), self.block)))
        left = map(operator.sub, positions, self.origin)
        self.extent = tuple(map(kernel.name, map(dims.minimum, block, left)))
        self.first_panel, self.panel_count = kernel.share(self.panels, parts, part)

    def _listed_places(self) -> Locate:
        """Tabulates the block's positions, so that a tile can span rows without dividing."""
        kernel, rank = self.kernel, len(self.block)
        table = kernel.scratch(dims.product(self.block) * rank, INT64)
        with kernel.loops(self.extent) as place:
            for axis, at in enumerate(place):
                table[ravel(place, self.extent) * rank + axis] = at
        return lambda row: tuple(kernel.name(table[row * rank + axis]) for axis in range(rank))

    def _tiles(self, listed: Locate | None) -> Iterator[tuple[tiles.RowTile, Locate]]:
        kernel, tile = self.kernel, self.conv.tile
        if listed:
            yield from (
                (at, listed) for at in tiles.row_tiles(kernel, tile, dims.product(self.extent))
            )
            return
        with kernel.loops(self.extent[:-1]) as outer:
            for at in tiles.row_tiles(kernel, tile, self.extent[-1]):
                yield at, lambda row: (*outer, row)

    def _reader(self, locate: Locate, row: Dim) -> tiles.Reader:
        patch, conv, step = self.patch, self.conv, self.patch.channel_step
        offset = patch.offset(_scaled(locate(row), conv.strides))
        offset = offset if self.by_rows else self.kernel.name(offset)
        return lambda tap, k: patch.memory[
            offset + patch.offset(_scaled(tap, conv.dilations)) + k * step
        ]

    def _output_index(self, place: Shape, phase: Shape) -> Shape:
        conv = self.conv
        spread = shifted(_scaled(shifted(place, self.origin), conv.phases), phase)
        return self.image, *map(operator.sub, spread, conv.skipped)

    def _fetch_results(self, locate: Locate, phase: Shape, column: Dim, row: Dim) -> None:
        index = self._output_index(locate(row), phase)
        self.elements.prefetch_result((*index, column), self.conv.tile.width)

    def _finish_row(self, index: Shape, vectors: Iterator[tuple[Dim, Vec]]) -> None:
        conv, limits = self.conv, list[Dim]()
        for at, size, phases, skipped in zip(
            index[1:], conv.shape[1:-1], conv.phases, conv.skipped, strict=True
        ):
            limits += [at, size - 1 - at] if skipped != 0 or size % phases != 0 else []
        with self.kernel.when(dims.all_of(*limits)):
            for column, vector in vectors:
                self.elements.finish((*index, self.group * self.columns + column), vector)

    def generate(self) -> None:
        kernel, conv, tile = self.kernel, self.conv, self.conv.tile
        corner = tuple(map(operator.sub, _scaled(self.origin, conv.strides), conv.before))
        self.patch.fill(self.image, corner, self._inputs_under(self.extent), self.group)
        listed = None if self.by_rows else self._listed_places()
        # Without dilation, the last axis of the window is one run in memory.
        joined = conv.dilations[-1] == 1 and self.patch.channel_step == 1 and not conv.holes
        window = (*conv.window[:-1], 1 if joined else conv.window[-1])
        run = self.channels * (conv.window[-1] if joined else 1)
        packed = tiles.Panels(kernel, self.weights, window, run, tiles.USUAL_TILES * tile.rows)
        with kernel.loop(self.panel_count, self.first_panel) as unit:
            *phase, panel = map(kernel.name, unravel(unit, (*conv.phases, self.weights.shape[2])))
            held = tiles.Columns(kernel, tile.width, self.columns, panel)
            first = self.group * self.columns + held.first
            for at, locate in self._tiles(listed):
                reader = functools.partial(self._reader, locate)
                fetch = functools.partial(self._fetch_results, locate, tuple(phase), first)
                has_tap = functools.partial(conv.has_tap, tuple(phase)) if conv.holes else None
                sums = packed.multiply(
                    self.group * self.panels + unit, at, reader, fetch_row=fetch, has_tap=has_tap
                )
                unrolled = self.elements.group.ends_briefly
                for row, vectors in tiles.results(held, at, sums, unrolled=unrolled):
                    self._finish_row(self._output_index(locate(row), tuple(phase)), vectors)


def conv_kernel(elements: Elements, node: Node) -> None:
    _Convolution(elements, node).generate()
