"""Kernels that combine elements along axes: reductions, softmax and normalisation."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial

from outboard import prims
from outboard.cpu.emit.code import Register
from outboard.cpu.emit.memory import Memory
from outboard.cpu.emit.transcendental import bounded_exp
from outboard.cpu.emit.vectors import Vec, intrinsic, larger, number
from outboard.cpu.kernels.elements import Elements
from outboard.cpu.kernels.functions import combine
from outboard.cpu.kernels.kernel import Kernel
from outboard.cpu.kernels.maps import rows, sweep
from outboard.cpu.lanes import lane_count, lanes
from outboard.ir import Dim, Node, Shape, dims
from outboard.ir.shapes import ravel, unravel
from outboard.ir.types import FLOAT64
from outboard.prims.composites import LOGIT_RANGE
from outboard.prims.reduction import identity

Combine = Callable[[Vec, Vec], Vec]

# An addition takes four cycles, so four run at once.
_CHAINS = 4
# Long sums go by blocks of this many steps, which keeps their rounding error small.
_BLOCK = 128
# The sums of more blocks than this are added in float64.
_MOST_NARROW_BLOCKS = 16


def _fold(
    kernel: Kernel, count: Dim, start: Vec, merge: Combine, term: Callable[[Dim], Vec]
) -> Vec:
    """Combine term(0) to term(count - 1). `start` is neutral, and gives the lanes."""
    steps = count // _CHAINS
    is_long = merge is Vec.__add__ and not dims.proven(_MOST_NARROW_BLOCKS * _BLOCK - steps)
    total = Register(kernel, start.cast(FLOAT64) if is_long else start)

    def include(part: Vec) -> None:
        total.set(merge(total.get(), part.cast(total.live.dtype)))

    if steps != 0:
        with kernel.loop(dims.ceildiv(steps, _BLOCK)) as block:
            chains = [Register(kernel, start) for _ in range(_CHAINS)]
            with kernel.loop(dims.minimum(steps - block * _BLOCK, _BLOCK), block * _BLOCK) as step:
                for k, chain in enumerate(chains):
                    chain.set(merge(chain.get(), term(step * _CHAINS + k)))
            a, b, c, d = (chain.get() for chain in chains)
            pair = merge(kernel.let(merge(a, b)), kernel.let(merge(c, d)))
            include(kernel.let(pair))
    if count % _CHAINS != 0:
        with kernel.loop(kernel.name(count % _CHAINS, (0, _CHAINS - 1)), steps * _CHAINS) as rest:
            include(term(rest))
    return kernel.let(total.get().cast(start.dtype))


def _fold_row(
    kernel: Kernel, length: Dim, neutral: Vec, merge: Combine, term: Callable[[Dim], Vec]
) -> Vec:
    """Combine a row into one scalar, a vector at a time."""
    width = kernel.lanes(neutral.dtype)
    whole = length // width

    def vector(step: Dim) -> Vec:
        return term(step * width + lanes(width))

    by_lane = _fold(kernel, whole, neutral.widened(width), merge, vector)
    total = Register(kernel, kernel.fold_lanes(by_lane, merge))
    if length % width != 0:
        with kernel.loop(kernel.name(length % width, (0, width - 1)), whole * width) as position:
            total.set(merge(total.get(), term(position)))
    return total.get()


def reduce_kernel(elements: Elements, node: Node) -> None:
    """The reduced axes are adjacent."""
    kernel, (x,), primitive = elements.kernel, node.operands, node.primitive
    assert isinstance(primitive, prims.Reduce)
    first, end = primitive.axes[0], primitive.axes[-1] + 1
    shape, width = node.result.shape, kernel.lanes(x.dtype)
    length = dims.product(x.shape[first:end])
    neutral = number(identity(primitive.combiner, x.dtype), x.dtype)

    is_float_sum = primitive.combiner == "add" and x.dtype.kind == "f"
    merge: Combine = Vec.__add__ if is_float_sum else partial(combine, primitive.combiner)

    def terms_for(index: Shape) -> Callable[[Dim], Vec]:
        return lambda at: elements.read(
            x, (*index[:first], *unravel(at, x.shape[first:end]), *index[end:])
        )

    kept = [axis for axis in range(end, x.rank) if shape[axis] != 1]
    if not kept:
        for index in rows(kernel, shape, *kernel.divide(node.result.size, 2 * length // width + 8)):
            elements.finish(index, _fold_row(kernel, length, neutral, merge, terms_for(index)))
        return
    for index in sweep(
        kernel, shape, kept[-1], width, lambda n, k: kernel.divide(n, 2 * k * length)
    ):
        start = neutral.widened(lane_count(*index))
        elements.finish(index, _fold(kernel, length, start, merge, terms_for(index)))


def _staged_rows(elements: Elements, node: Node, fill: float) -> Iterator[tuple[Shape, Memory]]:
    """Each of this task's rows, copied to scratch memory and padded to whole vectors."""
    kernel, (x,) = elements.kernel, node.operands
    outer, length, width = x.shape[:-1], x.shape[-1], kernel.lanes(x.dtype)
    row = kernel.scratch(length + width, x.dtype)
    for index in rows(
        kernel, outer, *kernel.divide(dims.product(outer), 16 * length // width + 32)
    ):
        row[length // width * width + lanes(width)] = fill
        for position in kernel.vectors(length, width):
            row[position] = elements.read(x, (*index, position))
        yield index, row


def softmax_kernel(elements: Elements, node: Node) -> None:
    """Over the last axis."""
    kernel, dtype, length = elements.kernel, node.result.dtype, node.result.shape[-1]
    width = kernel.lanes(dtype)
    padded = dims.ceildiv(length, width) * width
    for index, row in _staged_rows(elements, node, -math.inf):
        # The maximum may skip a NaN, as the sum will not.
        top = _fold_row(kernel, padded, number(-math.inf, dtype), larger, row.__getitem__)
        with kernel.loop(padded // width) as step:
            # The exponentials leave memory idle, so they fetch the results and the next row.
            start, position = (*index, step * width), step * width + lanes(width)
            elements.prefetch_result(start, width)
            if source := elements.main_source(node.operands[0]):
                kernel.memory(source).prefetch(ravel(start, node.result.shape) + length, width)
            shifted = larger(-LOGIT_RANGE, kernel.let(row[position] - top))
            row[position] = bounded_exp(kernel, shifted)
        # The padding adds too little to change a sum that holds the largest term, which is 1.
        total = _fold_row(kernel, padded, number(0, dtype), Vec.__add__, row.__getitem__)
        factor = kernel.let(1 / total)
        for position in kernel.vectors(length, width):
            elements.finish((*index, position), kernel.let(row[position] * factor))


def normalize_kernel(elements: Elements, node: Node) -> None:
    """Over the last axis."""
    assert isinstance(node.primitive, prims.Normalize)
    kernel, dtype, length = elements.kernel, node.result.dtype, node.result.shape[-1]
    width, zero = kernel.lanes(dtype), number(0, dtype)
    for index, row in _staged_rows(elements, node, 0):
        count = kernel.integer(length).cast(dtype)
        mean = kernel.let(_fold_row(kernel, length, zero, Vec.__add__, row.__getitem__) / count)

        def square(position: Dim, row: Memory = row, mean: Vec = mean) -> Vec:
            centred = kernel.let(row[position] - mean)
            return centred * centred

        variance = _fold_row(kernel, length, zero, Vec.__add__, square) / count
        factor = kernel.let(1 / intrinsic("sqrt", variance + node.primitive.epsilon))
        for position in kernel.vectors(length, width):
            elements.finish((*index, position), kernel.let((row[position] - mean) * factor))
