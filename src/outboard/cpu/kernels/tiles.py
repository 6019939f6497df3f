"""The register-tiled inner loop that matrix products and dense convolutions share.

A task takes a block of rows and some panels of weights. If its rows must be computed, padded or
gathered, it first stages them in scratch memory, where they stay in the second-level cache.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import reduce
from itertools import chain
from operator import add

from outboard.cpu.emit.code import Register
from outboard.cpu.emit.memory import Memory
from outboard.cpu.emit.vectors import Vec, multiply_add, number, select
from outboard.cpu.kernels.kernel import THREADS, Kernel
from outboard.cpu.lanes import lanes
from outboard.cpu.packed import Tile, is_deep, overlaps
from outboard.ir import Dim, Shape, Value, dims
from outboard.ir.shapes import ravel
from outboard.ir.types import FLOAT64

# The inputs of one block should fit well inside the second-level cache.
BLOCK_BYTES = 192 * 1024
# Fewer row tiles than this do not pay for bringing a panel of weights into the cache.
_FEWEST_TILES, _MOST_TILES = 8, 32
USUAL_TILES = _FEWEST_TILES // 2
# Weights count as heavy when they are this many times the size of the inputs and outputs.
_HEAVY_WEIGHTS = 4
_LOW_ROWS, _MOST_LOW_TILES = 2, 2
# A stream of weights is fetched this many bytes before it is read.
_STREAM_LEAD = 2048
# A deep product's sums move from registers to float64 totals after this many steps.
_SLICE_STEPS = 256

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
    """Some rows of a block."""

    tile: Tile
    first: Dim
    block_rows: Dim
    # How far the last real row is from the first. A row past it repeats it.
    reach: Dim

    def row(self, place: Dim) -> Dim:
        return self.first + dims.minimum(place, self.reach)

    @property
    def rows(self) -> list[Dim]:
        return list(map(self.row, range(self.tile.rows)))

    def rows_for_step(self, kernel: Kernel, step: Dim, steps: Dim) -> Iterator[Dim]:
        """Deals the rows out to the first steps of a loop."""
        height = self.tile.rows
        each = -(-height // max(steps, 1)) if isinstance(steps, int) else 1
        with kernel.when(height - 1 - step * each):
            for k in range(each):
                is_inside = height % each == 0 and self.reach == height - 1
                yield self.first + step * each + k if is_inside else self.row(step * each + k)


def row_tiles(kernel: Kernel, tile: Tile, rows: Dim, total: Dim | None = None) -> Iterator[RowTile]:
    """Whole tiles, then low ones for the rows left over. `rows` may be a block of `total`."""
    low = replace(tile, rows=_LOW_ROWS if tile.rows > _LOW_ROWS + 1 else 1)
    total = rows if total is None else total
    # In place of many low tiles, a last whole one starts early and repeats some rows.
    repeated = 0 if total % tile.rows == 0 else max(tile.rows - 1 - _MOST_LOW_TILES * low.rows, 0)
    whole = kernel.name(dims.choose(rows - tile.rows, rows + repeated, 0) // tile.rows)
    rest = kernel.name(dims.ceildiv(dims.maximum(rows - whole * tile.rows, 0), low.rows))
    if total // tile.rows != 0:
        with kernel.loop(whole) as number:
            first = number * tile.rows
            first = kernel.name(dims.minimum(first, rows - tile.rows)) if repeated else first
            yield RowTile(tile, first, rows, tile.rows - 1)
    if total % tile.rows != 0:
        with kernel.loop(rest) as number:
            first = kernel.name(whole * tile.rows + number * low.rows)
            reach = kernel.name(dims.minimum(rows - first, low.rows) - 1, (0, low.rows - 1))
            yield RowTile(low, first, rows, reach)


@contextmanager
def _slices(kernel: Kernel, steps: Shape, sums: list[Register]) -> Iterator[Shape]:
    """Like `kernel.loops`, but the sums restart after each slice, and end as the total of all."""
    *outer, inner = steps
    counts, width = (*outer, dims.ceildiv(inner, _SLICE_STEPS)), sums[0].live.lanes
    spilled, totals = (
        Memory.on_stack(kernel, len(sums) * width, dtype) for dtype in (sums[0].live.dtype, FLOAT64)
    )
    with kernel.loops(counts) as place:
        start = place[-1] * _SLICE_STEPS
        with kernel.loop(dims.minimum(inner - start, _SLICE_STEPS), start) as step:
            yield (*place[:-1], step)
        with kernel.when(dims.product(counts) - 2):
            done = kernel.integer(ravel(place, counts))
            is_last = kernel.let(done.equals(kernel.integer(dims.product(counts) - 1)))
            for k, register in enumerate(sums):
                spilled[k * width + lanes(width)] = register.live
            with kernel.loop(len(sums)) as turn:
                at = turn * width + lanes(width)
                total = kernel.let(select(done > 0, totals[at], 0) + spilled[at].cast(FLOAT64))
                totals[at], spilled[at] = total, select(is_last, total, 0)
            for k, register in enumerate(sums):
                register.set(spilled[k * width + lanes(width)])


@dataclass(frozen=True)
class Panels:
    """Packed weights. A panel holds `run` rows for each place in `window`."""

    kernel: Kernel
    weights: Value
    window: Shape
    run: Dim
    # How many rows are likely to share a panel; none, if the weights stay in the cache.
    usual_rows: int

    def _fetcher(self, first: Dim, at: RowTile, steps: Dim, stride: int) -> Callable[[Dim], None]:
        """The tiles share the fetching of the next panel, so memory is never idle or awaited."""
        kernel, weights = self.kernel, self.kernel.memory(self.weights)
        if not self.usual_rows:
            return lambda _: None
        most = -(-stride // self.usual_rows)
        share = kernel.name(dims.minimum(dims.ceildiv(stride, at.block_rows), most))
        ahead = kernel.name(first + steps * (stride + at.first * share))
        pace, reach = kernel.name(at.tile.rows * share), at.tile.rows * stride // self.usual_rows
        return lambda step: weights.prefetch(ahead + step * pace, max(reach, 1))

    def multiply(
        self,
        panel: Dim,
        at: RowTile,
        reader: Callable[[Dim], Reader],
        coming: Span | None = None,
        fetch_row: Callable[[Dim], None] | None = None,
        has_tap: Callable[[Shape], Dim] | None = None,
    ) -> list[list[Vec]]:
        """The products of a tile and a panel: the vectors of each row.

        `fetch_row` prefetches a row's results. All at once, they would stall the sums.
        """
        kernel, tile, weights = self.kernel, at.tile, self.kernel.memory(self.weights)
        readers, zero = list(map(reader, at.rows)), number(0, weights.dtype).widened(tile.lanes)
        is_dynamic = not isinstance(self.run, int) and not self.window
        unroll = 4 if is_dynamic else next(k for k in (4, 3, 2, 1) if self.run % k == 0)
        turns = min(tile.turns(kernel.target), unroll)
        sums = [
            [[Register(kernel, zero) for _ in range(turns)] for _ in range(tile.vectors)]
            for _ in readers
        ]
        steps, stride = (*self.window, self.run // unroll), unroll * tile.width
        size = dims.product(self.window) * self.run * tile.width
        first = kernel.name(panel * size)
        # A low tile waits for memory, which delivers several streams faster than one.
        in_streams = tile.rows <= _LOW_ROWS and self.usual_rows

        def add_products(tap: Shape, k: Dim, turn: int) -> None:
            start = first + (ravel(tap, self.window) * self.run + k) * tile.width
            if in_streams:
                weights.prefetch(start + _STREAM_LEAD // weights.dtype.itemsize, tile.width)
            vectors = [
                weights[start + v + lanes(tile.lanes)] for v in range(0, tile.width, tile.lanes)
            ]
            for read, row in zip(readers, sums, strict=True):
                repeated = kernel.let(read(tap, k).widened(tile.lanes))
                for vector, totals in zip(vectors, row, strict=True):
                    totals[turn].set(multiply_add(repeated, vector, totals[turn].live))

        fetch = self._fetcher(first, at, dims.product(steps), stride)
        registers = [total for row in sums for totals in row for total in totals]
        is_sliced = is_deep(dims.product(self.window) * self.run, weights.dtype)
        with _slices(kernel, steps, registers) if is_sliced else kernel.loops(steps) as step:
            fetch(ravel(step, steps))
            if fetch_row:
                for row in at.rows_for_step(kernel, ravel(step, steps), dims.product(steps)):
                    fetch_row(row)
            if coming:
                each = dims.static(dims.ceildiv(coming.count, dims.product(steps)))
                coming.memory.prefetch(coming.start + ravel(step, steps) * each, each)
            with kernel.when(has_tap(step[:-1]) if has_tap else 0):
                for k in range(unroll):
                    along = step[-1] + k * steps[-1] if in_streams else step[-1] * unroll + k
                    add_products(step[:-1], along, k % turns)
        if self.run % unroll != 0:
            with kernel.loop(kernel.name(self.run % unroll), steps[-1] * unroll) as rest:
                add_products((), rest, 0)
        return [[reduce(add, (total.live for total in totals)) for totals in row] for row in sums]


class Columns:
    """Which of a product's `count` columns a panel holds."""

    def __init__(self, kernel: Kernel, width: int, count: Dim, panel: Dim) -> None:
        self.kernel, self.width, self.count = kernel, width, count
        last = count - width if overlaps(width, count) else panel * width
        self.first = kernel.name(dims.minimum(panel * width, last))

    def widths(self) -> Iterator[Dim]:
        """Branches on how many are real, so that each branch has fixed loops."""
        is_whole = self.count % self.width == 0 or overlaps(self.width, self.count)
        for whole in self.kernel.either(0 if is_whole else self.count - self.first - self.width):
            yield self.width if whole else self.count % self.width


