"""Solves one linear system at a time, in scratch memory."""

from __future__ import annotations

from dataclasses import dataclass

from outboard import prims
from outboard.cpu.emit.code import Register
from outboard.cpu.emit.kernel import KernelCode
from outboard.cpu.emit.memory import Memory
from outboard.cpu.emit.vectors import Vec, intrinsic, multiply_add, number, select
from outboard.cpu.kernels.elements import Elements, Scratch
from outboard.cpu.kernels.loops import sweep
from outboard.cpu.lanes import lanes
from outboard.cpu.select.algorithms import Box, Sweep
from outboard.ir import Dim, dims

# Each stored sum then serves this many multiply-adds.
_ROWS_AT_ONCE = 4


@dataclass(frozen=True)
class _System:
    """Rows of the matrix and then the right side, each padded with zeros to whole vectors."""

    code: KernelCode
    memory: Memory
    size: Dim
    width: int
    # In vectors: where the right side starts, and where a row ends.
    side: Dim
    end: Dim

    def at(self, row: Dim, column: Dim) -> Dim:
        return row * self.end * self.width + column

    def vector(self, row: Dim, place: Dim) -> Dim:
        return self.at(row, place * self.width + lanes(self.width))

    def subtract(self, row: Dim, terms: list[tuple[Vec, Dim]], first: Dim) -> None:
        """Take multiples of other rows from the vectors of `row`, from `first` on."""
        terms = [(self.code.let(-factor), other) for factor, other in terms]
        with self.code.loop(self.end - first, first) as place:
            total = self.memory[self.vector(row, place)]
            for factor, other in terms:
                total = multiply_add(factor, self.memory[self.vector(other, place)], total)
            self.memory[self.vector(row, place)] = total


def _pivot(system: _System, k: Dim) -> Dim:
    """The first row from k on with the largest magnitude in column k."""
    code, memory = system.code, system.memory
    best, largest = Register(code, code.integer(k)), Register(code, number(0, memory.dtype))
    with code.loop(system.size - k, k) as row:
        size = code.let(intrinsic("fabs", memory[system.at(row, k)]))
        wins = code.let(size > largest.get())
        best.set(select(wins, code.integer(row), best.get()))
        largest.set(select(wins, size, largest.get()))
    return code.name(best.get())


def _eliminate(system: _System) -> None:
    """Leaves an upper triangle. What lies below it is rounding noise, and is not read again."""
    code, memory = system.code, system.memory
    with code.loop(system.size) as k:
        first, pivot = code.name(k // system.width), _pivot(system, k)
        with code.loop(system.end - first, first) as place:
            one, other = system.vector(k, place), system.vector(pivot, place)
            memory[one], memory[other] = memory[other], memory[one]
        head = memory[system.at(k, k)]
        with code.loop(system.size - k - 1, k + 1) as row:
            system.subtract(row, [(memory[system.at(row, k)] / head, k)], first)


def _substitute(system: _System, *, forwards: bool) -> None:
    code, memory, size = system.code, system.memory, system.size
    with code.loop(size) as done:
        row = done if forwards else code.name(size - 1 - done)
        start, runs = 0 if forwards else row + 1, code.name(done // _ROWS_AT_ONCE)

        def take(first: Dim, count: int) -> None:
            terms = [(memory[system.at(row, first + k)], first + k) for k in range(count)]
            system.subtract(row, terms, system.side)

        with code.loop(runs) as run:
            take(start + run * _ROWS_AT_ONCE, _ROWS_AT_ONCE)
        with code.loop(done - runs * _ROWS_AT_ONCE, start + runs * _ROWS_AT_ONCE) as other:
            take(other, 1)
        head = memory[system.at(row, row)]
        with code.loop(system.end - system.side, system.side) as place:
            memory[system.vector(row, place)] = memory[system.vector(row, place)] / head


def emit_solve(elements: Elements, algorithm: Sweep, box: Box, scratch: Scratch) -> None:
    node = algorithm.anchor
    code, (a, b), primitive = elements.code, node.operands, node.primitive
    assert isinstance(primitive, prims.Solve)
    (size, count), width, memory = b.shape[-2:], code.lanes(b.dtype), scratch["rows"]
    side = dims.ceildiv(size, width)
    system = _System(code, memory, size, width, side, side + dims.ceildiv(count, width))
    for index in sweep(code, algorithm, box):
        with code.loop(size) as row:
            for x, first, end in (a, 0, side), (b, side, system.end):
                memory[system.vector(row, end - 1)] = 0
                for column in code.vectors(x.shape[-1], width):
                    value = elements.read(x, (*index, row, column))
                    memory[system.at(row, first * width + column)] = value
        if primitive.form == "general":
            _eliminate(system)
        _substitute(system, forwards=primitive.form == "lower")
        with code.loop(size) as row:
            for column in code.vectors(count, width):
                value = memory[system.at(row, side * width + column)]
                elements.finish((*index, row, column), value)
