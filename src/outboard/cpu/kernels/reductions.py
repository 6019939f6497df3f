"""Kernels that combine elements along axes: reductions and normalisation."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from outboard import prims
from outboard.cpu.emit.code import Register
from outboard.cpu.emit.kernel import KernelCode
from outboard.cpu.emit.memory import Memory
from outboard.cpu.emit.vectors import Vec, intrinsic, number
from outboard.cpu.kernels.elements import Elements, Scratch
from outboard.cpu.kernels.functions import combine
from outboard.cpu.kernels.loops import sweep
from outboard.cpu.lanes import lane_count, lanes
from outboard.cpu.select.algorithms import Box, Range, Sweep
from outboard.ir import Dim, Shape, dims
from outboard.ir.shapes import unravel
from outboard.ir.types import FLOAT64
from outboard.prims.reduction import identity

Combine = Callable[[Vec, Vec], Vec]

# An addition takes four cycles, so four run at once.
_CHAINS = 4
# Long sums go by blocks of this many steps, which keeps their rounding error small.
_BLOCK = 128
# The sums of more blocks than this are added in float64.
_MOST_NARROW_BLOCKS = 16


def fold(
    code: KernelCode, count: Dim, start: Vec, merge: Combine, term: Callable[[Dim], Vec]
) -> Vec:
    """Combine term(0) to term(count - 1). `start` is neutral, and gives the lanes."""
    steps = count // _CHAINS
    is_long = merge is Vec.__add__ and not dims.proven(steps <= _MOST_NARROW_BLOCKS * _BLOCK)
    total = Register(code, start.cast(FLOAT64) if is_long else start)

    def include(part: Vec) -> None:
        total.set(merge(total.get(), part.cast(total.live.dtype)))

    if steps != 0:
        with code.loop(dims.ceildiv(steps, _BLOCK)) as block:
            chains = [Register(code, start) for _ in range(_CHAINS)]
            with code.loop(dims.minimum(steps - block * _BLOCK, _BLOCK), block * _BLOCK) as step:
                for k, chain in enumerate(chains):
                    chain.set(merge(chain.get(), term(step * _CHAINS + k)))
            a, b, c, d = (chain.get() for chain in chains)
            pair = merge(code.let(merge(a, b)), code.let(merge(c, d)))
            include(code.let(pair))
    if count % _CHAINS != 0:
        with code.loop(code.name(count % _CHAINS, (0, _CHAINS - 1)), steps * _CHAINS) as rest:
            include(term(rest))
    return code.let(total.get().cast(start.dtype))


def fold_row(
    code: KernelCode, length: Dim, neutral: Vec, merge: Combine, term: Callable[[Dim], Vec]
) -> Vec:
    """Combine a row into one scalar, a vector at a time."""
    width = code.lanes(neutral.dtype)
    whole = length // width

    def vector(step: Dim) -> Vec:
        return term(step * width + lanes(width))

    by_lane = fold(code, whole, neutral.widened(width), merge, vector)
    total = Register(code, code.fold_lanes(by_lane, merge))
    if length % width != 0:
        with code.loop(code.name(length % width, (0, width - 1)), whole * width) as position:
            total.set(merge(total.get(), term(position)))
    return total.get()


def emit_reduce(elements: Elements, algorithm: Sweep, box: Box, scratch: Scratch) -> None:
    """The reduced axes are adjacent."""
    node = algorithm.anchor
    code, (x,), primitive = elements.code, node.operands, node.primitive
    assert isinstance(primitive, prims.Reduce)
    first, end = primitive.axes[0], primitive.axes[-1] + 1
    length = dims.product(x.shape[first:end])
    neutral = number(identity(primitive.combiner, x.dtype), x.dtype)

    is_float_sum = primitive.combiner == "add" and x.dtype.kind == "f"
    merge: Combine = Vec.__add__ if is_float_sum else partial(combine, primitive.combiner)

    def terms_for(index: Shape) -> Callable[[Dim], Vec]:
        return lambda at: elements.read(
            x, (*index[:first], *unravel(at, x.shape[first:end]), *index[end:])
        )

    width = code.lanes(x.dtype)
    if algorithm.axis == x.rank - 1:  # Pooling differs from layer to layer only in this size.
        run = code.pass_last_size(x.shape[-1], width)
        box = box[0], Range(box[1].start, run if box[1].count == x.shape[-1] else box[1].count)
    for index in sweep(code, algorithm, box, width):
        if algorithm.axis == x.rank:
            elements.finish(index, fold_row(code, length, neutral, merge, terms_for(index)))
        else:
            start = neutral.widened(lane_count(*index))
            elements.finish(index, fold(code, length, start, merge, terms_for(index)))


def staged_rows(
    elements: Elements, algorithm: Sweep, box: Box, row: Memory, fill: float
) -> Iterator[Shape]:
    """Copies each row of the box to `row`, and pads it to whole vectors."""
    code, x = elements.code, algorithm.x
    length, width = x.shape[-1], code.lanes(x.dtype)
    for index in sweep(code, algorithm, box):
        row[length // width * width + lanes(width)] = fill
        for position in code.vectors(length, width):
            row[position] = elements.read(x, (*index, position))
        yield index


def emit_normalize(elements: Elements, algorithm: Sweep, box: Box, scratch: Scratch) -> None:
    """Over the last axis."""
    node, row = algorithm.anchor, scratch["row"]
    assert isinstance(node.primitive, prims.Normalize)
    code, dtype, length = elements.code, node.result.dtype, node.result.shape[-1]
    width, zero = code.lanes(dtype), number(0, dtype)
    for index in staged_rows(elements, algorithm, box, row, 0):
        count = code.integer(length).cast(dtype)
        mean = code.let(fold_row(code, length, zero, Vec.__add__, row.__getitem__) / count)

        def square(position: Dim, mean: Vec = mean) -> Vec:
            centred = code.let(row[position] - mean)
            return centred * centred

        variance = fold_row(code, length, zero, Vec.__add__, square) / count
        factor = code.let(1 / intrinsic("sqrt", variance + node.primitive.epsilon))
        for position in code.vectors(length, width):
            elements.finish((*index, position), code.let((row[position] - mean) * factor))
