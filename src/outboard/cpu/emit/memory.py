"""Memory in generated code.

LLVM is told that two `Memory` objects never overlap, so use one object for one block.
"""

from __future__ import annotations

from typing import Any

from tvm import tirx

from outboard.cpu.emit.buffers import declare_buffer, stored_as
from outboard.cpu.emit.code import Code, Register
from outboard.cpu.emit.vectors import Vec, join, number, type_name
from outboard.cpu.lanes import lane_in
from outboard.ir import Dim, DType, Shape, dims
from outboard.ir.types import INT32, INT64
from outboard.runtime.abi import ALIGNMENT

_ANY_LENGTH = 1 << 48


class Memory:
    """Elements of one dtype. An offset that holds a lane loads or stores a vector."""

    def __init__(self, code: Code, dtype: DType, buffer: Any, shape: Shape = ()) -> None:
        self._code, self.dtype, self._buffer, self.shape = code, dtype, buffer, shape

    @staticmethod
    def at(code: Code, address: Vec, dtype: DType, shape: Shape = ()) -> Memory:
        buffer = declare_buffer(_ANY_LENGTH, type_name(stored_as(dtype)), dtype.itemsize)
        pointer = tirx.reinterpret(tirx.buffer_data_pointer_type(buffer), address.raw)
        code.add(tirx.DeclBuffer(buffer, data=pointer))
        return Memory(code, dtype, buffer, shape)

    @staticmethod
    def on_stack(code: Code, length: int, dtype: DType) -> Memory:
        buffer = declare_buffer(length, type_name(stored_as(dtype)), 64)
        code.add(tirx.AllocBuffer(buffer))
        return Memory(code, dtype, buffer)

    @property
    def address(self) -> Vec:
        first = tirx.address_of(tirx.BufferLoad(self._buffer, [number(0).raw]))
        return Vec(tirx.reinterpret("int64", first), INT64)

    def _index(self, first: Dim, lanes: int) -> Any:
        start = self._code.integer(first).raw
        return tirx.Ramp(start, number(1).raw, lanes) if lanes > 1 else start

    def _run(self, first: Dim, lanes: int) -> Vec:
        raw = tirx.BufferLoad(self._buffer, [self._index(first, lanes)])
        return self._code.let(Vec(raw, stored_as(self.dtype), lanes).cast(self.dtype))

    def prefetch(self, offset: Dim, count: int = 1) -> None:
        """Start bringing elements into the cache. It is harmless if they do not exist."""
        for line in range(0, count, ALIGNMENT // self.dtype.itemsize):
            element = tirx.BufferLoad(self._buffer, [self._index(offset + line, 1)])
            for_reading, every_level, data = (number(n, INT32).raw for n in (0, 3, 1))
            hint = (tirx.address_of(element), for_reading, every_level, data)
            self._code.add(tirx.Evaluate(tirx.call_llvm_intrin("void", "llvm.prefetch", *hint)))

    def __getitem__(self, offset: Dim) -> Vec:
        if (lane := lane_in(offset)) is None:
            return self._run(offset, 1)
        first, stride = lane.fix(offset, 0), lane.stride(offset)
        if stride == 1:
            return self._run(first, lane.width)
        if stride == -1:
            return self._run(first - lane.width + 1, lane.width).pick(range(lane.width)[::-1])
        result = Register(self._code, number(0, self.dtype).widened(lane.width))
        # A stride of 1 may show only at run time, as when two unknown sizes broadcast.
        adjacent = stride is not None and dims.equal(stride, 1)
        for is_adjacent in self._code.either(adjacent):
            scalars = (self._run(lane.fix(offset, k), 1) for k in range(lane.width))
            result.set(self._run(first, lane.width) if is_adjacent else join(list(scalars)))
        return result.get()

    def __setitem__(self, offset: Dim, value: Vec | Dim | float) -> None:
        if isinstance(value, dims.Expr):
            value = self._code.integer(value)
        value = value if isinstance(value, Vec) else number(value, self.dtype)
        lane = lane_in(offset)
        if lane and lane.stride(offset) != 1:
            vector = self._code.let(value.widened(lane.width))
            for k in range(lane.width):
                self[lane.fix(offset, k)] = vector.pick([k])
            return
        first, lanes = (lane.fix(offset, 0), lane.width) if lane else (offset, 1)
        stored = value.cast(stored_as(self.dtype)).widened(lanes)
        self._code.add(tirx.BufferStore(self._buffer, stored.raw, [self._index(first, lanes)]))
