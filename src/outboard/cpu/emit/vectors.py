"""Scalars and vectors in generated code. A scalar widens wherever it meets a vector."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt
import tvm
from tvm import tirx

from outboard.ir import DType
from outboard.ir.types import BOOL, INT32, INT64

# Adding this rounds a float32 to an integer, which then sits in its low bits.
ROUNDER = 1.5 * 2**23


@functools.cache
def type_name(dtype: DType, lanes: int = 1) -> str:
    return f"{dtype}x{lanes}" if lanes > 1 else str(dtype)


def _operator(node: Any, *, swap: bool = False, compares: bool = False) -> Callable[..., Vec]:
    def method(self: Vec, other: VecLike) -> Vec:
        a = self.widened(other.lanes) if isinstance(other, Vec) and self.lanes == 1 else self
        a, b = (like(a, other), a) if swap else (a, like(a, other))
        if a.dtype.kind == "u" and node in (tirx.Add, tirx.Sub, tirx.Mul):
            # TVM tells LLVM that nothing overflows. That is true at twice the width, and LLVM
            # narrows the operation again.
            wide = f"int{16 * a.dtype.itemsize}" + (f"x{a.lanes}" if a.lanes > 1 else "")
            signed = np.dtype(f"int{8 * a.dtype.itemsize}")
            exact = node(*(tirx.Cast(wide, x.cast(signed).raw) for x in (a, b)))
            return Vec(tirx.Cast(type_name(a.dtype, a.lanes), exact), a.dtype, a.lanes)
        return Vec(node(a.raw, b.raw), BOOL if compares else a.dtype, a.lanes)

    return method


@dataclass(eq=False, slots=True)
class Vec:
    """An expression. `/` and `%` truncate on integers, and only unsigned ones may overflow."""

    raw: Any
    dtype: DType
    lanes: int = 1
    # Whether it is the result of a `Code.let`, and so free to use again.
    is_settled: bool = False

    __add__, __radd__ = _operator(tirx.Add), _operator(tirx.Add, swap=True)
    __sub__, __rsub__ = _operator(tirx.Sub), _operator(tirx.Sub, swap=True)
    __mul__, __rmul__ = _operator(tirx.Mul), _operator(tirx.Mul, swap=True)
    __truediv__, __rtruediv__ = _operator(tirx.Div), _operator(tirx.Div, swap=True)
    __mod__ = _operator(tirx.Mod)
    __lshift__, __rshift__ = _operator(tirx.LShift), _operator(tirx.RShift)
    __lt__, __gt__ = _operator(tirx.LT, compares=True), _operator(tirx.GT, compares=True)
    __le__, __ge__ = _operator(tirx.LE, compares=True), _operator(tirx.GE, compares=True)

    def equals(self, other: VecLike) -> Vec:
        a, b = (x.cast(INT32) if x.dtype == BOOL else x for x in unify(self, other))
        return Vec(tirx.EQ(a.raw, b.raw), BOOL, a.lanes)

    def __and__(self, other: VecLike) -> Vec:
        return _operator(tirx.And if self.dtype == BOOL else tirx.BitwiseAnd)(self, other)

    def __or__(self, other: VecLike) -> Vec:
        return _operator(tirx.Or if self.dtype == BOOL else tirx.BitwiseOr)(self, other)

    def __xor__(self, other: VecLike) -> Vec:
        return (
            ~self.equals(other) if self.dtype == BOOL else _operator(tirx.BitwiseXor)(self, other)
        )

    def __invert__(self) -> Vec:
        node = tirx.Not if self.dtype == BOOL else tirx.BitwiseNot
        return Vec(node(self.raw), self.dtype, self.lanes)

    def __neg__(self) -> Vec:
        return (-0.0 if self.dtype.kind == "f" else 0) - self

    def __bool__(self) -> bool:
        raise TypeError("generated code branches with Code.when")

    def widened(self, lanes: int) -> Vec:
        assert self.lanes in (1, lanes)
        return (
            self if self.lanes == lanes else Vec(tirx.Broadcast(self.raw, lanes), self.dtype, lanes)
        )

    def repeated(self, lanes: int) -> Vec:
        """All its lanes, again and again. They are broadcast as one word."""
        if self.lanes == 1:
            return self.widened(lanes)
        word = tirx.reinterpret(f"int{8 * self.dtype.itemsize * self.lanes}", self.raw)
        words = tirx.Broadcast(word, lanes // self.lanes)
        return Vec(tirx.reinterpret(type_name(self.dtype, lanes), words), self.dtype, lanes)

    def cast(self, dtype: npt.DTypeLike) -> Vec:
        """Undefined for a float that the integer type cannot hold."""
        if (dtype := np.dtype(dtype)) == self.dtype:
            return self
        if dtype == BOOL:
            return ~self.equals(0)
        if self.dtype == BOOL:
            return select(self, number(1, dtype), 0)
        return Vec(tirx.Cast(type_name(dtype, self.lanes), self.raw), dtype, self.lanes)

    def bits_as(self, dtype: npt.DTypeLike) -> Vec:
        dtype = np.dtype(dtype)
        return Vec(tirx.reinterpret(type_name(dtype, self.lanes), self.raw), dtype, self.lanes)

    def pick(self, lanes: Sequence[int]) -> Vec:
        if list(lanes) == list(range(self.lanes)):
            return self
        copies = -(-len(lanes) // self.lanes)  # TVM wants as many lanes as picks.
        return shuffle([self] * copies, lanes)


VecLike: TypeAlias = Vec | float


@functools.lru_cache(maxsize=4096)
def _integer(value: int, dtype: DType) -> Vec:
    return Vec(tirx.IntImm(type_name(dtype), value), dtype)


def number(value: float, dtype: DType = INT64) -> Vec:
    if dtype.kind == "f":
        return Vec(tirx.FloatImm(type_name(dtype), float(dtype.type(value))), dtype)
    if value >= 2**63:
        return number(int(value) - 2**64).cast(dtype)
    return _integer(int(value), dtype)


def like(model: Vec, x: VecLike) -> Vec:
    """`x` with the lanes of `model`, and with its dtype if `x` is a number."""
    return (x if isinstance(x, Vec) else number(x, model.dtype)).widened(model.lanes)


def unify(*operands: VecLike) -> list[Vec]:
    vectors = [operand for operand in operands if isinstance(operand, Vec)]
    dtype, lanes = vectors[0].dtype, max(vector.lanes for vector in vectors)
    return [(x if isinstance(x, Vec) else number(x, dtype)).widened(lanes) for x in operands]


def select(condition: Vec, then: VecLike, otherwise: VecLike) -> Vec:
    a, b = unify(then, otherwise)
    lanes = max(condition.lanes, a.lanes)
    return Vec(tirx.Select(*(x.widened(lanes).raw for x in (condition, a, b))), a.dtype, lanes)


def larger(a: VecLike, b: VecLike) -> Vec:
    """`b` if either is NaN, which is one instruction on x86."""
    x, y = unify(a, b)
    return select(x > y, x, y)


def smaller(a: VecLike, b: VecLike) -> Vec:
    """`b` if either is NaN."""
    x, y = unify(a, b)
    return select(x < y, x, y)


def join(parts: Sequence[Vec]) -> Vec:
    """The lanes of scalars or vectors, end to end."""
    if len(parts) == 1:
        return parts[0]
    return shuffle(parts, range(sum(x.lanes for x in parts)))


@functools.cache
def _intrinsic_id(name: str) -> Any:
    return tirx.IntImm("uint32", tvm.target.codegen.llvm_lookup_intrinsic_id(f"llvm.{name}"))


@functools.cache
def _pure_call(dtype: DType, lanes: int) -> Callable[[Sequence[Any]], Any]:
    result = tvm.ir.PrimType(type_name(dtype, lanes))
    return functools.partial(
        tvm.ir.Call, tvm.ir.Op.get("tirx.call_llvm_pure_intrin"), ret_ty=result
    )


def intrinsic(name: str, *operands: VecLike) -> Vec:
    """An LLVM intrinsic whose operands and result have one type."""
    first, *_ = vectors = unify(*operands)
    raw = _pure_call(first.dtype, first.lanes)([_intrinsic_id(name), *(x.raw for x in vectors)])
    return Vec(raw, first.dtype, first.lanes)


def dot(name: str, result: Vec, *operands: Vec) -> Vec:
    """An LLVM intrinsic that sums the products of neighbouring lanes, into the type of `result`."""
    raw = _pure_call(result.dtype, result.lanes)([_intrinsic_id(name), *(x.raw for x in operands)])
    return Vec(raw, result.dtype, result.lanes)


def low_bits(rounded: Vec, dtype: DType) -> Vec:
    """The integer that `ROUNDER` left in a float32."""
    return rounded.bits_as("uint32").cast(f"uint{8 * dtype.itemsize}").cast(dtype)


def lowest_bit(x: Vec) -> Vec:
    """The place of the lowest bit that is set. One must be."""
    arguments = _intrinsic_id("cttz"), x.raw, number(True, BOOL).raw
    return Vec(_pure_call(x.dtype, x.lanes)(arguments), x.dtype)


def multiply_add(a: VecLike, b: VecLike, c: VecLike) -> Vec:
    """a * b + c, in one instruction where the CPU has it."""
    x, y, z = unify(a, b, c)
    return intrinsic("fmuladd", x, y, z) if x.dtype.kind == "f" else x * y + z


def fenced(x: Vec) -> Vec:
    """`x`, rounded as it stands."""
    return intrinsic("arithmetic.fence", x)


def external(name: str, dtype: DType, *operands: Vec) -> Vec:
    """A call to a C function of scalars."""
    return Vec(tirx.call_extern(str(dtype), name, *(x.raw for x in operands)), dtype)


def shuffle(sources: Sequence[Vec], picks: Sequence[int]) -> Vec:
    """Lanes of the sources, numbered end to end."""
    numbers = [number(lane, INT32).raw for lane in picks]
    return Vec(tirx.Shuffle([x.raw for x in sources], numbers), sources[0].dtype, len(picks))
