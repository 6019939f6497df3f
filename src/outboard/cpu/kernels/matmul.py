"""Matrix products, which pointwise convolutions are too, and the packing of their weights."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator

from outboard.cpu.emit.memory import Memory
from outboard.cpu.emit.vectors import number
from outboard.cpu.kernels import tiles
from outboard.cpu.kernels.elements import Elements
from outboard.cpu.kernels.kernel import THREADS
from outboard.cpu.kernels.maps import rows
from outboard.cpu.kernels.staging import stage_row
from outboard.cpu.kernels.stencil import window_positions
from outboard.cpu.packed import DepthwiseConv, PackColumns, PackedMatmul
from outboard.ir import Dim, Node, Shape, Value, dims
from outboard.ir.dims import UNBOUNDED
from outboard.ir.shapes import ravel, unravel

# Weights of this size stay in the first-level cache.
_LIGHT_BYTES = 32 * 1024
_USUAL_KEYS = 128
# With more input rows than this to each of its own, a block's would crowd the cache.
_MOST_INPUTS_FETCHED = 4


def _source(elements: Elements, x: Value) -> tuple[Value, int, Dim] | None:
    """The tensor whose rows become those of `x` in order, how many to one, and how many ahead."""
    if not ((producer := elements.group.producer) and producer.anchor):
        return (source, 1, 0) if (source := elements.main_source(x)) else None
    (source, taps), conv = producer.anchor.operands, producer.anchor.primitive
    assert isinstance(conv, DepthwiseConv)
    if (ratio := math.prod(conv.strides)) > _MOST_INPUTS_FETCHED:
        return None
    axes = zip(taps.shape, conv.dilations, conv.before, strict=False)
    return (
        source,
        ratio,
        ravel(tuple((k - 1) * d - before for k, d, before in axes), source.shape[1:-1]),
    )


class _Product:
    def __init__(self, elements: Elements, node: Node) -> None:
        assert isinstance(node.primitive, PackedMatmul)
        self.elements, self.kernel, self.tile = elements, elements.kernel, node.primitive.tile
        self.x, self.weights = x, weights = node.operands
        self.depth, self.columns, self.panels = (
            x.shape[-1],
            node.result.shape[-1],
            weights.shape[-3],
        )
        self.batch, self.row_shape = x.shape[: weights.rank - 3], x.shape[weights.rank - 3 : -1]
        self.height = dims.product(self.row_shape)
        self.producer = elements.group.producer
        self.stages = self.producer is not None or not elements.is_view(x)
        # Unknown columns are mostly attention's keys, of which there are rarely many more.
        usual = self.columns if isinstance(self.columns, int) else _USUAL_KEYS
        self.is_light = dims.proven(_LIGHT_BYTES - self.depth * usual * x.dtype.itemsize)
        self._choose_block()
        self.staged = self._stage() if self.stages else None

    def _choose_block(self) -> None:
        kernel, tile, depth, height = self.kernel, self.tile, self.depth, self.height
        matrices, row_bytes = dims.product(self.batch), depth * self.x.dtype.itemsize
        tasks = kernel.wanted_tasks(matrices * height * self.columns * (depth + 8) // tile.lanes)
        self.limit = tiles.block_rows(
            tile, row_bytes, matrices * height, depth, self.columns, tasks
        )
        blocks = dims.ceildiv(height, self.limit)
        parts = tiles.panel_parts(tasks, matrices * blocks, self.panels, stages=self.stages)
        if self.producer:  # Its panels are not shared out, so each thread needs as many blocks.
            even, parts = dims.minimum(THREADS.dim, tasks), 1
            blocks = dims.minimum(
                dims.ceildiv(blocks, even) * even, dims.ceildiv(height, tile.rows)
            )
        self.matrix, block, part = kernel.task_index((matrices, blocks, parts))
        self.start, self.count = tiles.block_of_tiles(kernel, tile, height, blocks, block)
        self.first_panel, self.panel_count = kernel.share(self.panels, parts, part)
        self.leading = tuple(map(kernel.name, unravel(self.matrix, self.batch)))

    def _stage(self) -> Memory:
        kernel, start, depth = self.kernel, self.start, self.depth
        staged = kernel.scratch(self.limit * depth, self.x.dtype)
        if self.producer and self.producer.anchor:
            elements = Elements(kernel, self.producer, (staged, start * depth))
            window_positions(elements, self.producer.anchor, start, self.count)
            return staged
        for index in rows(kernel, self.row_shape, start, self.count):
            offset = (ravel(index, self.row_shape) - start) * depth
            stage_row(self.elements, self.x, self.leading + index, staged, offset)
        return staged

    def _index(self, row: Dim) -> Shape:
        return (*self.leading, *unravel(self.start + row, self.row_shape))

    def _reader(self, row: Dim) -> tiles.Reader:
        if staged := self.staged:
            return lambda _, k: staged[row * self.depth + k]
        index = self._index(row)
        return lambda _, k: self.elements.read(self.x, (*index, k))

    def _coming(self, panel: Dim, at: tiles.RowTile) -> tiles.Span | None:
        """This tile's share of the next block's inputs."""
        source, depth, panels = _source(self.elements, self.x), self.depth, self.panels
        if source is None or at.tile != self.tile or not dims.is_static((depth, panels)):
            return None
        each, height = dims.static(dims.ceildiv(source[1] * depth, panels)), self.tile.rows
        first = (
            (self.matrix * self.height + self.start + self.count) * source[1] + source[2]
        ) * depth
        turn = (
            at.first * panels + panel * height if self.is_light else panel * self.count + at.first
        )
        own = self.kernel.name(first + turn * each, UNBOUNDED)
        return tiles.Span(self.kernel.memory(source[0]), own, height * each)

    def _fetch_results(self, column: Dim, row: Dim) -> None:
        # A light panel's sums are over too soon, so it fetches for the next tile.
        row += self.tile.rows if self.is_light else 0
        self.elements.prefetch_result((*self._index(row), column), self.tile.width)

    def _pairs(self) -> Iterator[tuple[Dim, tiles.RowTile]]:
        """Light weights stay in the first cache, so each tile can finish its rows in one go."""
        kernel, row_tiles = self.kernel, (self.tile, self.count, self.height)
        if self.is_light:
            for at in tiles.row_tiles(kernel, *row_tiles):
                with kernel.loop(self.panel_count, self.first_panel) as panel:
                    yield panel, at
        else:
            with kernel.loop(self.panel_count, self.first_panel) as panel:
                yield from ((panel, at) for at in tiles.row_tiles(kernel, *row_tiles))

    def generate(self) -> None:
        elements, width = self.elements, self.tile.width
        usual_rows = 0 if self.is_light else tiles.USUAL_TILES * self.tile.rows
        packed = tiles.Panels(self.kernel, self.weights, (), self.depth, usual_rows)
        for panel, at in self._pairs():
            held = tiles.Columns(self.kernel, width, self.columns, panel)
            coming = self._coming(panel, at)
            fetch_row = functools.partial(self._fetch_results, held.first)
            place = self.matrix * self.panels + panel
            sums = packed.multiply(place, at, self._reader, coming, fetch_row)
            for row, vectors in tiles.results(held, at, sums, unrolled=elements.group.ends_briefly):
                for column, vector in vectors:
                    elements.finish((*self._index(row), column), vector)


def matmul_kernel(elements: Elements, node: Node) -> None:
    _Product(elements, node).generate()


def pack_kernel(elements: Elements, node: Node) -> None:
    kernel, (x,), primitive = elements.kernel, node.operands, node.primitive
    assert isinstance(primitive, PackColumns)
    width, (depth, columns), outer = primitive.width, x.shape[-2:], node.result.shape[:-2]
    vector = min(width, kernel.lanes(x.dtype))
    for *leading, panel in rows(kernel, outer, *kernel.divide(dims.product(outer), depth * width)):
        held = tiles.Columns(kernel, width, columns, panel)
        for real in held.widths():
            with kernel.loop(depth) as k:
                for column in kernel.vectors(width, vector) if real != width else ():
                    elements.store((*leading, panel, k, column), number(0, x.dtype))
                for column in kernel.vectors(real, vector):
                    value = elements.read(x, (*leading, k, held.first + column))
                    elements.store((*leading, panel, k, column), value)
