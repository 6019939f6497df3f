"""What all kernels share: arguments, scratch memory, tasks and failures.

A kernel is a function of (arguments, task, scratch). Sizes of the graph reach it as arguments, so
layers that differ only in those share their code.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeAlias

from outboard.cpu.emit.code import Code
from outboard.cpu.emit.memory import Memory
from outboard.cpu.emit.vectors import Vec, VecLike
from outboard.ir import Dim, DType, Origin, Symbol, Value, dims
from outboard.ir.dims import Atom
from outboard.ir.types import INT64
from outboard.runtime import frame
from outboard.runtime.artifact import ALIGNMENT
from outboard.runtime.targets import Target

THREADS = Symbol("@threads", (1, frame.MOST_THREADS))
FRAME = Symbol("@frame")

# Handing a task to another core costs about as much as this many vector instructions.
_SMALLEST_TASK = 4096
# More tasks than threads let a fast thread take over from a slow one.
_TASKS_PER_THREAD = 8


@dataclass(frozen=True)
class Failure:
    origin: Origin | None
    message: str


Argument: TypeAlias = Value | Dim | Failure


@dataclass(frozen=True)
class Launch:
    """What the driver needs to run a kernel."""

    number: int
    arguments: list[Argument]
    task_count: Dim
    scratch_bytes: Dim


class Kernel(Code):
    def __init__(self, target: Target) -> None:
        super().__init__(3)
        self.target = target
        self.arguments: list[Argument] = []
        self.task_count: Dim = 1
        self.scratch_bytes: Dim = 0
        self._words = Memory.at(self, self.parameters[0], INT64)
        self._memories: dict[Value, Memory] = {}
        self._passed_factors: dict[int, Vec] = {}
        self._task = self.name(self.parameters[1])

    def lanes(self, dtype: DType) -> int:
        return self.target.lanes(dtype)

    def _argument(self, argument: Argument) -> Vec:
        with self.at_entry():
            self.arguments.append(argument)
            return self._words[len(self.arguments) - 1]

    def _atom(self, atom: Atom) -> Vec:
        if atom not in self.remembered and not any(s.name[0] == "#" for s in atom.symbols):
            self.remembered.maps[-1][atom] = self._argument(atom.dim)
        return super()._atom(atom)

    def passed(self, size: Dim) -> Dim:
        """`size` as an argument, even if it is known, so that more layers share this code."""
        with self.at_entry():
            return self.name(self._argument(size))

    @contextmanager
    def passing(self, stride: int) -> Iterator[None]:
        """Like `passed`, wherever a position in here is multiplied by `stride`."""
        self._passed_factors = {stride: self._argument(stride)}
        yield
        self._passed_factors = {}

    def _factor(self, factor: int) -> VecLike:
        return self._passed_factors.get(factor, factor)

    def memory(self, value: Value) -> Memory:
        if value not in self._memories:
            with self.at_entry():
                self._memories[value] = Memory.at(self, self._argument(value), value.dtype)
        return self._memories[value]

    def scratch(self, count: Dim, dtype: DType) -> Memory:
        """Memory that belongs to the running thread. `count` may not depend on the task."""
        offset = 0 if self.scratch_bytes == 0 else self.passed(self.scratch_bytes)
        self.scratch_bytes += dims.ceildiv(count * dtype.itemsize, ALIGNMENT) * ALIGNMENT
        with self.at_entry():
            return Memory.at(self, self.parameters[2] + self.integer(offset), dtype)

    def fail_if(self, condition: Vec | Dim, failure: Failure, *details: Dim) -> None:
        with self.when(condition):
            words = Memory.at(self, self.integer(FRAME.dim), INT64)
            words[frame.FAILURE] = self._argument(failure)
            for place, detail in enumerate(details):
                words[frame.DETAILS + place] = detail
            self.exit()

    @staticmethod
    def wanted_tasks(instructions: Dim) -> Dim:
        most = dims.choose(THREADS.dim - 2, _TASKS_PER_THREAD * THREADS.dim, 1)
        return dims.clamp(instructions // _SMALLEST_TASK, 1, most)

    def task_index(self, counts: tuple[Dim, ...]) -> tuple[Dim, ...]:
        """Ask for a grid of tasks, and return this one's place in it."""
        self.task_count = dims.product(counts)
        rest, index = self._task, list[Dim]()
        for size in reversed(counts):
            # Atoms are ordered by their digests, which would make equal code differ.
            count = size if isinstance(size, int) else self.passed(size)
            index.insert(0, 0 if count == 1 else self.name(rest % count))
            rest = self.name(rest // count)
        return tuple(index)

    def share(self, total: Dim, parts: Dim, part: Dim) -> tuple[Dim, Dim]:
        """The start and length of one of `parts` nearly equal runs."""
        if parts == 1:
            return 0, total
        start = self.name(part * total // parts)
        return start, self.name((part + 1) * total // parts - start)

    def divide(self, total: Dim, instructions_each: Dim) -> tuple[Dim, Dim]:
        """Spread `total` equal units of work over tasks; returns this task's start and length."""
        parts = dims.minimum(self.wanted_tasks(total * instructions_each), dims.maximum(total, 1))
        return self.share(total, parts, *self.task_index((parts,)))
