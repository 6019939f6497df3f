"""Matrix products, which pointwise convolutions are too, and the packing of their weights."""

from __future__ import annotations

from dataclasses import replace

from outboard import prims
from outboard.backends.tvm.fusion import immediate
from outboard.backends.tvm.kernels import tiles
from outboard.backends.tvm.kernels.elements import Elements
from outboard.backends.tvm.kernels.kernel import THREADS
from outboard.backends.tvm.kernels.maps import rows
from outboard.backends.tvm.kernels.staging import stage_row
from outboard.backends.tvm.kernels.windows import window_positions
from outboard.backends.tvm.packed import DepthwiseConv, PackColumns, PackedMatmul
from outboard.backends.tvm.tir.vectors import number
from outboard.ir import Dim, Node, Shape, Value, dims
from outboard.ir.dims import UNBOUNDED
from outboard.ir.shapes import ravel, unravel
from outboard.passes.patterns import repeats


def _source(elements: Elements, x: Value) -> tuple[Value, Dim] | None:
    """The tensor whose rows become those of `x` in order, and how many rows ahead it is read."""
    if (producer := elements.group.producer) and producer.anchor:
        (source, taps), conv = producer.anchor.operands, producer.anchor.primitive
        assert isinstance(conv, DepthwiseConv)
        if source.shape != x.shape:
            return None
        axes = zip(taps.shape, conv.dilations, conv.before, strict=False)
        return source, ravel(tuple((k - 1) * d - before for k, d, before in axes), x.shape[1:-1])
    while elements.is_inlined(x):
        whole = [operand for operand in x.operands if not repeats(operand)]
        if not whole or not isinstance(x.primitive, prims.Elementwise | prims.Reshape):
            return None
        x = whole[0]
    return None if immediate(x) is not None else (x, 0)


def matmul_kernel(elements: Elements, node: Node) -> None:
    kernel, (x, weights), primitive = elements.kernel, node.operands, node.primitive
    assert isinstance(primitive, PackedMatmul)
    tile, depth, columns = primitive.tile, x.shape[-1], primitive.shape[-1]
    batch, row_shape = x.shape[: weights.rank - 3], x.shape[weights.rank - 3 : -1]
    matrices, height, panels = dims.product(batch), dims.product(row_shape), weights.shape[-3]

    producer = elements.group.producer
    stages = producer is not None or not elements.is_view(x)
    tasks = kernel.wanted_tasks(node.result.size * (depth + 8) // tile.lanes)
    row_bytes = depth * x.dtype.itemsize
    limit = tiles.block_rows(tile, row_bytes, matrices * height, depth, columns, tasks)
    blocks = dims.ceildiv(height, limit)
    if producer:  # Its panels are not shared out, so each thread needs as many blocks.
        even = dims.minimum(THREADS.dim, tasks)
        blocks = dims.minimum(dims.ceildiv(blocks, even) * even, dims.ceildiv(height, tile.rows))
    parts = tiles.panel_parts(tasks, matrices * blocks, panels, stages=stages)
    parts = 1 if producer else parts
    matrix, block, part = kernel.task_index((matrices, blocks, parts))
    start, count = tiles.block_of_tiles(kernel, tile, height, blocks, block)
    leading = tuple(map(kernel.name, unravel(matrix, batch)))

    def index_of(row: Dim) -> Shape:
        return (*leading, *unravel(kernel.name(start + row), row_shape))

    staged = kernel.scratch(limit * depth, x.dtype) if stages else None
    if staged and producer and producer.anchor:
        window_positions(
            Elements(kernel, producer, (staged, start * depth)), producer.anchor, start, count
        )
    elif staged:
        for index in rows(kernel, row_shape, start, count):
            offset = (ravel(index, row_shape) - start) * depth
            stage_row(elements, x, leading + index, staged, offset)

    def reader(row: Dim) -> tiles.Reader:
        if staged:
            return lambda _, k: staged[row * depth + k]
        index = index_of(row)
        return lambda _, k: elements.read(x, (*index, k))

    source = _source(elements, x)

    def coming(panel: Dim, at: tiles.RowTile) -> tiles.Span | None:
        """This tile's share of the next block's inputs."""
        if source is None or not dims.is_static((depth, panels)):
            return None
        share = dims.static(dims.ceildiv(tile.rows * depth, panels))
        first = (matrix * height + start + count + source[1]) * depth
        own = first + (panel * at.tile_count + at.number) * share
        return tiles.Span(kernel.memory(source[0]), kernel.name(own, UNBOUNDED), share)

    packed = tiles.Panels(kernel, weights, (), depth)
    first_panel, panel_count = kernel.share(panels, parts, part)
    with kernel.loop(panel_count, first_panel) as panel:
        for at in tiles.row_tiles(kernel, tile, count):
            top = kernel.name(start + at.first)
            for row in range(tile.rows):
                index = (*leading, *unravel(top + row, row_shape))
                elements.prefetch_result((*index, panel * tile.width), tile.width)
            whole = replace(at, may_overrun=stages)  # Scratch memory holds whole tiles.
            sums = packed.multiply_to_stack(
                matrix * panels + panel, whole, reader, coming(panel, at)
            )
            for width in tiles.panel_widths(kernel, tile.width, panel, columns):
                with kernel.loop(at.real_rows) as r:
                    index = index_of(at.first + r)
                    for column in kernel.vectors(width, tile.lanes):
                        place = (*index, panel * tile.width + column)
                        elements.finish(place, sums[r * tile.width + column])


def pack_kernel(elements: Elements, node: Node) -> None:
    kernel, (x,), primitive = elements.kernel, node.operands, node.primitive
    assert isinstance(primitive, PackColumns)
    width, (depth, columns), outer = primitive.width, x.shape[-2:], node.result.shape[:-2]
    vector = min(width, kernel.lanes(x.dtype))
    for *leading, panel in rows(kernel, outer, *kernel.divide(dims.product(outer), depth * width)):
        for real in tiles.panel_widths(kernel, width, panel, columns):
            with kernel.loop(depth) as k:
                for column in kernel.vectors(width, vector) if real != width else ():
                    elements.store((*leading, panel, k, column), number(0, x.dtype))
                for column in kernel.vectors(real, vector):
                    value = elements.read(x, (*leading, k, panel * width + column))
                    elements.store((*leading, panel, k, column), value)
