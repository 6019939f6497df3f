"""Primitives that exist only for the CPU kernels: products whose weights are laid out for them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from outboard.ir import Array, Dim, DType, Primitive, Shape, TensorType, dims
from outboard.ir.types import FLOAT32
from outboard.runtime.targets import Target


@dataclass(frozen=True)
class Tile:
    """The block of a product that is summed in registers."""

    rows: int
    vectors: int
    lanes: int

    @property
    def width(self) -> int:
        return self.vectors * self.lanes

    def turns(self, target: Target) -> int:
        """A small tile would wait for each sum's last step, so it keeps several that take turns."""
        sums = self.rows * self.vectors
        return max(min(-(-_SUMS_IN_FLIGHT // sums), _most_sums(target, self.vectors) // sums), 1)

    def __str__(self) -> str:
        return f"{self.rows}x{self.width}"


# Each row needs a pointer, and x86-64 has few general registers.
_MOST_ROWS = 10
# Two multiply-adds start in each cycle and take four, so eight sums must be under way.
_SUMS_IN_FLIGHT = 8
# A panel of weights and the next one, which is being fetched, share the second-level cache.
_LARGEST_PANEL = 320 * 1024


# A deeper product is summed in slices, as the rounding error grows with the count of terms.
_LONGEST_SUM = 10_000


def is_deep(depth: Dim, dtype: DType) -> bool:
    return dtype == FLOAT32 and not dims.proven(_LONGEST_SUM - depth)


def _most_sums(target: Target, vectors: int) -> int:
    """The registers hold the sums, one row of weights, and one repeated input.

    With more than three quarters given to sums, LLVM spills some in the unrolled loop.
    """
    return min(target.registers * 3 // 4, target.registers - vectors - 1)


def choose_tile(target: Target, dtype: DType, rows: Dim, depth: Dim, columns: Dim) -> Tile:
    lanes = target.lanes(dtype)
    while lanes > 1 and dims.proven(lanes // 2 - columns):
        lanes //= 2

    def cost(tile: Tile) -> float:
        sums, loads = tile.rows * tile.vectors, tile.rows + tile.vectors
        # A load is no faster than a multiply-add, and rarely free beside one.
        cycles = max(sums, loads, _SUMS_IN_FLIGHT) + loads / 8
        # An unknown row count is taken to be large; an unknown width, to waste half a tile.
        panels = -(-columns // tile.width) if isinstance(columns, int) else 64 / tile.width + 0.5
        tiles = -(-rows // tile.rows) if isinstance(rows, int) else 1 / tile.rows
        # A wide tile reads more weights for each sum, from further away than the first cache.
        reading = 1 + tile.vectors / (4 * target.registers)
        is_crowded = dims.proven(depth * tile.width * dtype.itemsize - _LARGEST_PANEL - 1)
        return cycles * panels * tiles * (reading + tile.vectors / 16 * is_crowded)

    heights = {v: min(_most_sums(target, v) // v, _MOST_ROWS) for v in range(1, 8)}
    return min((Tile(r, v, lanes) for v in heights for r in range(1, heights[v] + 1)), key=cost)


def overlaps(width: int, columns: Dim) -> bool:
    """Whether a last panel starts early, so that it is whole and needs no code of its own."""
    return isinstance(columns, int) and columns > width and columns % width != 0


@dataclass(frozen=True)
class PackColumns(Primitive):
    """[..., K, N] as panels [..., N / width, K, width]. The last overlaps, or ends in zeros."""

    width: int

    def infer(self, x: TensorType) -> TensorType:
        *leading, depth, columns = x.shape
        return x.with_shape((*leading, dims.ceildiv(columns, self.width), depth, self.width))

    def evaluate(self, x: Array) -> Array:
        if overlaps(self.width, columns := x.shape[-1]):
            x = np.concatenate(
                [x[..., : columns - columns % self.width], x[..., -self.width :]], -1
            )
        elif missing := -columns % self.width:
            x = np.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, missing)])
        return x.reshape(*x.shape[:-1], x.shape[-1] // self.width, self.width).swapaxes(-2, -3)


@dataclass(frozen=True)
class Packed(Primitive):
    """The second operand holds the weights as the kernel wants them."""

    shape: Shape
    # What the operation would take if it were done directly.
    multiply_adds: Dim

    def infer(self, x: TensorType, weights: TensorType) -> TensorType:
        return x.with_shape(self.shape)


@dataclass(frozen=True)
class PackedMatmul(Packed):
    tile: Tile


@dataclass(frozen=True)
class PackedConv(Packed):
    """A channels-last convolution with panels [groups, phases, panel, window * channels, width].

    A transposed convolution is an ordinary one that gives `phases` neighbouring outputs at each
    position. Along each axis, output `position * phases + phase - skipped` is kept if it exists.
    """

    tile: Tile
    window: tuple[int, ...]
    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    before: Shape
    groups: int
    phases: tuple[int, ...]
    skipped: Shape
    # If some phases lack a tap: the span and the dilation of the filter along each axis.
    holes: tuple[tuple[int, int], ...]

    def has_tap(self, phase: Shape, tap: Shape) -> Dim:
        """The zero that stands for a missing tap is skipped, since it would spread a NaN."""
        conditions = list[Dim]()
        for at, k, gap, (span, dilation) in zip(phase, tap, self.phases, self.holes, strict=True):
            distance = span % gap - at + gap * k
            conditions += [distance, -(distance % dilation)] if gap > 1 else []
        return dims.all_of(*conditions)


@dataclass(frozen=True)
class WinogradConv(Packed):
    """A channels-last 3×3 convolution with panels [panel, (m + 2)², channels, width]."""

    tile: Tile
    m: int
    before: Shape


@dataclass(frozen=True)
class DepthwiseConv(Packed):
    """A channels-last convolution with one filter for each channel, as [*window, channels]."""

    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    before: Shape
