"""Where a run's memory comes from: slots that grow, and one block of constants."""

from __future__ import annotations

from outboard import prims
from outboard.cpu.emit.code import Code
from outboard.cpu.emit.memory import Memory
from outboard.cpu.emit.vectors import select
from outboard.ir import Array
from outboard.ir.types import INT64
from outboard.runtime.artifact import ALIGNMENT, aligned, aligned_zeros


class Constants(dict[prims.Constant, int]):
    """The offset of each in the block. Looking one up adds it."""

    size = 0

    def __missing__(self, constant: prims.Constant) -> int:
        self[constant] = self.size
        self.size += aligned(constant.array.nbytes)
        return self[constant]

    def block(self) -> Array:
        block = aligned_zeros(self.size)
        for constant, offset in self.items():
            array, place = constant.array, block[offset : offset + constant.array.nbytes]
            place.view(array.dtype).reshape(array.shape)[...] = array
        return block


def reserve_function() -> Code:
    """(slot, bytes): makes a slot large enough. It is left empty if that fails, or for -1."""
    code = Code(2)
    slot, size = Memory.at(code, code.parameters[0], INT64), code.parameters[1]
    with code.when((size < 0) | (size >= slot[1])):
        code.call("free", slot[0])
        slot[0], slot[1] = 0, 0
        with code.when(size >= 0):
            capacity = code.let((size / ALIGNMENT + 1) * ALIGNMENT)
            slot[0] = address = code.call("aligned_alloc", ALIGNMENT, capacity, returns=INT64)
            slot[1] = select(address.equals(0), 0, capacity)
    return code
