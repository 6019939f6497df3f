"""The register-tiled inner loop that matrix products and dense convolutions share.

A task takes a block of rows and some panels of weights. If its rows must be computed, padded or
gathered, it first stages them in scratch memory, where they stay in the second-level cache.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from outboard.backends.tvm.kernels.kernel import Kernel
from outboard.backends.tvm.packed import Tile
from outboard.backends.tvm.tir.code import Register
from outboard.backends.tvm.tir.lanes import lanes
from outboard.backends.tvm.tir.memory import Memory
from outboard.backends.tvm.tir.vectors import Vec, multiply_add, number
from outboard.ir import Dim, Shape, dims
from outboard.ir.shapes import ravel

# The inputs and outputs of one block should fit well inside a 256 KiB second-level cache.
BLOCK_BYTES = 128 * 1024
# Fewer row tiles than this do not pay for bringing a panel of weights into the cache.
_FEWEST_TILES, _MOST_TILES = 8, 32
# Weights are fetched this many bytes before they are needed.
_WEIGHTS_AHEAD = 2048

# Reads a row's k-th input at a place in the window.
Reader = Callable[[Shape, Dim], Vec]


def sum_tile(
    kernel: Kernel,
    tile: Tile,
    readers: Sequence[Reader],
    weights: Memory,
    panel: Dim,
    window: Shape,
    run: Dim,
) -> Iterator[tuple[int, Dim, Vec]]:
    """Multiply some rows by one panel, over each place in `window` and `run` inputs at each.

    Yields the row, the columns and the vector of each sum.
    """
    zero = number(0, weights.dtype).widened(tile.lanes)
    sums = [[Register(kernel, zero) for _ in range(tile.vectors)] for _ in readers]
    first = kernel.name(panel * dims.product(window) * run * tile.width)
    unroll = next(k for k in (4, 3, 2, 1) if run % k == 0)
    with kernel.loops(window) as tap, kernel.loop(run // unroll) as step:
        start = first + (ravel(tap, window) * run + step * unroll) * tile.width
        weights.prefetch(start + _WEIGHTS_AHEAD // weights.dtype.itemsize, unroll * tile.width)
        for k in range(unroll):
            columns = start + k * tile.width + lanes(tile.lanes)
            vectors = [weights[columns + v * tile.lanes] for v in range(tile.vectors)]
            for read, row in zip(readers, sums, strict=True):
                repeated = kernel.let(read(tap, step * unroll + k).widened(tile.lanes))
                for vector, total in zip(vectors, row, strict=True):
                    total.set(multiply_add(repeated, vector, total.live))
    for r, row in enumerate(sums):
        for v, total in enumerate(row):
            yield r, v * tile.lanes + lanes(tile.lanes), total.live


def spill(kernel: Kernel, tile: Tile, sums: Iterator[tuple[int, Dim, Vec]]) -> Memory:
    """The epilogue is a loop over memory: short code, with every register free for its use."""
    listed = list(sums)
    spilled = Memory.on_stack(kernel, tile.rows * tile.width, listed[0][2].dtype)
    for row, columns, vector in listed:
        spilled[row * tile.width + columns] = vector
    return spilled


def row_tiles(kernel: Kernel, tile: Tile, count: Dim) -> Iterator[tuple[Dim, list[Dim], Dim]]:
    """Cover `count` rows; yields a tile's first row, all its rows, and how many are real.

    Past the end a tile repeats the last row, so it needs no second body.
    """
    with kernel.loop(dims.ceildiv(count, tile.rows)) as step:
        first = step * tile.rows
        real = kernel.name(dims.minimum(count - first, tile.rows), (1, tile.rows))
        yield first, [first + dims.minimum(r, real - 1) for r in range(tile.rows)], real


def panel_widths(kernel: Kernel, width: int, panel: Dim, columns: Dim) -> Iterator[Dim]:
    """Branches on how many of a panel's columns are real, so that each branch has fixed loops."""
    for is_whole in kernel.either(0 if columns % width == 0 else columns - (panel + 1) * width):
        yield width if is_whole else columns % width


def block_rows(tile: Tile, row_bytes: Dim, all_rows: Dim, tasks: Dim) -> Dim:
    """As many rows as fit the cache, but few enough to give every thread several blocks."""
    fitting = BLOCK_BYTES // dims.maximum(row_bytes * tile.rows, 1)
    shared = dims.ceildiv(all_rows, tasks * tile.rows)
    return dims.clamp(dims.minimum(fitting, shared), _FEWEST_TILES, _MOST_TILES) * tile.rows


def block_of_tiles(
    kernel: Kernel, tile: Tile, rows: Dim, blocks: Dim, block: Dim
) -> tuple[Dim, Dim]:
    """The first row and the row count of one of `blocks` nearly equal runs of whole tiles."""
    first, count = kernel.share(dims.ceildiv(rows, tile.rows), blocks, block)
    return first * tile.rows, kernel.name(dims.minimum(count * tile.rows, rows - first * tile.rows))


def panel_parts(tasks: Dim, blocks: Dim, panels: Dim) -> Dim:
    """With too few blocks to go round, the panels are shared out too."""
    return dims.clamp(tasks // dims.maximum(blocks, 1), 1, dims.maximum(panels, 1))
