"""3×3 convolution by Winograd's algorithm, with all three steps in one task's cache.

A row of the products is a cell of m×m outputs. Cells are numbered through the whole batch.

The transforms mix all of a cell's inputs, so a NaN or a huge value would spoil outputs whose
windows do not hold it. Such a cell keeps its inputs as they are, and is summed directly.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from functools import partial, reduce

from outboard.cpu.emit.code import Register
from outboard.cpu.emit.memory import Memory
from outboard.cpu.emit.vectors import Vec, multiply_add, number, select, smaller
from outboard.cpu.kernels import tiles
from outboard.cpu.kernels.elements import Elements
from outboard.cpu.kernels.kernel import Kernel
from outboard.cpu.kernels.maps import overlapping_vectors, row_runs, rows
from outboard.cpu.kernels.staging import Patch
from outboard.cpu.lanes import lane_count, lanes
from outboard.cpu.packed import WinogradConv
from outboard.cpu.select import winograd
from outboard.ir import Dim, Node, Shape, dims
from outboard.ir.dims import UNBOUNDED
from outboard.ir.shapes import ravel, unravel
from outboard.ir.types import BOOL, FLOAT32

_MOST_CELLS = 48
# Keeps the cells of a tile from falling in the same set of the cache.
_SKEW = 16
# A cell's inputs may have this many times the sum of squares of the weakest pixel in its middle.
# The transforms' rounding then stays below 1e-4 of each output's own scale.
_WIDEST_RANGE = 2.0**16
# Keeps sums of squares from being denormal, which is slow.
_LEAST_ENERGY = 2.0**-100


def _combination(kernel: Kernel, terms: Sequence[tuple[float, Vec]]) -> Vec:
    (factor, total), *rest = sorted((t for t in terms if t[0]), key=lambda term: term[0] != 1)
    total = total if factor == 1 else total * factor
    for factor, value in rest:
        total = multiply_add(value, factor, total)
    return kernel.let(total)


def _transform_inputs(kernel: Kernel, m: int, values: list[Vec]) -> list[Vec]:
    """The rows for p and -p differ only in the sign of their odd terms."""
    first, *pairs, last = (list(zip(r, values, strict=True)) for r in winograd.input_matrix(m))
    results = [_combination(kernel, first)]
    for terms in pairs[::2]:
        lead = terms[-3][0]
        even = _combination(kernel, terms[::2])
        odd = _combination(kernel, [(factor / lead, value) for factor, value in terms[1::2]])
        results += [multiply_add(odd, sign * lead, even) for sign in (1, -1)]
    return [*results, _combination(kernel, last)]


def _transform_outputs(kernel: Kernel, m: int, values: list[Vec]) -> list[Vec]:
    """Even powers take the sum of the values at p and -p; odd powers, their difference."""
    pairs = list(zip(values[1:-1:2], values[2:-1:2], strict=True))
    mixed = [kernel.let(a + b) for a, b in pairs], [kernel.let(a - b) for a, b in pairs]
    results = []
    for power, row in enumerate(winograd.output_matrix(m)):
        middle = zip(row[1:-1:2], mixed[power % 2], strict=True)
        results.append(_combination(kernel, [(row[0], values[0]), *middle, (row[-1], values[-1])]))
    return results


class _Winograd:
    def __init__(self, elements: Elements, node: Node) -> None:
        assert isinstance(node.primitive, WinogradConv)
        self.elements, self.kernel, self.conv = elements, elements.kernel, node.primitive
        self.x, self.weights = node.operands
        kernel, tile, dtype = self.kernel, self.conv.tile, self.x.dtype
        self.m, self.side, self.channels = self.conv.m, self.conv.m + 2, self.x.shape[-1]
        images, height, width, _ = self.conv.shape
        self.grid = (images, dims.ceildiv(height, self.m), dims.ceildiv(width, self.m))
        cells, self.places = dims.product(self.grid), self.side**2
        self.pitch = self.places * self.channels + _SKEW

        fitting = tiles.BLOCK_BYTES // (self.pitch * dtype.itemsize)
        # Weights that do not stay in the cache beside the inputs should serve more cells.
        is_heavy = self.weights.size * dtype.itemsize - 2 * tiles.BLOCK_BYTES
        fewest = dims.choose(is_heavy, 2 * winograd.CELLS, winograd.CELLS)
        limit = dims.ceildiv(dims.clamp(fitting, fewest, _MOST_CELLS), tile.rows) * tile.rows
        blocks, panels = tiles.even_blocks(cells, limit), self.weights.shape[0]
        limit = dims.ceildiv(dims.ceildiv(cells, tile.rows), dims.maximum(blocks, 1)) * tile.rows
        tasks = kernel.wanted_tasks(self.conv.multiply_adds // tile.lanes)
        parts = tiles.panel_parts(tasks, blocks, panels, stages=True)
        block, part = kernel.task_index((blocks, parts))
        self.start, self.count = tiles.block_of_tiles(kernel, tile, cells, blocks, block)
        self.first_panel, self.panel_count = kernel.share(panels, parts, part)

        self.patch = Patch(elements, self.x, (self.side, limit * self.m + 2), self.channels)
        self.inputs = kernel.scratch(limit * self.pitch, dtype)
        self.sums = kernel.scratch(limit * self.places * tile.width, dtype)
        self.is_direct = kernel.scratch(limit, BOOL)

    def _transform(
        self,
        transform: Callable[[Kernel, int, list[Vec]], list[Vec]],
        read_column: Callable[[Dim], list[Vec]],
        width: int,
    ) -> Callable[[Dim], list[Vec]]:
        """Transform the columns now; the function returned transforms one row."""
        kernel, side, vector = self.kernel, self.side, lanes(width)
        halfway = Memory.on_stack(kernel, self.places * width, self.x.dtype)
        with kernel.loop(side) as column:
            values = transform(kernel, self.m, read_column(column))
            for row, value in enumerate(values):
                halfway[(row * side + column) * width + vector] = value
        return lambda row: transform(
            kernel, self.m, [halfway[(row * side + k) * width + vector] for k in range(side)]
        )

    def _middle(self, axis: int, cell: Dim) -> list[Dim]:
        """Places in a cell, one of which every real output's window holds."""
        last = self.conv.shape[axis] - cell * self.m
        return [self.kernel.name(dims.minimum(k, last)) for k in range(2, self.m // 2 + 2)]

    def _transform_cell(self, cell: Dim, left: Dim, middle: list[tuple[Dim, Dim]]) -> None:
        kernel, patch, width = self.kernel, self.patch, self.kernel.lanes(self.x.dtype)
        least = number(_LEAST_ENERGY, self.x.dtype).widened(width)
        whole, *pixels = (Register(kernel, least) for _ in range(len(middle) + 1))

        def pixel(row: Dim, column: Dim, channel: Dim) -> Vec:
            return patch.memory[patch.offset((row, left + column)) + channel]

        def slot(row: Dim, column: Dim) -> Dim:
            return cell * self.pitch + (row * self.side + column) * self.channels

        def read(channel: Dim, column: Dim) -> list[Vec]:
            values = [pixel(row, column, channel) for row in range(self.side)]
            whole.set(whole.live + reduce(lambda sum, x: multiply_add(x, x, sum), values, least))
            return values

        for channel in overlapping_vectors(kernel, self.channels, width):
            for energy, place in zip(pixels, middle, strict=True):
                value = pixel(*place, channel)
                energy.set(multiply_add(value, value, energy.live))
            finish_row = self._transform(_transform_inputs, partial(read, channel), width)
            with kernel.loop(self.side) as row:
                for column, value in enumerate(finish_row(row)):
                    self.inputs[slot(row, column) + channel] = value
        total, *own = (kernel.fold_lanes(x.get(), Vec.__add__) for x in (whole, *pixels))
        # A blank pixel has no scale of its own, and counts as one whose channels are all 1.
        scales = (select(x > 2 * width * _LEAST_ENERGY, x, dims.static(self.channels)) for x in own)
        is_direct = kernel.let(~(total < reduce(smaller, map(kernel.let, scales)) * _WIDEST_RANGE))
        self.is_direct[cell] = is_direct
        with kernel.when(is_direct), kernel.loops((self.side, self.side)) as (i, j):
            for channel in overlapping_vectors(kernel, self.channels, width):
                self.inputs[slot(i, j) + channel] = pixel(i, j, channel)

    def _sum_directly(self, cell: Dim, panel: Dim, row: Dim, channel: Dim) -> list[Vec]:
        """One row of a cell's outputs. The filter is recovered from its transform."""
        kernel, side, width = self.kernel, self.side, self.conv.tile.width
        zero = number(0, self.x.dtype).widened(lane_count(channel))
        sums, weights = [Register(kernel, zero) for _ in range(self.m)], kernel.memory(self.weights)

        def source(tap: Dim) -> tuple[Dim, Vec, Vec]:
            """Where a tap's transform is, whether that for -p is subtracted, and the factor."""
            at, (first, middle) = kernel.integer(tap), winograd.tap_factors(self.m)
            factor = select(
                at < 1, number(first, FLOAT32), select(at < 2, number(middle, FLOAT32), 1)
            )
            return (
                kernel.name(dims.choose(tap - 2, side - 1, tap)),
                at.equals(1),
                kernel.let(factor),
            )

        def weight(i: Dim, j: Dim, k: Dim) -> Vec:
            return weights[(((panel * side + i) * side + j) * self.channels + k) * width + channel]

        with kernel.loops((3, 3)) as (dy, dx):
            (top, is_middle_row, down), (left, is_middle_column, across) = source(dy), source(dx)
            with kernel.loop(self.channels) as k:
                plus, minus = (
                    weight(i, left, k) - select(is_middle_column, weight(i, 2, k), 0)
                    for i in (top, 2)
                )
                tap = kernel.let((plus - select(is_middle_row, minus, 0)) * (down * across))
                for j, total in enumerate(sums):
                    place = (row + dy) * side + j + dx
                    value = self.inputs[cell * self.pitch + place * self.channels + k]
                    total.set(multiply_add(value, tap, total.live))
        return [total.live for total in sums]

    def _prepare(self) -> None:
        kernel, m, (top, left) = self.kernel, self.m, self.conv.before
        for (image, row), begin, count in row_runs(kernel, self.grid, self.start, self.count):
            self.patch.fill(image, (row * m - top, begin * m - left), (self.side, count * m + 2))
            first = kernel.name(ravel((image, row, begin), self.grid) - self.start)
            with kernel.loop(count) as k:
                middle = itertools.product(self._middle(1, row), self._middle(2, begin + k))
                self._transform_cell(first + k, k * m, list(middle))

    def _coming(
        self, following: Dim, panel: Dim, place: Dim, at: tiles.RowTile
    ) -> tiles.Span | None:
        """This tile's share of the next block's inputs, whose corner is at `following`."""
        source, portions = self.elements.main_source(self.x), self.side * self.weights.shape[0]
        if source is None or at.tile != self.conv.tile:
            return None
        each = dims.static(dims.ceildiv(self.m * self.channels, portions))
        turn = (panel * self.side + place % self.side) * self.count + at.first
        first = following + place // self.side * self.x.shape[-2] * self.channels + turn * each
        return tiles.Span(
            self.kernel.memory(source), self.kernel.name(first, UNBOUNDED), at.tile.rows * each
        )

    def _multiply(self, following: Dim, panel: Dim, place: Dim) -> None:
        kernel, tile = self.kernel, self.conv.tile

        def reader(cell: Dim) -> tiles.Reader:
            return lambda _, k: self.inputs[cell * self.pitch + place * self.channels + k]

        packed = tiles.Panels(kernel, self.weights, (), self.channels, winograd.CELLS)
        for at in tiles.row_tiles(kernel, tile, self.count):
            sums = packed.multiply(
                panel * self.places + place, at, reader, self._coming(following, panel, place, at)
            )
            for cell, vectors in zip(at.rows, sums, strict=True):
                first = (cell * self.places + place) * tile.width + lanes(tile.lanes)
                for v, vector in enumerate(vectors):
                    self.sums[first + v * tile.lanes] = vector

    def _finish_cell(self, place: Shape, panel: Dim, first: Dim, channel: Dim) -> None:
        image, row, column = place
        kernel, m, tile, width = self.kernel, self.m, self.conv.tile, lane_count(channel)
        cell = kernel.name(ravel((image, row, column), self.grid) - self.start)

        def read(j: Dim) -> list[Vec]:
            places = (cell * self.places + i * self.side + j for i in range(self.side))
            return [self.sums[place * tile.width + channel] for place in places]

        finish_row = self._transform(_transform_outputs, read, width)
        results = Memory.on_stack(kernel, m * width, self.x.dtype)
        _, height, length, _ = self.conv.shape
        with kernel.loop(dims.minimum(height - row * m, m)) as i:
            for is_direct in kernel.either(self.is_direct[cell]):
                values = self._sum_directly(cell, panel, i, channel) if is_direct else finish_row(i)
                for k, value in enumerate(values):
                    results[k * width + lanes(width)] = value
            with kernel.loop(dims.minimum(length - column * m, m)) as j:
                index = (image, row * m + i, column * m + j, first + channel)
                self.elements.finish(index, results[j * width + lanes(width)])

    def generate(self) -> None:
        kernel, tile = self.kernel, self.conv.tile
        self._prepare()
        (image, row, column), top = unravel(self.start + self.count, self.grid), self.conv.before[0]
        corner = image, row * self.m - top, column * self.m, 0
        following = kernel.name(ravel(corner, self.x.shape), UNBOUNDED)
        with kernel.loop(self.panel_count, self.first_panel) as panel:
            with kernel.loop(self.places) as place:
                self._multiply(following, panel, place)
            held = tiles.Columns(kernel, tile.width, self.conv.shape[-1], panel)
            for width in held.widths():
                for cell in rows(kernel, self.grid, self.start, self.count):
                    for channel in kernel.vectors(width, tile.lanes):
                        self._finish_cell(cell, panel, held.first, channel)


def winograd_kernel(elements: Elements, node: Node) -> None:
    _Winograd(elements, node).generate()
