"""Kernels in which each step depends on those before: scans, scatters, sorts and random draws."""

from __future__ import annotations

import numpy as np

from outboard import prims
from outboard.cpu.emit.code import Register
from outboard.cpu.emit.memory import Memory
from outboard.cpu.emit.vectors import Vec, number, select, smaller
from outboard.cpu.kernels.elements import Elements
from outboard.cpu.kernels.functions import combine
from outboard.cpu.kernels.kernel import FRAME, Kernel
from outboard.cpu.kernels.maps import rows, sweep
from outboard.cpu.lanes import lane_count
from outboard.ir import Dim, Node, dims
from outboard.ir.shapes import ravel, unravel
from outboard.ir.types import INT64, replaced
from outboard.prims import random
from outboard.prims.reduction import identity
from outboard.runtime import frame

UINT64 = np.dtype(np.uint64)


def accumulate_kernel(elements: Elements, node: Node) -> None:
    kernel, (x,), primitive = elements.kernel, node.operands, node.primitive
    assert isinstance(primitive, prims.Accumulate)
    axis, length = primitive.axis, x.shape[primitive.axis]
    width = kernel.lanes(x.dtype) if axis < x.rank - 1 else 1
    neutral = number(identity(primitive.combiner, x.dtype), x.dtype)
    starts = replaced(x.shape, axis, 1)
    for index in sweep(
        kernel, starts, x.rank - 1, width, lambda n, k: kernel.divide(n, k * length)
    ):
        total = Register(kernel, neutral.widened(lane_count(*index)))
        with kernel.loop(length) as position:
            here = replaced(index, axis, position)
            total.set(combine(primitive.combiner, total.get(), elements.read(x, here)))
            elements.finish(here, total.get())


def scatter_kernel(elements: Elements, node: Node) -> None:
    """The result already holds a copy of the table. One task does it all, as indices may repeat."""
    kernel, (table, updates, *indices), primitive = elements.kernel, node.operands, node.primitive
    assert isinstance(primitive, prims.Scatter)
    result = kernel.memory(node.result)
    is_block = primitive.axis + len(indices) < table.rank
    outer = updates.shape[:-1] if is_block else updates.shape
    with kernel.loops(outer) as index:
        places = elements.indexed(node, primitive.axis, indices, index)
        for last in kernel.vectors(table.shape[-1], kernel.lanes(table.dtype)) if is_block else [0]:
            rest = (last,) if is_block else ()
            offset = ravel(places + rest, table.shape)
            value = elements.read(updates, index + rest)
            if primitive.combiner != "set":
                value = combine(primitive.combiner, result[offset], value)
            result[offset] = value


def _comes_before(a: Vec, b: Vec) -> Vec:
    return (a < b) | (a.equals(a) & ~b.equals(b)) if a.dtype.kind == "f" else a < b


def _merge_runs(
    kernel: Kernel, keys: Memory, order: Memory, source: Dim, run: Dim, length: Dim, down: bool
) -> None:
    """Merge sorted runs in pairs, from one half of `order` into the other."""
    with kernel.loop(dims.ceildiv(length, 2 * run)) as pair:
        start = kernel.name(pair * 2 * run)
        middle, end = (kernel.integer(dims.minimum(start + k * run, length)) for k in (1, 2))
        left, right = Register(kernel, kernel.integer(start)), Register(kernel, middle)
        with kernel.loop(kernel.name(end) - start, start) as position:
            i, j = left.get(), right.get()
            a, b = (order[source + kernel.name(smaller(at, end - 1))] for at in (i, j))
            x, y = keys[kernel.name(a)], keys[kernel.name(b)]
            overtakes = _comes_before(x, y) if down else _comes_before(y, x)
            from_right = kernel.let((i >= middle) | ((j < end) & overtakes))
            order[length - source + position] = select(from_right, b, a)
            left.set(i + (~from_right).cast(INT64))
            right.set(j + from_right.cast(INT64))


def argsort_kernel(elements: Elements, node: Node) -> None:
    """A merge sort, which is stable."""
    kernel, (x,), primitive = elements.kernel, node.operands, node.primitive
    assert isinstance(primitive, prims.Argsort)
    outer, length = x.shape[:-1], x.shape[-1]
    keys, order = kernel.scratch(length, x.dtype), kernel.scratch(2 * length, INT64)
    for index in rows(kernel, outer, *kernel.divide(dims.product(outer), 64 * length)):
        with kernel.loop(length) as position:
            keys[position], order[position] = elements.read(x, (*index, position)), position
        run, source = Register(kernel, number(1)), Register(kernel, number(0))
        with kernel.repeat_while(run.live < kernel.integer(length)):
            halves = kernel.name(source.get()), kernel.name(run.get())
            _merge_runs(kernel, keys, order, *halves, length, primitive.descending)
            run.set(run.get() * 2)
            source.set(kernel.integer(length) - source.get())
        with kernel.loop(length) as position:
            elements.finish((*index, position), order[kernel.name(source.get()) + position])


def split_entropy(entropy: Vec, part: Vec) -> Vec:
    """`random.split`, on the int64 words that the frame holds."""
    word: Vec = random.split(entropy.cast(UINT64), part.cast(UINT64))
    return word.cast(INT64)


def _seed(kernel: Kernel, draw: prims.Uniform) -> Vec:
    if draw.seed:
        return number(draw.seed & random.ALL_BITS, UINT64)
    entropy = Memory.at(kernel, kernel.integer(FRAME.dim), INT64)[frame.ENTROPY]
    return split_entropy(entropy, number(draw.stream)).cast(UINT64)


def uniform_kernel(elements: Elements, node: Node) -> None:
    kernel, primitive, size = elements.kernel, node.primitive, random.STATE_WORDS
    assert isinstance(primitive, prims.Uniform)
    state = Memory.on_stack(kernel, size, UINT64)
    state[0] = _seed(kernel, primitive)
    with kernel.loop(size - 1, 1) as at:
        previous = state[at - 1]
        count = kernel.integer(at).cast(UINT64)
        state[at] = (previous ^ (previous >> 62)) * random.SEED_MULTIPLIER + count
    with kernel.loop(node.result.size) as position:
        upper = state[position % size] & (random.ALL_BITS ^ random.LOWER_BITS)
        mixed = kernel.let(upper | (state[(position + 1) % size] & random.LOWER_BITS))
        far = state[(position + random.MIDDLE_WORD) % size]
        state[position % size] = word = kernel.let(far ^ (mixed >> 1) ^ (mixed & 1) * random.TWIST)
        for shift, mask in random.TEMPERING:
            word = kernel.let(word ^ ((word << shift if shift > 0 else word >> -shift) & mask))
        fraction = kernel.let(word.cast(np.promote_types(primitive.dtype, np.float32)) * 2.0**-64)
        draw = smaller(fraction, primitive.largest).cast(primitive.dtype)
        elements.finish(unravel(position, primitive.shape), kernel.let(draw))
