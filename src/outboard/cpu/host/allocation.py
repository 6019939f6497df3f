"""Generates the function that grows a slot."""

from __future__ import annotations

from outboard.cpu.emit.code import Code
from outboard.cpu.emit.memory import Memory
from outboard.cpu.emit.vectors import select
from outboard.ir.types import INT64
from outboard.runtime.artifact import ALIGNMENT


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
