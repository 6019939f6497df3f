"""The elementwise primitives that give a quantised tensor's levels, as vector code."""

from __future__ import annotations

import operator
from functools import reduce

import numpy as np

from outboard.cpu.emit.code import Code
from outboard.cpu.emit.vectors import (
    Vec,
    dot,
    intrinsic,
    join,
    larger,
    nearest_integer,
    number,
    smaller,
)
from outboard.cpu.packed import ALMOST_HALF, Lookup, RoundToByte
from outboard.ir.types import INT8, INT32

# `vpshufb` looks up this many bytes, in a table of half as many.
_LANES, _ROW = 32, 16


def round_to_byte(rounding: RoundToByte, x: Vec) -> Vec:
    (low, high), offset, limits = rounding.bounds, rounding.offset, np.iinfo(rounding.dtype)
    if rounding.ties_away:
        x = larger(smaller(high, x), low)
        level = (x + (intrinsic("copysign", ALMOST_HALF, x) if low else ALMOST_HALF)).cast(INT32)
    else:
        level = nearest_integer(smaller(high, x))
        level = level if low == limits.min and not offset else larger(level, low)
    level = level + offset if offset else level
    # These bounds cost nothing: the instructions that narrow a vector saturate.
    return smaller(larger(level, limits.min), limits.max).cast(rounding.dtype)


def look_up(code: Code, lookup: Lookup, x: Vec) -> Vec:
    """A shuffle reads one row of the table, and gives 0 for a negative index.

    The index falls by a row at each step, so a level meets every row up to its own. Each row holds
    its difference from the one before. The table's second half has the top bit inverted.
    """
    halves = np.frombuffer(lookup.table, INT8).reshape(2, -1, _ROW)
    differences = halves ^ np.pad(halves, [(0, 0), (1, 0), (0, 0)])[:, :-1]

    def found(levels: Vec) -> Vec:
        terms = list[Vec]()
        for rows, index in zip(differences, (levels, levels ^ -128), strict=True):
            for row in np.tile(rows, _LANES // _ROW):
                table = join([number(entry, INT8) for entry in row])
                terms.append(code.let(dot("x86.avx2.pshuf.b", index, table, index)))
                index = code.let(intrinsic("ssub.sat", index, _ROW))
        return reduce(operator.xor, terms)

    x, starts = code.let(x.bits_as(INT8)), range(0, x.lanes, _LANES)
    parts = (x.pick([min(start + k, x.lanes - 1) for k in range(_LANES)]) for start in starts)
    return (
        join([found(code.let(part)) for part in parts]).pick(range(x.lanes)).bits_as(lookup.dtype)
    )
