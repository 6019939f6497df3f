"""Builds one function, statement by statement. Positions and counts are `Dim`s."""

from __future__ import annotations

import functools
import itertools
import operator
from collections import ChainMap
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import tvm
from tvm import tirx

from outboard.cpu.emit.buffers import Cells, stored_as
from outboard.cpu.emit.llvm import Function
from outboard.cpu.emit.vectors import (
    Vec,
    VecLike,
    external,
    larger,
    like,
    number,
    select,
    shuffle,
    smaller,
    type_name,
)
from outboard.cpu.lanes import lanes
from outboard.errors import OperandError
from outboard.ir import Condition, Dim, DType, Symbol, dims
from outboard.ir.dims import SIZE, Atom, Bounds, Call
from outboard.ir.types import INT32, INT64

_FREE_TO_REPEAT = frozenset([tirx.Var, tirx.IntImm, tirx.FloatImm])


class Register:
    """A variable, which LLVM keeps in a machine register."""

    def __init__(self, code: Code, initial: Vec) -> None:
        self._code, self._stored = code, stored_as(initial.dtype)
        self._buffer, self._place = code.cells.take(type_name(self._stored, initial.lanes))
        loaded = Vec(tirx.BufferLoad(self._buffer, self._place), self._stored, initial.lanes)
        # Reads the variable anew wherever it is used.
        self.live = loaded.cast(initial.dtype)
        self.set(initial)

    def get(self) -> Vec:
        return self._code.let(self.live)

    def set(self, value: VecLike) -> None:
        stored = like(self.live, value).cast(self._stored)
        self._code.add(tirx.BufferStore(self._buffer, stored.raw, self._place))


