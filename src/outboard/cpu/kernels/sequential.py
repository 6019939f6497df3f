"""Kernels in which each step depends on those before: scans, scatters, sorts and random draws."""

from __future__ import annotations

import operator

import numpy as np

from outboard import prims
from outboard.cpu import frame, packed
from outboard.cpu.emit.code import Register
from outboard.cpu.emit.kernel import FRAME, KernelCode
from outboard.cpu.emit.memory import Memory
from outboard.cpu.emit.vectors import Vec, number, select, smaller
from outboard.cpu.kernels.elements import Elements, Scratch
from outboard.cpu.kernels.functions import combine
from outboard.cpu.kernels.loops import sweep
from outboard.cpu.lanes import lane_count, lanes
from outboard.cpu.select.algorithms import Algorithm, Box, Sweep
from outboard.ir import Dim, dims
from outboard.ir.shapes import ravel, unravel
from outboard.ir.types import BOOL, INT32, INT64, UINT64, replaced
from outboard.prims import random
from outboard.prims.reduction import identity


def emit_accumulate(elements: Elements, algorithm: Sweep, box: Box, scratch: Scratch) -> None:
    node = algorithm.anchor
    code, (x,), primitive = elements.code, node.operands, node.primitive
    assert isinstance(primitive, prims.Accumulate)
    axis, length = primitive.axis, x.shape[primitive.axis]
    width = code.lanes(x.dtype) if axis < x.rank - 1 else 1
    neutral = number(identity(primitive.combiner, x.dtype), x.dtype)
    for index in sweep(code, algorithm, box, width):
        total = Register(code, neutral.widened(lane_count(*index)))
        with code.loop(length) as position:
            here = replaced(index, axis, position)
            total.set(combine(primitive.combiner, total.get(), elements.read(x, here)))
            elements.finish(here, total.get())


def emit_scatter(elements: Elements, algorithm: Algorithm, box: Box, scratch: Scratch) -> None:
    """The result already holds a copy of the table. One task does it all, as indices may repeat."""
    node = algorithm.anchor
    code, (table, updates, *indices), primitive = elements.code, node.operands, node.primitive
    assert isinstance(primitive, prims.Scatter)
    result = code.memory(node.result)
    is_block = primitive.axis + len(indices) < table.rank
    outer = updates.shape[:-1] if is_block else updates.shape
    with code.loops(outer) as index:
        places = elements.indexed(node, primitive.axis, indices, index)
        for last in code.vectors(table.shape[-1], code.lanes(table.dtype)) if is_block else [0]:
            rest = (last,) if is_block else ()
            offset = ravel(places + rest, table.shape)
            value = elements.read(updates, index + rest)
            if primitive.combiner != "set":
                value = combine(primitive.combiner, result[offset], value)
            result[offset] = value


def _overtakes(later: Vec, earlier: Vec, descending: bool) -> Vec:
    a, b = (earlier, later) if descending else (later, earlier)
    return (a < b) | (a.equals(a) & ~b.equals(b)) if a.dtype.kind == "f" else a < b


def _merge_runs(
    code: KernelCode, scratch: Scratch, source: Dim, run: Dim, length: Dim, descending: bool
) -> None:
    """Merge sorted runs in pairs, from one half of `order` into the other."""
    keys, order = scratch["keys"], scratch["order"]
    with code.loop(dims.ceildiv(length, 2 * run)) as pair:
        start = code.name(pair * 2 * run)
        middle, end = (code.integer(dims.minimum(start + k * run, length)) for k in (1, 2))
        left, right = Register(code, code.integer(start)), Register(code, middle)
        with code.loop(code.name(end) - start, start) as position:
            i, j = left.get(), right.get()
            a, b = (order[source + code.name(smaller(at, end - 1))] for at in (i, j))
            overtakes = _overtakes(keys[code.name(b)], keys[code.name(a)], descending)
            from_right = code.let((i >= middle) | ((j < end) & overtakes))
            order[order.shape[1] - source + position] = select(from_right, b, a)
            left.set(i + (~from_right).cast(INT64))
            right.set(j + from_right.cast(INT64))


def _merge_sort(
    code: KernelCode, scratch: Scratch, source: Register, length: Dim, descending: bool
) -> None:
    """Stably sort the positions at `source` in `order` by their keys. `source` follows them."""
    run = Register(code, number(1))
    with code.repeat_while(run.live < code.integer(length)):
        _merge_runs(
            code, scratch, code.name(source.get()), code.name(run.get()), length, descending
        )
        run.set(run.get() * 2)
        source.set(code.integer(scratch["order"].shape[1]) - source.get())


