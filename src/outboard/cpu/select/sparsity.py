"""Which products get a second kernel that skips zeros, and how a run chooses between the two."""

from __future__ import annotations

import numpy as np

from outboard import prims
from outboard.cpu.emit.code import Code, Register
from outboard.cpu.emit.memory import Memory
from outboard.cpu.emit.vectors import Vec, number, select
from outboard.cpu.lanes import lanes
from outboard.cpu.packed import PackedConv, PackedMatmul, is_deep
from outboard.cpu.schedule.fusion import Group
from outboard.ir import Dim, Node, Value, dims
from outboard.ir.types import FLOAT32, FLOAT64, INT32, INT64
from outboard.passes.patterns import rectified, uniform_value

# One word of flags covers this many channels.
FLAGS = 64
# Eight sums keep both multiply-add units busy, and twelve fit the fewest registers.
_FEWEST_SUMS, _MOST_SUMS = 8, 12
# With fewer rows, too little work is left to hide the fetching of the weights.
_FEWEST_ROWS = 32
# Skipping needs a load for each product, so it pays only if this share of the inputs is zero.
# More must be to beat a large tile, which loads less.
_FEWEST_ZEROS, _FEWEST_ZEROS_FOR_LARGE_TILES = 0.3, 0.4
# A run judges by this many short runs of the input.
_SAMPLES, _SAMPLE_LENGTH = 64, 16
# Multiples of the golden ratio spread evenly over both positions and channels.
_GOLDEN = (5**0.5 - 1) / 2


def _is_rectified(x: Value) -> bool:
    """Whether `x` holds the zeros that a ReLU left."""
    while True:
        match x.primitive:
            case prims.Apply("maximum"):
                return 0 in map(uniform_value, x.operands)
            case prims.Apply("minimum") | prims.Pool("maximum") | prims.Concat() | prims.Reshape():
                x = x.operands[0]
            case _:
                return rectified(x) is not None


def panels_at_once(product: Node) -> int | None:
    """How many panels one row is multiplied with, if any number fills the registers well."""
    assert isinstance(product.primitive, PackedMatmul | PackedConv)
    vectors, panels = product.primitive.tile.vectors, dims.static(product.operands[1].shape[-3])
    counts = range(-(-_FEWEST_SUMS // vectors), min(_MOST_SUMS // vectors, panels) + 1)
    # Fetching an input costs about as much as half a vector's product.
    return min(counts, key=lambda n: -(-panels // n) * (n * vectors + 0.5), default=None)


def _spare_rows(product: Node) -> Dim:
    return dims.product(product.result.shape[:-1]) - _FEWEST_ROWS


def may_skip_zeros(group: Group) -> bool:
    if group.anchor is None or not isinstance(group.anchor.primitive, PackedMatmul | PackedConv):
        return False
    x, weights = group.anchor.operands
    if x.dtype != FLOAT32 or x not in group.inputs or not _is_rectified(x):
        return False
    # Groups, phases and batches of matrices each have weights of their own.
    if (array := prims.known(weights)) is None or dims.product(weights.shape[:-3]) != 1:
        return False
    if is_deep(weights.shape[-2], x.dtype):
        return False
    # A layer on pooled features is rarely given enough rows to repay a second kernel.
    is_pooled = x.rank > 2 and dims.product(x.shape[1:-1]) == 1
    if is_pooled or dims.refuted(_spare_rows(group.anchor)) or not dims.proven(x.shape[-1] - FLAGS):
        return False
    # Zero times an infinite weight is NaN, so that product cannot be skipped.
    return panels_at_once(group.anchor) is not None and bool(np.isfinite(array).all())


def is_worth_skipping(code: Code, product: Node, address: Vec) -> Vec:
    """Decides at run time, given where the product's input is."""
    assert isinstance(product.primitive, PackedMatmul | PackedConv)
    tile, zeros = product.primitive.tile, Memory.on_stack(code, 1, INT64)
    is_large = tile.rows * tile.vectors > _MOST_SUMS
    share = _FEWEST_ZEROS_FOR_LARGE_TILES if is_large else _FEWEST_ZEROS
    code.call("sample_zeros", address, product.operands[0].size, zeros.address)
    enough = zeros[0] >= int(share * _SAMPLES * _SAMPLE_LENGTH)
    return enough & code.holds(_spare_rows(product))


def sampling_function() -> Code:
    """(address, count, result): samples `count` floats, and stores how many were zero."""
    code = Code(3)
    x, runs = (
        Memory.at(code, code.parameters[0], FLOAT32),
        code.name(code.parameters[1]) // _SAMPLE_LENGTH,
    )
    zeros = Register(code, number(0, INT32).widened(_SAMPLE_LENGTH))
    stride = code.name((code.integer(runs).cast(FLOAT64) * _GOLDEN).cast(INT64) | 1)
    with code.loop(dims.minimum(runs, 1) * _SAMPLES) as sample:
        first = code.name(sample * stride % runs) * _SAMPLE_LENGTH
        values = x[first + lanes(_SAMPLE_LENGTH)]
        zeros.set(zeros.get() + select(values.equals(0), number(1, INT32), 0))
    Memory.at(code, code.parameters[2], INT64)[0] = code.fold_lanes(zeros.get(), Vec.__add__)
    return code
