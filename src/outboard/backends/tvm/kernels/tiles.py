"""The register-tiled inner loop that matrix products and dense convolutions share.

A task takes a block of rows and some panels of weights. If its rows must be computed, padded or
gathered, it first stages them in scratch memory, where they stay in the second-level cache.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from outboard.backends.tvm.kernels.kernel import THREADS, Kernel
from outboard.backends.tvm.packed import Tile
from outboard.backends.tvm.tir.code import Register
from outboard.backends.tvm.tir.lanes import lanes
from outboard.backends.tvm.tir.memory import Memory
from outboard.backends.tvm.tir.vectors import Vec, multiply_add, number
from outboard.ir import Dim, Shape, Value, dims
from outboard.ir.shapes import ravel

# The inputs of one block should fit well inside the second-level cache.
BLOCK_BYTES = 192 * 1024
# Fewer row tiles than this do not pay for bringing a panel of weights into the cache.
_FEWEST_TILES, _MOST_TILES = 8, 32
# Weights count as heavy when they are this many times the size of the inputs and outputs.
_HEAVY_WEIGHTS = 4

# Reads a row's k-th input at a place in the window.
Reader = Callable[[Shape, Dim], Vec]


@dataclass(frozen=True)
class Span:
    """Elements that will be read soon. A tile's sums leave memory idle, so it fetches them."""

    memory: Memory
    start: Dim
    count: int


@dataclass(frozen=True)
class RowTile:
    """Some rows of a block. Past the end it repeats the last, so it needs no second body."""

    tile: Tile
    number: Dim
    tile_count: Dim
    real_rows: Dim
    # Whether rows past the end can be read, and so need not be replaced.
    may_overrun: bool = False

    @property
    def first(self) -> Dim:
        return self.number * self.tile.rows

    @property
    def rows(self) -> list[Dim]:
        last = self.tile.rows if self.may_overrun else self.real_rows - 1
        return [self.first + dims.minimum(r, last) for r in range(self.tile.rows)]


def row_tiles(kernel: Kernel, tile: Tile, rows: Dim) -> Iterator[RowTile]:
    count = dims.ceildiv(rows, tile.rows)
    with kernel.loop(count) as number:
        real = kernel.name(dims.minimum(rows - number * tile.rows, tile.rows), (1, tile.rows))
        yield RowTile(tile, number, count, real)


@dataclass(frozen=True)
class Panels:
    """Packed weights. A panel holds `run` rows for each place in `window`."""

    kernel: Kernel
    weights: Value
    window: Shape
    run: Dim
    # How many row tiles are likely to share a panel.
    usual_tiles: int = _FEWEST_TILES // 2

    def multiply(
        self, panel: Dim, at: RowTile, reader: Callable[[Dim], Reader], coming: Span | None = None
    ) -> list[tuple[int, Dim, Vec]]:
        """The products of a tile and a panel: the row, the columns and the vector of each."""
        kernel, tile, weights = self.kernel, at.tile, self.kernel.memory(self.weights)
        readers, zero = list(map(reader, at.rows)), number(0, weights.dtype).widened(tile.lanes)
        sums = [[Register(kernel, zero) for _ in range(tile.vectors)] for _ in readers]
        unroll = next(k for k in (4, 9, 3, 2, 1) if self.run % k == 0)
        steps, stride = (*self.window, self.run // unroll), unroll * tile.width
        first = kernel.name(panel * dims.product(steps) * stride)
        # The tiles share the fetching of the next panel, so that memory is never idle or awaited.
        reach = -(-stride // self.usual_tiles)
        share = kernel.name(dims.minimum(dims.ceildiv(stride, at.tile_count), reach))
        ahead = kernel.name(first + dims.product(steps) * (stride + at.number * share))
        with kernel.loops(steps) as step:
            weights.prefetch(ahead + ravel(step, steps) * share, reach)
            if coming:
                each = dims.static(dims.ceildiv(coming.count, dims.product(steps)))
                coming.memory.prefetch(coming.start + ravel(step, steps) * each, each)
            for k in range(unroll):
                columns = first + ravel(step, steps) * stride + k * tile.width + lanes(tile.lanes)
                vectors = [weights[columns + v * tile.lanes] for v in range(tile.vectors)]
                for read, row in zip(readers, sums, strict=True):
                    value = read(step[:-1], step[-1] * unroll + k)
                    repeated = kernel.let(value.widened(tile.lanes))
                    for vector, total in zip(vectors, row, strict=True):
                        total.set(multiply_add(repeated, vector, total.live))
        return [
            (r, v * tile.lanes + lanes(tile.lanes), total.live)
            for r, row in enumerate(sums)
            for v, total in enumerate(row)
        ]

    def multiply_to_stack(
        self, panel: Dim, at: RowTile, reader: Callable[[Dim], Reader], coming: Span | None = None
    ) -> Memory:
        """The epilogue is a loop over memory: short code, with every register free for its use."""
        spilled = Memory.on_stack(self.kernel, at.tile.rows * at.tile.width, self.weights.dtype)
        for row, columns, vector in self.multiply(panel, at, reader, coming):
            spilled[row * at.tile.width + columns] = vector
        return spilled


def panel_widths(kernel: Kernel, width: int, panel: Dim, columns: Dim) -> Iterator[Dim]:
    """Branches on how many of a panel's columns are real, so that each branch has fixed loops."""
    for is_whole in kernel.either(0 if columns % width == 0 else columns - (panel + 1) * width):
        yield width if is_whole else columns % width


def block_rows(tile: Tile, row_bytes: Dim, rows: Dim, depth: Dim, columns: Dim, tasks: Dim) -> Dim:
    """As many rows as fit the cache, but few enough to give every thread its own.

    A thread that keeps its rows from layer to layer finds them in its own cache. Only where the
    weights far outweigh the rows is it better to share those out instead.
    """
    tile_count = dims.maximum(dims.ceildiv(rows, tile.rows), 1)
    fitting = BLOCK_BYTES // dims.maximum(row_bytes * tile.rows, 1)
    limit = dims.clamp(fitting, _FEWEST_TILES, _MOST_TILES)
    # One block a little too large is better than a second pass over the weights.
    by_columns = dims.choose(3 * limit - 2 * tile_count, tile_count, limit)
    several = dims.maximum(dims.ceildiv(tile_count, tasks), _FEWEST_TILES)
    own = dims.ceildiv(tile_count, dims.minimum(THREADS.dim, tasks))
    by_rows = dims.minimum(dims.minimum(limit, several), own)
    is_heavy = depth * columns - _HEAVY_WEIGHTS * rows * (depth + columns)
    return dims.choose(is_heavy, by_columns, by_rows) * tile.rows


def block_of_tiles(
    kernel: Kernel, tile: Tile, rows: Dim, blocks: Dim, block: Dim
) -> tuple[Dim, Dim]:
    """The first row and the row count of one of `blocks` nearly equal runs of whole tiles."""
    first, count = kernel.share(dims.ceildiv(rows, tile.rows), blocks, block)
    return first * tile.rows, kernel.name(dims.minimum(count * tile.rows, rows - first * tile.rows))


def panel_parts(tasks: Dim, blocks: Dim, panels: Dim, *, stages: bool) -> Dim:
    """With too few blocks to go round, the panels are shared out too."""
    if stages:  # Each part stages its block again, so there are no more than keep threads busy.
        tasks = dims.minimum(tasks, 2 * THREADS.dim)
    return dims.clamp(tasks // dims.maximum(blocks, 1), 1, dims.maximum(panels, 1))
