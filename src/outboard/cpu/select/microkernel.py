"""Chooses a product's microkernel and its tile, from the shapes and the target's registers."""

from __future__ import annotations

from dataclasses import replace

from outboard import prims
from outboard.cpu.microkernels import MULTIPLY_ADD, Microkernel
from outboard.cpu.packed import PackColumns
from outboard.cpu.target import Target, find_target
from outboard.ir import Dim, DType, Value, dims

# Each row needs a pointer, and x86-64 has few general registers.
_MOST_ROWS = 10
# Two multiply-adds start in each cycle and take four, so eight must be under way.
_IN_FLIGHT = 8


def _most_accumulators(target: Target, entry: Microkernel, vectors: int) -> int:
    """The registers hold the accumulators, one row of weights, and the spare ones.

    With more than three quarters given to accumulators, LLVM spills some in the unrolled loop.
    """
    return min(target.registers * 3 // 4, target.registers - vectors - entry.spare_registers)


def accumulator_sets(target: Target, tile: Microkernel) -> int:
    """A small tile would wait for each accumulator's last step, so it alternates between sets."""
    room = _most_accumulators(target, tile, tile.vectors) // tile.accumulators
    return max(min(-(-_IN_FLIGHT // tile.accumulators), room), 1)


def choose_microkernel(
    target: Target, dtype: DType, rows: Dim, depth: Dim, columns: Dim, *, run: Dim
) -> Microkernel:
    """The depth comes in runs of `run` adjacent inputs, which the packing must divide."""
    suited = (m for m in target.microkernels if m.input == m.weight == dtype)
    generic = Microkernel(dtype, dtype, dtype, target.lanes(dtype))
    entry = next((m for m in suited if run % m.packing == 0), generic)
    return choose_tile(target, entry, rows, depth, columns)


def choose_tile(
    target: Target, entry: Microkernel, rows: Dim, depth: Dim, columns: Dim
) -> Microkernel:
    while entry.instruction == MULTIPLY_ADD and dims.proven(
        dims.maximum(columns, 1) <= entry.lanes // 2
    ):
        entry = replace(entry, lanes=entry.lanes // 2)

    def cost(size: tuple[int, int]) -> float:
        height, vectors = size
        width, loads = vectors * entry.lanes, height + vectors
        # A load is no faster than a multiply-add, and rarely free beside one.
        cycles = max(height * vectors, loads, _IN_FLIGHT) + loads / 8
        # An unknown row count is taken to be large; an unknown width, to waste half a tile.
        panels = -(-columns // width) if isinstance(columns, int) else 64 / width + 0.5
        tiles = -(-rows // height) if isinstance(rows, int) else 1 / height
        # A wide tile reads more weights for each sum, from further away than the first cache.
        reading = 1 + vectors / (4 * target.registers)
        # A panel of weights and the next one, which is being fetched, share the second cache.
        is_crowded = dims.proven(depth * width * entry.weight.itemsize > target.l2_bytes * 5 // 8)
        return cycles * panels * tiles * (reading + vectors / 16 * is_crowded)

    heights = {v: min(_most_accumulators(target, entry, v) // v, _MOST_ROWS) for v in range(1, 8)}
    if target.panels_of and entry.instruction == MULTIPLY_ADD:
        other = find_target(target.panels_of)
        theirs = choose_microkernel(other, entry.input, rows, depth, columns, run=1)
        if (shared := theirs.width // entry.lanes) in heights and theirs.packing == 1:
            heights = {shared: heights[shared]}
    height, vectors = min(((r, v) for v in heights for r in range(1, heights[v] + 1)), key=cost)
    return replace(entry, rows=height, vectors=vectors)


def panels_of(matrices: Value, tile: Microkernel) -> Value:
    """[..., depth, columns] as [..., panel, depth / packing, width * packing]."""
    if (packing := tile.packing) > 1:
        *leading, depth, columns = matrices.shape
        split = prims.reshape(matrices, (*leading, depth // packing, packing, columns))
        shape = (*leading, depth // packing, columns * packing)
        matrices = prims.reshape(prims.move_axis(split, -2, -1), shape)
    return prims.emit(PackColumns(tile.width * packing), matrices)
