"""Writes arguments as the 64-bit words that `include/outboard/arguments.h` reads."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from outboard.custom.declarations import Slot
from outboard.ir import Array

# Change it whenever the words change their meaning. A saved library that has another is rebuilt.
INTERFACE = "interface 1"
# In the order of paddle::DataType.
DTYPE_NAMES = (
    *("undefined", "bool", "uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64"),
    *("int64", "float32", "float64", "complex64", "complex128", "pstring", "float16", "bfloat16"),
)
_NUMBERS = {"float": "=f4x", "double": "=d"}


class Words:
    def __init__(self) -> None:
        self._data = bytearray()

    def add(self, *integers: int) -> None:
        self._data += struct.pack(f"={len(integers)}q", *integers)

    def write(self, type: str, value: Any) -> None:
        """`type` is C++'s. A Tensor is given as its dtype, its rank, and whether it is in place."""
        container, _, element = type[:-1].partition("<")
        if container == "optional":
            self.add(value is not None)
            if value is not None:
                self.write(element, value)
        elif container == "std::vector":
            self.add(len(value or ()))
            for item in value or ():
                self.write(element, item)
        elif type == "std::string":
            self.add(len(encoded := value.encode()))
            self._data += encoded + bytes(-len(encoded) % 8)
        elif type == "Tensor":
            self.write("DataType", value[0])
            self.add(*value[1:])
        elif type == "DataType":
            self.add(0 if value is None else DTYPE_NAMES.index(value.name))
        else:
            self._data += struct.pack(_NUMBERS.get(type, "=q"), value)

    def write_slot(self, type: str, slot: Slot, items: Sequence[Any]) -> None:
        """One parameter, which holds an item for each of the slot's tensors."""
        self.write(type, None if not items else items if slot.is_list else items[0])

    def finish(self) -> Array:
        return np.frombuffer(self._data, np.int64).copy()