class Code:
    """The function takes int64 parameters and returns an int32 zero."""

    def __init__(self, parameter_count: int) -> None:
        self.parameters = [Vec(tirx.Var("p", "int64"), INT64) for _ in range(parameter_count)]
        self._blocks: list[list[Any]] = [[]]
        # What has been computed in the open blocks, and so can be used again.
        self.remembered: ChainMap[Hashable, Vec] = ChainMap()
        self._names = itertools.count()
        self.cells = Cells()

    def add(self, statement: Any) -> None:
        self._blocks[-1].append(statement)

    def let(self, value: Vec) -> Vec:
        """Compute `value` here, once."""
        if value.is_settled or type(value.raw) in _FREE_TO_REPEAT:
            return value
        # Not a Bind: TVM's code generator expands those into each other, in exponential time.
        return Vec(Register(self, value).live.raw, value.dtype, value.lanes, is_settled=True)

    def call(self, name: str, *arguments: Vec | Dim, returns: DType = INT32) -> Vec:
        return self.let(external(name, returns, *map(self.integer, arguments)))

    def exit(self) -> None:
        self.add(tirx.Return(number(0, INT32).raw))

    def fold_lanes(self, vector: Vec, merge: Callable[[Vec, Vec], Vec]) -> Vec:
        """Combine all the lanes, whose count is a power of two."""
        while (half := vector.lanes // 2) > 0:
            halves = (self.let(vector.pick(range(k, k + half))) for k in (0, half))
            vector = self.let(merge(*halves))
        return vector

    def transposed(self, rows: Sequence[Vec]) -> list[Vec]:
        """The columns of a block of vectors. Each round swaps squares of half the side."""
        height, width = len(rows), rows[0].lanes
        side = 1 << (max(height, width) - 1).bit_length()
        filled = [min(lane, width - 1) for lane in range(side)]
        block = [self.let(rows[min(k, height - 1)].pick(filled)) for k in range(side)]
        for step in (side >> k for k in range(1, side.bit_length())):
            low = [lane + side - step if lane & step else lane for lane in range(side)]
            for k in (k for k in range(side) if not k & step):
                pair = block[k], block[k + step]
                block[k], block[k + step] = (
                    self.let(shuffle(pair, [lane + extra for lane in low])) for extra in (0, step)
                )
        return [column.pick(range(height)) for column in block[:width]]

    def name(self, value: Vec | Dim, bounds: Bounds = SIZE) -> Dim:
        """An int64 scalar as a symbol, which the algebra will not look into."""
        if isinstance(value, int):
            return value
        symbol = Symbol(f"#{next(self._names)}", bounds)
        self.define(symbol, self.integer(value))
        return symbol.dim

    def define(self, symbol: Symbol, value: Vec) -> None:
        self.remembered[symbol] = self.let(value)

    def integer(self, dim: Vec | Dim) -> Vec:
        if isinstance(dim, Vec):
            return dim
        if not dims.fits_64_bits(dim):
            raise OperandError("an attribute is so large that a size overflows. Correct the model.")
        if isinstance(dim, int):
            return number(dim)
        # Unrolled code has many positions that differ by a constant.
        if constant := dim.terms.get((), 0):
            return self.integer(dim - constant) + constant
        if atom := dims.as_atom(dim):
            return self._atom(atom)
        if dim not in self.remembered:
            terms = []
            for atoms, factor in dim.terms.items():
                term = functools.reduce(operator.mul, map(self._atom, atoms))
                terms.append(term if factor == 1 else term * self._factor(factor))
            self.remembered[dim] = self.let(functools.reduce(operator.add, terms))
        return self.remembered[dim]

    def _factor(self, factor: int) -> VecLike:
        return factor

    def _atom(self, atom: Atom) -> Vec:
        if atom not in self.remembered:
            assert isinstance(atom, Call), f"{atom} has no value here"
            self.remembered[atom] = self.let(self._evaluate(atom))
        return self.remembered[atom]

    def _evaluate(self, call: Call) -> Vec:
        a, b, *rest = operands = [self.integer(argument) for argument in call.arguments]
        match call.function:
            case "max":
                return larger(a, b)
            case "min":
                return smaller(a, b)
            case "choose":
                return select(a >= 0, b, rest[0])
            case "broadcast":
                return functools.reduce(lambda x, y: select(y.equals(1), x, y), operands)
        numerator, divisor = call.arguments
        if isinstance(divisor, int) and divisor.bit_count() == 1:
            return a >> (divisor.bit_length() - 1)
        if dims.proven(numerator >= 0) and dims.proven(divisor >= 0):
            quotient = (a.cast("uint64") / larger(b, 1).cast("uint64")).cast(INT64)
        else:
            quotient = self.floor_divide(a, b)
        return select(b.equals(0), 0, quotient)

    def truncating_divide(self, a: Vec, b: Vec) -> Vec:
        """Never traps: the CPU would on a divisor of 0, and of -1 under the lowest integer."""
        if a.dtype.kind == "u":
            return self.let(a / larger(b, 1))
        quotient = a / select(b.equals(0) | b.equals(-1), 1, b)
        negated = (-a.cast(f"u{a.dtype}")).cast(a.dtype)
        return self.let(select(b.equals(-1), negated, quotient))

    def floor_divide(self, a: Vec, b: Vec) -> Vec:
        quotient = self.truncating_divide(a, b)
        rounded_up = ~(quotient * b).equals(a) & ((a < 0) ^ (b < 0))
        return self.let(quotient - rounded_up.cast(a.dtype))

    def holds(self, condition: Vec | Condition) -> Vec:
        return (
            condition if isinstance(condition, Vec) else self.integer(dims.margin(condition)) >= 0
        )

    @contextmanager
    def at_entry(self) -> Iterator[None]:
        """What is added here runs first, and is known everywhere."""
        saved = self._blocks, self.remembered
        self._blocks, self.remembered = self._blocks[:1], ChainMap(self.remembered.maps[-1])
        yield
        self._blocks, self.remembered = saved

    @contextmanager
    def loop(self, count: Dim, start: Dim = 0) -> Iterator[Dim]:
        """Yields start, start + 1, ..., `count` times."""
        if count == 1:
            yield start
            return
        counter, extent = Register(self, number(0)), self.let(self.integer(count))
        with self.repeat_while(counter.live < extent):
            yield start + self.name(counter.live, (0, max(dims.bounds(count)[1] - 1, 0)))
            counter.set(counter.live + 1)

    @contextmanager
    def loops(self, counts: tuple[Dim, ...]) -> Iterator[tuple[Dim, ...]]:
        if not counts:
            yield ()
            return
        with self.loop(counts[0]) as first, self.loops(counts[1:]) as rest:
            yield (first, *rest)

    @contextmanager
    def repeat_while(self, condition: Vec) -> Iterator[None]:
        """`condition` is evaluated before each trip, so it must not come from `let`."""
        # Every loop and branch is a While. TVM marks a For or an If as taken a million to one;
        # nested, those odds overflow in LLVM, which then spills the innermost loop's registers.
        with self._nested(body := list[Any]()):
            yield
        self.add(tirx.While(condition.raw, *body))

    @contextmanager
    def _nested(self, finished: list[Any]) -> Iterator[None]:
        self._blocks.append([])
        self.remembered = self.remembered.new_child()
        yield
        self.remembered = self.remembered.parents
        finished.append(_sequence(self._blocks.pop()))

    @contextmanager
    def when(self, condition: Vec | Condition) -> Iterator[None]:
        if not isinstance(condition, Vec) and dims.proven(condition):
            yield
            return
        pending = Register(self, self.holds(condition))
        with self.repeat_while(pending.live):
            yield
            pending.set(False)

    def either(self, condition: Vec | Condition) -> Iterator[bool]:
        """Yields True inside the block that runs if `condition` holds, then False in the other."""
        if not isinstance(condition, Vec) and (dims.proven(condition) or dims.refuted(condition)):
            yield dims.proven(condition)
            return
        holds = self.let(self.holds(condition))
        for outcome in (True, False):
            with self.when(holds if outcome else ~holds):
                yield outcome

    def rarely(self, condition: Vec) -> Iterator[bool]:
        """Like `either`, but with odds, so that deep loops in the rare arm get no registers."""
        arms: list[Any] = []
        for outcome in (False, True):
            with self._nested(arms):
                yield outcome
        self.add(tirx.IfThenElse((~condition).raw, *arms))

    def vectors(
        self, count: Dim, width: int, start: Dim = 0, remainder: Dim | None = None
    ) -> Iterator[Dim]:
        """Cover `count` positions: yields once for whole vectors, and once for what is left.

        `remainder` is the caller's word that count % width is either that or zero.
        """
        whole, left = count // width, count % width
        if whole != 0:
            with self.loop(whole) as step:
                yield start + step * width + lanes(width)
        remainder = left if remainder is None or isinstance(left, int) else remainder
        if not isinstance(remainder, int):
            with self.loop(self.name(left, (0, width - 1)), start + whole * width) as position:
                yield position
        elif remainder:
            with self.when(left > 0):
                yield start + whole * width + lanes(remainder)

    def finish(self, llvm_ir: str | None = None) -> Function:
        """The function, with any LLVM IR that it calls linked in."""
        body = _sequence(self.cells.allocations + self._blocks[0])
        if llvm_ir:
            body = tirx.AttrStmt(0, "pragma_import_llvm", tvm.ir.StringImm(llvm_ir), body)
        parameters = [parameter.raw for parameter in self.parameters]
        return Function(tirx.PrimFunc(parameters, body, tvm.ir.PrimType("int32")))


def _sequence(statements: list[Any]) -> Any:
    if len(statements) > 1:
        return tirx.SeqStmt(statements)
    return statements[0] if statements else tirx.Evaluate(number(0, INT32).raw)
