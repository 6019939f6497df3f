"""3×3 convolution by Winograd's algorithm, with all three steps in one task's cache.

A row of the products is a cell of m×m outputs. Cells are numbered through the whole batch.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from outboard.backends.tvm import winograd
from outboard.backends.tvm.kernels import tiles
from outboard.backends.tvm.kernels.elements import Elements
from outboard.backends.tvm.kernels.kernel import Kernel
from outboard.backends.tvm.kernels.maps import row_runs, rows
from outboard.backends.tvm.kernels.staging import Patch
from outboard.backends.tvm.packed import WinogradConv
from outboard.backends.tvm.tir.lanes import lane_count, lanes
from outboard.backends.tvm.tir.memory import Memory
from outboard.backends.tvm.tir.vectors import Vec, multiply_add
from outboard.ir import Dim, Node, dims
from outboard.ir.dims import UNBOUNDED
from outboard.ir.shapes import ravel, unravel

_MOST_CELLS = 48
# Keeps the cells of a tile from falling in the same set of the cache.
_SKEW = 16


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

    def _transform(
        self,
        transform: Callable[[Kernel, int, list[Vec]], list[Vec]],
        read: Callable[[int, Dim], Vec],
        width: int,
    ) -> Callable[[Dim], list[Vec]]:
        """Transform the columns now; the function returned transforms one row."""
        kernel, side, vector = self.kernel, self.side, lanes(width)
        halfway = Memory.on_stack(kernel, self.places * width, self.x.dtype)
        with kernel.loop(side) as column:
            values = transform(kernel, self.m, [read(row, column) for row in range(side)])
            for row, value in enumerate(values):
                halfway[(row * side + column) * width + vector] = value
        return lambda row: transform(
            kernel, self.m, [halfway[(row * side + k) * width + vector] for k in range(side)]
        )

    def _transform_cell(self, cell: Dim, left: Dim, channel: Dim) -> None:
        patch = self.patch

        def read(row: int, column: Dim) -> Vec:
            return patch.memory[patch.offset((row, left + column)) + channel]

        finish_row = self._transform(_transform_inputs, read, lane_count(channel))
        with self.kernel.loop(self.side) as row:
            for column, value in enumerate(finish_row(row)):
                place = row * self.side + column
                self.inputs[cell * self.pitch + place * self.channels + channel] = value

    def _prepare(self) -> None:
        kernel, m, (top, left) = self.kernel, self.m, self.conv.before
        for (image, row), begin, count in row_runs(kernel, self.grid, self.start, self.count):
            self.patch.fill(image, (row * m - top, begin * m - left), (self.side, count * m + 2))
            first = kernel.name(ravel((image, row, begin), self.grid) - self.start)
            with kernel.loop(count) as k:
                for channel in kernel.vectors(self.channels, kernel.lanes(self.x.dtype)):
                    self._transform_cell(first + k, k * m, channel)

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

    def _finish_cell(self, image: Dim, row: Dim, column: Dim, first: Dim, channel: Dim) -> None:
        kernel, m, tile, width = self.kernel, self.m, self.conv.tile, lane_count(channel)
        cell = kernel.name(ravel((image, row, column), self.grid) - self.start)

        def read(i: int, j: Dim) -> Vec:
            return self.sums[(cell * self.places + i * self.side + j) * tile.width + channel]

        finish_row = self._transform(_transform_outputs, read, width)
        results = Memory.on_stack(kernel, m * width, self.x.dtype)
        _, height, length, _ = self.conv.shape
        with kernel.loop(dims.minimum(height - row * m, m)) as i:
            for k, value in enumerate(finish_row(i)):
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
                for image, row, column in rows(kernel, self.grid, self.start, self.count):
                    for channel in kernel.vectors(width, tile.lanes):
                        self._finish_cell(image, row, column, held.first, channel)


def winograd_kernel(elements: Elements, node: Node) -> None:
    _Winograd(elements, node).generate()
