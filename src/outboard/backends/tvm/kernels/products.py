"""Matrix products and dense convolutions, on one register-tiled inner loop.

A task takes a block of rows and some panels of weights. If its rows must be computed, padded or
gathered, it first stages them in scratch memory, where they stay in the second-level cache.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from outboard.backends.tvm.kernels.elements import Elements
from outboard.backends.tvm.kernels.kernel import Kernel
from outboard.backends.tvm.kernels.maps import rows
from outboard.backends.tvm.packed import PackColumns, PackedConv, PackedMatmul, Tile
from outboard.backends.tvm.tir.code import Register
from outboard.backends.tvm.tir.lanes import lanes
from outboard.backends.tvm.tir.memory import Memory
from outboard.backends.tvm.tir.vectors import Vec, multiply_add, number
from outboard.ir import Dim, Node, Shape, Value, dims
from outboard.ir.shapes import ravel, shifted, unravel
from outboard.ir.types import INT64

# The inputs and outputs of one block should fit well inside a 256 KiB second-level cache.
_BLOCK_BYTES = 128 * 1024
# Fewer row tiles than this do not pay for bringing a panel of weights into the cache.
_FEWEST_TILES, _MOST_TILES = 8, 32
_WIDEST_PATCH = 32

# Given a row and then a place in the window, the function that reads that row's k-th input there.
RowReader = Callable[[Dim], Callable[[Shape, Dim], Vec]]


def _sum_tile(
    kernel: Kernel,
    tile: Tile,
    readers: Sequence[Callable[[Shape, Dim], Vec]],
    weights: Memory,
    panel: Dim,
    window: Shape,
    run: Dim,
) -> Memory:
    """Multiply some rows by one panel, over each place in `window` and `run` inputs at each."""
    zero = number(0, weights.dtype).widened(tile.lanes)
    sums = [[Register(kernel, zero) for _ in range(tile.vectors)] for _ in readers]
    first = kernel.name(panel * dims.product(window) * run * tile.width)
    unroll = next(k for k in (4, 3, 2, 1) if run % k == 0)
    with kernel.loops(window) as tap, kernel.loop(run // unroll) as step:
        for k in (step * unroll + offset for offset in range(unroll)):
            start = first + (ravel(tap, window) * run + k) * tile.width + lanes(tile.lanes)
            vectors = [weights[start + v * tile.lanes] for v in range(tile.vectors)]
            for read, row in zip(readers, sums, strict=True):
                repeated = kernel.let(read(tap, k).widened(tile.lanes))
                for vector, total in zip(vectors, row, strict=True):
                    total.set(multiply_add(repeated, vector, total.live))
    # The epilogue is a loop over memory: short code, with every register free for its use.
    spilled = Memory.on_stack(kernel, tile.rows * tile.width, weights.dtype)
    for place, total in enumerate(total for row in sums for total in row):
        spilled[place * tile.lanes + lanes(tile.lanes)] = total.live
    return spilled


def _tiles(kernel: Kernel, tile: Tile, count: Dim) -> Iterator[tuple[Dim, list[Dim], Dim]]:
    """Cover `count` rows. Past the end a tile repeats the last row, so it needs no second body."""
    with kernel.loop(dims.ceildiv(count, tile.rows)) as step:
        first = step * tile.rows
        real = kernel.name(dims.minimum(count - first, tile.rows), (1, tile.rows))
        yield first, [first + dims.minimum(r, real - 1) for r in range(tile.rows)], real


def _columns(kernel: Kernel, tile: Tile, panel: Dim, columns: Dim) -> Iterator[Dim]:
    """The vectors of a panel that hold real columns."""
    count: Dim = tile.width
    if columns % tile.width != 0:
        count = kernel.name(dims.minimum(columns - panel * tile.width, count), (1, tile.width))
    return kernel.vectors(count, tile.lanes, remainder=columns % tile.lanes)


def _block_rows(tile: Tile, row_bytes: Dim, all_rows: Dim, tasks: Dim) -> Dim:
    """As many rows as fit the cache, but few enough to give every thread several blocks."""
    fitting = _BLOCK_BYTES // dims.maximum(row_bytes * tile.rows, 1)
    shared = dims.ceildiv(all_rows, tasks * tile.rows)
    return dims.clamp(dims.minimum(fitting, shared), _FEWEST_TILES, _MOST_TILES) * tile.rows


def _panel_parts(tasks: Dim, blocks: Dim, panels: Dim) -> Dim:
    """With too few blocks to go round, the panels are shared out too."""
    return dims.clamp(tasks // dims.maximum(blocks, 1), 1, dims.maximum(panels, 1))


def _stage(elements: Elements, x: Value, index: Shape, staged: Memory, offset: Dim) -> None:
    """Copy all of the last axis of `x` at `index`."""
    for origin, piece in elements.pieces(x):
        for position in elements.kernel.vectors(piece.shape[-1], elements.kernel.lanes(x.dtype)):
            staged[offset + origin[-1] + position] = elements.read(piece, (*index, position))


def matmul_kernel(elements: Elements, node: Node) -> None:
    kernel, (x, weights), primitive = elements.kernel, node.operands, node.primitive
    assert isinstance(primitive, PackedMatmul)
    tile, depth, columns, panels = (
        primitive.tile,
        x.shape[-1],
        primitive.shape[-1],
        weights.shape[-3],
    )
    batch, row_shape = x.shape[: weights.rank - 3], x.shape[weights.rank - 3 : -1]
    matrices, height = dims.product(batch), dims.product(row_shape)

    tasks = kernel.wanted_tasks(node.result.size * (depth + 8) // tile.lanes)
    row_bytes = (depth + dims.minimum(columns, 4 * tile.width)) * x.dtype.itemsize
    limit = _block_rows(tile, row_bytes, matrices * height, tasks)
    blocks = dims.ceildiv(height, limit)
    parts = _panel_parts(tasks, matrices * blocks, panels)
    matrix, block, part = kernel.task_index((matrices, blocks, parts))
    first_tile, tile_count = kernel.share(dims.ceildiv(height, tile.rows), blocks, block)
    start = first_tile * tile.rows
    count = kernel.name(dims.minimum(tile_count * tile.rows, height - start))
    leading = tuple(map(kernel.name, unravel(matrix, batch)))

    def index_of(row: Dim) -> Shape:
        return (*leading, *unravel(kernel.name(start + row), row_shape))

    def read_in_place(row: Dim) -> Callable[[Shape, Dim], Vec]:
        index = index_of(row)
        return lambda _, k: elements.read(x, (*index, k))

    def read_staged(row: Dim) -> Callable[[Shape, Dim], Vec]:
        offset = kernel.name(row * depth)
        return lambda _, k: staged[offset + k]

    reader: RowReader = read_in_place
    if not elements.is_view(x):
        staged, reader = kernel.scratch(limit * depth, x.dtype), read_staged
        for index in rows(kernel, row_shape, start, count):
            _stage(elements, x, leading + index, staged, (ravel(index, row_shape) - start) * depth)
    first_panel, panel_count = kernel.share(panels, parts, part)
    with kernel.loop(panel_count, first_panel) as panel:
        for first, tile_rows, real in _tiles(kernel, tile, count):
            readers, memory = list(map(reader, tile_rows)), kernel.memory(weights)
            sums = _sum_tile(kernel, tile, readers, memory, matrix * panels + panel, (), depth)
            with kernel.loop(real) as r:
                index = index_of(first + r)
                for column in _columns(kernel, tile, panel, columns):
                    place = (*index, panel * tile.width + column)
                    elements.finish(place, sums[r * tile.width + column])


class _Convolution:
    """A task stages the padded patch of input under its block of positions."""

    def __init__(self, elements: Elements, node: Node) -> None:
        assert isinstance(node.primitive, PackedConv)
        self.elements, self.kernel, self.conv = elements, elements.kernel, node.primitive
        self.x, self.weights = node.operands
        self.channels = self.x.shape[-1] // self.conv.groups
        self.columns = self.conv.shape[-1] // self.conv.groups
        self._choose_block()
        axes = zip(
            self.block, self.conv.strides, self.conv.window, self.conv.dilations, strict=True
        )
        self.patch_shape = tuple((n - 1) * s + (k - 1) * d + 1 for n, s, k, d in axes)
        self.patch = self.kernel.scratch(
            dims.product(self.patch_shape) * self.channels, self.x.dtype
        )

    def _choose_block(self) -> None:
        kernel, conv, tile = self.kernel, self.conv, self.conv.tile
        axes = zip(conv.shape[1:-1], conv.skipped, conv.phases, strict=True)
        positions = tuple(dims.ceildiv(n + skipped, phases) for n, skipped, phases in axes)
        images, depth = conv.shape[0] * conv.groups, self.weights.shape[-2]
        tasks = kernel.wanted_tasks(dims.product(conv.shape) * (depth + 8) // tile.lanes)
        row_bytes = self.channels * dims.product(conv.strides) * self.x.dtype.itemsize
        budget = _block_rows(tile, row_bytes, images * dims.product(positions), tasks)
        block: list[Dim] = []
        for size in reversed(positions):
            # A squarer patch has less border to copy twice.
            limit = budget if block or len(positions) == 1 else dims.minimum(budget, _WIDEST_PATCH)
            block.insert(0, dims.maximum(dims.ceildiv(size, dims.ceildiv(size, limit)), 1))
            budget = dims.maximum(budget // block[0], 1)
        self.block = tuple(block)
        grid = tuple(map(dims.ceildiv, positions, block))
        self.panels = dims.product(self.weights.shape[1:3])
        parts = _panel_parts(tasks, images * dims.product(grid), self.panels)
        self.image, self.group, *cell, part = kernel.task_index(
            (conv.shape[0], conv.groups, *grid, parts)
        )
        self.origin = tuple(kernel.name(at * n) for at, n in zip(cell, block, strict=True))
        left = (size - at for size, at in zip(positions, self.origin, strict=True))
        self.extent = tuple(map(kernel.name, map(dims.minimum, block, left)))
        self.own_panels = kernel.share(self.panels, parts, part)

    def _stage_patch(self) -> None:
        kernel, conv, x = self.kernel, self.conv, self.x
        axes = zip(self.patch_shape, self.block, self.extent, conv.strides, strict=True)
        needed = tuple(size - (whole - real) * stride for size, whole, real, stride in axes)
        with kernel.loops(needed) as place:
            corner = zip(self.origin, conv.strides, conv.before, strict=True)
            source = shifted(place, tuple(at * stride - before for at, stride, before in corner))
            limits = (size - 1 - at for at, size in zip(source, x.shape[1:-1], strict=True))
            offset = kernel.name(ravel(place, self.patch_shape) * self.channels)
            for inside in kernel.either(dims.all_of(*source, *limits)):
                index = (self.image, *map(kernel.name, source))
                if inside and conv.groups == 1:
                    _stage(self.elements, x, index, self.patch, offset)
                    continue
                for channel in kernel.vectors(self.channels, kernel.lanes(x.dtype)):
                    own = (*index, self.group * self.channels + channel)
                    self.patch[offset + channel] = self.elements.read(x, own) if inside else 0

    def _list_positions(self) -> tuple[Memory, int]:
        """For each position of the block: its offset in the patch, then its coordinates."""
        kernel, fields = self.kernel, len(self.block) + 1
        table = kernel.scratch(dims.product(self.block) * fields, INT64)
        with kernel.loops(self.extent) as place:
            corner = tuple(at * s for at, s in zip(place, self.conv.strides, strict=True))
            entry = ravel(corner, self.patch_shape) * self.channels, *shifted(place, self.origin)
            for field, value in enumerate(entry):
                table[ravel(place, self.extent) * fields + field] = value
        return table, fields

    def generate(self) -> None:
        kernel, conv, tile = self.kernel, self.conv, self.conv.tile
        self._stage_patch()
        table, fields = self._list_positions()
        # Without dilation, the last axis of the window is one run in memory.
        joined = conv.dilations[-1] == 1
        window = (*conv.window[:-1], 1 if joined else conv.window[-1])
        run = self.channels * (conv.window[-1] if joined else 1)

        def reader(row: Dim) -> Callable[[Shape, Dim], Vec]:
            offset = kernel.name(table[row * fields])

            def read(tap: Shape, k: Dim) -> Vec:
                place = tuple(at * d for at, d in zip(tap, conv.dilations, strict=True))
                return self.patch[offset + ravel(place, self.patch_shape) * self.channels + k]

            return read

        with kernel.loop(self.own_panels[1], self.own_panels[0]) as unit:
            *phase, panel = map(kernel.name, unravel(unit, (*conv.phases, self.weights.shape[2])))
            for first, tile_rows, real in _tiles(kernel, tile, dims.product(self.extent)):
                readers, memory = list(map(reader, tile_rows)), kernel.memory(self.weights)
                own = self.group * self.panels + unit
                sums = _sum_tile(kernel, tile, readers, memory, own, window, run)
                with kernel.loop(real) as r:
                    entry = (first + r) * fields
                    position = [kernel.name(table[entry + k]) for k in range(1, fields)]
                    self._finish_row(position, phase, panel, sums, r * tile.width)

    def _finish_row(
        self, position: list[Dim], phase: list[Dim], panel: Dim, sums: Memory, offset: Dim
    ) -> None:
        conv, limits, place = self.conv, list[Dim](), list[Dim]()
        for axis, (phases, skipped) in enumerate(zip(conv.phases, conv.skipped, strict=True)):
            place.append(position[axis] * phases + phase[axis] - skipped)
            size = conv.shape[axis + 1]
            if skipped != 0 or size % phases != 0:
                limits += [place[-1], size - 1 - place[-1]]
        with self.kernel.when(dims.all_of(*limits)):
            first = self.group * self.columns + panel * conv.tile.width
            for column in _columns(self.kernel, conv.tile, panel, self.columns):
                self.elements.finish((self.image, *place, first + column), sums[offset + column])


def conv_kernel(elements: Elements, node: Node) -> None:
    _Convolution(elements, node).generate()


def pack_kernel(elements: Elements, node: Node) -> None:
    kernel, (x,), primitive = elements.kernel, node.operands, node.primitive
    assert isinstance(primitive, PackColumns)
    width, (depth, columns) = primitive.width, x.shape[-2:]
    vector = min(width, kernel.lanes(x.dtype))
    tile = Tile(1, width // vector, vector)
    outer = node.result.shape[:-2]
    for *leading, panel in rows(kernel, outer, *kernel.divide(dims.product(outer), depth * width)):
        with kernel.loop(depth) as k:
            if columns % width != 0:
                for column in kernel.vectors(width, vector):
                    elements.store((*leading, panel, k, column), number(0, x.dtype))
            for column in _columns(kernel, tile, panel, columns):
                value = elements.read(x, (*leading, k, panel * width + column))
                elements.store((*leading, panel, k, column), value)
