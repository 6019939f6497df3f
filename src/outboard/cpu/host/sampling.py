"""Generates the test by which a run chooses a sparse kernel: it samples the input for zeros."""

from __future__ import annotations

from outboard.cpu.emit.code import Code, Register
from outboard.cpu.emit.memory import Memory
from outboard.cpu.emit.vectors import Vec, number, select
from outboard.cpu.lanes import lanes
from outboard.cpu.select.products import Sparse
from outboard.ir import dims
from outboard.ir.types import FLOAT32, FLOAT64, INT32, INT64

# A run judges by this many short runs of the input.
_SAMPLES, _SAMPLE_LENGTH = 64, 16
# Multiples of the golden ratio spread evenly over both positions and channels.
_GOLDEN = (5**0.5 - 1) / 2


def is_worth_skipping(code: Code, sparse: Sparse, address: Vec) -> Vec:
    """`address` is that of the product's input."""
    zeros = Memory.on_stack(code, 1, INT64)
    code.call("sample_zeros", address, sparse.x.size, zeros.address)
    enough = zeros[0] >= int(sparse.fewest_zeros * _SAMPLES * _SAMPLE_LENGTH)
    return enough & code.holds(sparse.domain["rows"] >= sparse.fewest_rows)


def sampling_function() -> Code:
    """(address, count, result): samples `count` floats, and stores how many were zero."""
    code = Code(3)
    x = Memory.at(code, code.parameters[0], FLOAT32)
    runs = code.name(code.parameters[1]) // _SAMPLE_LENGTH
    zeros = Register(code, number(0, INT32).widened(_SAMPLE_LENGTH))
    stride = code.name((code.integer(runs).cast(FLOAT64) * _GOLDEN).cast(INT64) | 1)
    with code.loop(dims.minimum(runs, 1) * _SAMPLES) as sample:
        first = code.name(sample * stride % runs) * _SAMPLE_LENGTH
        values = x[first + lanes(_SAMPLE_LENGTH)]
        zeros.set(zeros.get() + select(values.equals(0), number(1, INT32), 0))
    Memory.at(code, code.parameters[2], INT64)[0] = code.fold_lanes(zeros.get(), Vec.__add__)
    return code
