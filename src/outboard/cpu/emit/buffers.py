"""TVM's buffers, and the cells in them that hold a function's variables."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
from tvm import tirx

from outboard.cpu.emit.vectors import number
from outboard.ir import DType
from outboard.ir.types import BOOL, INT32

# TVM gives each buffer debug records that LLVM must carry along, so variables share buffers.
# LLVM still splits those into machine registers.
_CELLS_PER_BUFFER = 16
# For a plain constant index, TVM would write eleven alias records at each access.
_PLACES = [[tirx.Cast("int64", number(k, INT32).raw)] for k in range(_CELLS_PER_BUFFER)]


@functools.cache
def _buffer_type(length: int, element: str, alignment: int) -> Any:
    shape = (number(length).raw,)
    return tirx.decl_buffer(shape, element, "m", layout=None, data_alignment=alignment).ty


def stored_as(dtype: DType) -> DType:
    return np.dtype(np.uint8) if dtype == BOOL else dtype


def declare_buffer(length: int, element: str, alignment: int = -1) -> Any:
    return tirx.Var("m", _buffer_type(length, element, alignment))


class Cells:
    def __init__(self) -> None:
        # The statements that must open the function.
        self.allocations: list[Any] = []
        self._free: dict[str, list[tuple[Any, Any]]] = {}

    def take(self, element: str) -> tuple[Any, Any]:
        """The buffer and the indices of a cell that nothing else uses."""
        if not self._free.get(element):
            buffer = declare_buffer(_CELLS_PER_BUFFER, element)
            self.allocations.append(tirx.AllocBuffer(buffer))
            self._free[element] = [(buffer, place) for place in reversed(_PLACES)]
        return self._free[element].pop()