def results(
    columns: Columns, at: RowTile, sums: list[list[Vec]], *, unrolled: bool
) -> Iterator[tuple[Dim, Iterator[tuple[Dim, Vec]]]]:
    """Each row of a tile, with the column and the value of each of its vectors.

    Unless `unrolled`, that is a loop over memory: short code, with every register free for its use.
    """
    kernel, tile = columns.kernel, at.tile
    if unrolled and isinstance(columns.count, int):
        width = min(columns.count, tile.width)
        cuts = [(k, min(tile.lanes, width - k)) for k in range(0, width, tile.lanes)]
        for row, vectors in zip(at.rows, sums, strict=True):
            pairs = zip(cuts, vectors, strict=False)
            yield row, ((columns.first + k + lanes(n), x.pick(range(n))) for (k, n), x in pairs)
        return
    spilled = Memory.on_stack(kernel, tile.rows * tile.width, sums[0][0].dtype)
    for place, vector in enumerate(chain.from_iterable(sums)):
        spilled[place * tile.lanes + lanes(tile.lanes)] = vector
    for real in columns.widths():
        with kernel.loop(tile.rows) as r:
            places = kernel.vectors(real, tile.lanes)
            yield at.row(r), ((columns.first + k, spilled[r * tile.width + k]) for k in places)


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