def emit_argsort(elements: Elements, algorithm: Sweep, box: Box, scratch: Scratch) -> None:
    node = algorithm.anchor
    code, (x,), primitive = elements.code, node.operands, node.primitive
    assert isinstance(primitive, prims.Argsort)
    length, keys, order = x.shape[-1], scratch["keys"], scratch["order"]
    for index in sweep(code, algorithm, box):
        with code.loop(length) as position:
            keys[position], order[position] = elements.read(x, (*index, position)), position
        source = Register(code, number(0))
        _merge_sort(code, scratch, source, length, primitive.descending)
        with code.loop(length) as position:
            elements.finish((*index, position), order[code.name(source.get()) + position])


def _skip_beaten(
    code: KernelCode, keys: Memory, seen: Register, bar: Vec, descending: bool
) -> None:
    """Moves `seen` past whole vectors that hold nothing better than `bar`, but not to the end."""
    width, going = code.lanes(keys.dtype), Register(code, number(True, BOOL))
    with code.repeat_while(going.live & (seen.live + width < code.integer(keys.shape[0]))):
        better = _overtakes(
            keys[code.name(seen.get()) + lanes(width)], bar.widened(width), descending
        )
        going.set(code.fold_lanes(code.let(better.cast(INT32)), operator.or_).equals(0))
        seen.set(seen.get() + select(going.live, number(width), 0))


def emit_top_k(elements: Elements, algorithm: Sweep, box: Box, scratch: Scratch) -> None:
    """Collects what beats the k-th best so far, and sorts the collection whenever it is full."""
    node = algorithm.anchor
    code, (x,), top = elements.code, node.operands, node.primitive
    assert isinstance(top, packed.TopK)
    keys, order = scratch["keys"], scratch["order"]
    length, room, count = (code.integer(n) for n in (x.shape[-1], order.shape[1], top.count))
    for index in sweep(code, algorithm, box):
        for position in code.vectors(x.shape[-1], code.lanes(x.dtype)):
            keys[position] = elements.read(x, (*index, position))
        source, seen, held = (Register(code, number(0)) for _ in range(3))
        bar = Register(code, keys[0])
        with code.repeat_while(seen.live < length):
            start = code.name(source.get())
            with code.repeat_while((seen.live < length) & (held.live < room)):
                with code.when(seen.get() >= room):
                    _skip_beaten(code, keys, seen, bar.get(), top.descending)
                at = seen.get()
                with code.when(
                    (at < room) | _overtakes(keys[code.name(at)], bar.get(), top.descending)
                ):
                    order[start + code.name(held.get())] = at
                    held.set(held.get() + 1)
                seen.set(at + 1)
            _merge_sort(code, scratch, source, code.name(held.get()), top.descending)
            held.set(count)
            bar.set(keys[code.name(order[code.name(source.get()) + top.count - 1])])
        with code.loop(top.count) as rank:
            elements.finish((*index, rank), order[code.name(source.get()) + rank])


def split_entropy(entropy: Vec, part: Vec) -> Vec:
    """`random.split`, on the int64 words that the frame holds."""
    word: Vec = random.split(entropy.cast(UINT64), part.cast(UINT64))
    return word.cast(INT64)


def _seed(code: KernelCode, draw: prims.Uniform) -> Vec:
    if draw.seed:
        return number(draw.seed & random.ALL_BITS, UINT64)
    entropy = Memory.at(code, code.integer(FRAME.dim), INT64)[frame.ENTROPY]
    return split_entropy(entropy, number(draw.stream)).cast(UINT64)


def emit_uniform(elements: Elements, algorithm: Algorithm, box: Box, scratch: Scratch) -> None:
    node = algorithm.anchor
    code, primitive, size = elements.code, node.primitive, random.STATE_WORDS
    assert isinstance(primitive, prims.Uniform)
    state = Memory.on_stack(code, size, UINT64)
    state[0] = _seed(code, primitive)
    with code.loop(size - 1, 1) as at:
        previous = state[at - 1]
        count = code.integer(at).cast(UINT64)
        state[at] = (previous ^ (previous >> 62)) * random.SEED_MULTIPLIER + count
    with code.loop(node.result.size) as position:
        upper = state[position % size] & (random.ALL_BITS ^ random.LOWER_BITS)
        mixed = code.let(upper | (state[(position + 1) % size] & random.LOWER_BITS))
        far = state[(position + random.MIDDLE_WORD) % size]
        state[position % size] = word = code.let(far ^ (mixed >> 1) ^ (mixed & 1) * random.TWIST)
        for shift, mask in random.TEMPERING:
            word = code.let(word ^ ((word << shift if shift > 0 else word >> -shift) & mask))
        fraction = code.let(word.cast(np.promote_types(primitive.dtype, np.float32)) * 2.0**-64)
        draw = smaller(fraction, primitive.largest).cast(primitive.dtype)
        elements.finish(unravel(position, primitive.shape), code.let(draw))
