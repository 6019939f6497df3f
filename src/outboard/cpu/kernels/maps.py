"""Kernels with no anchor: chains of elementwise work, copies and concatenations."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator

from outboard.cpu.kernels.elements import Elements
from outboard.cpu.kernels.kernel import Kernel
from outboard.cpu.lanes import lanes
from outboard.ir import Dim, Shape, Symbol, dims
from outboard.ir.shapes import shifted, unravel

# A longer innermost run is cut into pieces of this many elements, for the threads to share.
_RUN = 2048


def _last_wide_axis(shape: Shape) -> int:
    return max((axis for axis, size in enumerate(shape) if size != 1), default=0)


def flat_axes(shape: Shape, width: int, is_contiguous: Callable[[Shape], bool]) -> int:
    """The first of the trailing axes that can be walked as one long vector."""
    outer = tuple(Symbol(f"#axis{axis}").dim for axis in range(len(shape)))
    last = _last_wide_axis(shape)
    position = Symbol("#run").dim * width + lanes(width)
    for axis in range(last):
        if is_contiguous((*outer[:axis], *unravel(position, shape[axis:]))):
            return axis
    return last


def overlapping_vectors(kernel: Kernel, count: Dim, width: int) -> Iterator[Dim]:
    """As `kernel.vectors`, but the last overlaps the one before, which saves a copy of the code."""
    if not dims.proven(count - width):
        yield from kernel.vectors(count, width)
        return
    with kernel.loop(dims.ceildiv(count, width)) as step:
        start = step * width if count % width == 0 else dims.minimum(step * width, count - width)
        yield kernel.name(start) + lanes(width)


def row_runs(
    kernel: Kernel, shape: Shape, start: Dim, count: Dim
) -> Iterator[tuple[Shape, Dim, Dim]]:
    """Cuts a run of positions at the ends of rows; yields the row, a first position and a count."""
    length = shape[-1]
    if dims.product(shape[:-1]) == 1:
        yield (0,) * (len(shape) - 1), start, count
        return
    first = kernel.name(start // length)
    with kernel.loop(dims.ceildiv(start + count, length) - first, first) as row:
        begin = kernel.name(dims.maximum(start - row * length, 0))
        end = dims.minimum(start + count - row * length, length)
        yield tuple(map(kernel.name, unravel(row, shape[:-1]))), begin, kernel.name(end - begin)


def rows(kernel: Kernel, shape: Shape, start: Dim, count: Dim) -> Iterator[Shape]:
    """A run of positions in row-major order. It divides once for each row, not each position."""
    axis = _last_wide_axis(shape)
    for outer, begin, length in row_runs(kernel, shape[: axis + 1] or (1,), start, count):
        with kernel.loop(length, begin) as position:
            yield (*outer, *unravel(position, shape[axis:]))


def sweep(
    kernel: Kernel,
    shape: Shape,
    axis: int,
    width: int,
    divide: Callable[[Dim, Dim], tuple[Dim, Dim]],
) -> Iterator[Shape]:
    """This task's part of `shape`, in vectors over the axes from `axis` on.

    `divide` takes a number of units and the vectors in each, and returns a start and a count.
    """
    outer, inner = shape[:axis], shape[axis:]
    length = dims.product(inner)
    if dims.proven(_RUN - length):
        for index in rows(kernel, outer, *divide(dims.product(outer), dims.ceildiv(length, width))):
            for position in kernel.vectors(length, width):
                yield (*index, *unravel(position, inner))
        return
    units = (*outer, dims.ceildiv(length, _RUN))
    each = dims.ceildiv(dims.minimum(length, _RUN), width)
    for *leading, run in rows(kernel, units, *divide(dims.product(units), each)):
        count = kernel.name(dims.minimum(length - run * _RUN, _RUN))
        for position in kernel.vectors(count, width, run * _RUN, length % width):
            yield (*leading, *unravel(position, inner))


def map_kernel(elements: Elements) -> None:
    kernel, root = elements.kernel, elements.group.root
    width, cost = kernel.lanes(root.dtype), 2 + len(elements.group.nodes) // 2
    # Each task does its share of every piece.
    parts = kernel.wanted_tasks(root.size * cost // width)
    (part,) = kernel.task_index((parts,))
    for origin, piece in elements.pieces(root):
        axis = flat_axes(piece.shape, width, functools.partial(elements.is_contiguous, piece))
        if piece.shape != root.shape:
            differing = (a for a, size in enumerate(piece.shape) if size != root.shape[a])
            axis = max(axis, *differing)
        with kernel.when(piece.size - 1):
            for index in sweep(
                kernel, piece.shape, axis, width, lambda total, _: kernel.share(total, parts, part)
            ):
                elements.store(shifted(index, origin), elements.read(piece, index))