def even_blocks(rows: Dim, most: Dim) -> Dim:
    """How many blocks of about `most` rows to make. A few are made to share out evenly."""
    blocks = dims.maximum(dims.ceildiv(rows - most // 4, most), 1)
    even = dims.ceildiv(blocks, THREADS.dim) * THREADS.dim
    return dims.choose(dims.all_of(blocks - THREADS.dim, _is_uneven(blocks)), even, blocks)


def _is_uneven(blocks: Dim) -> Dim:
    """Whether threads with a block fewer than the others would wait for long."""
    return dims.all_of(blocks % THREADS.dim - 1, 4 * THREADS.dim - blocks)


def block_of_tiles(
    kernel: Kernel, tile: Tile, rows: Dim, blocks: Dim, block: Dim
) -> tuple[Dim, Dim]:
    """The first row and the row count of one of `blocks` nearly equal runs of whole tiles."""
    first, count = kernel.share(dims.ceildiv(rows, tile.rows), blocks, block)
    return first * tile.rows, kernel.name(dims.minimum(count * tile.rows, rows - first * tile.rows))


def panel_parts(tasks: Dim, blocks: Dim, panels: Dim, *, stages: bool) -> Dim:
    """With too few blocks to go round, the panels are shared out too."""
    if stages:  # Each part stages its block again, so there are no more than keep threads busy.
        enough = dims.maximum(THREADS.dim, dims.choose(_is_uneven(blocks), 2 * blocks, 0))
        tasks = dims.minimum(tasks, enough)
    return dims.clamp(tasks // dims.maximum(blocks, 1), 1, dims.maximum(panels, 1))
