"""The two kinds of rule, and what they are given. None stands for a zero that is never built."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Primitive, Value

Tangent: TypeAlias = Value | None


@dataclass(frozen=True)
class Push:
    """A node on the way forward. At least one operand has a tangent."""

    operands: Sequence[Value]
    tangents: Sequence[Tangent]
    results: Sequence[Value]
    # Whether the tangents are built only to be transposed.
    for_reverse: bool

    @property
    def x(self) -> Value:
        return self.operands[0]

    @property
    def dx(self) -> Value:
        return self.tangent(0)

    @property
    def result(self) -> Value:
        return self.results[0]

    def tangent(self, index: int) -> Value:
        return dense(self.tangents[index], self.operands[index])


@dataclass(frozen=True)
class Pull:
    """A linear node on the way back. Of its `linear` operands, only the types may be used."""

    operands: Sequence[Value]
    linear: Sequence[bool]
    cotangents: Sequence[Tangent]

    @property
    def x(self) -> Value:
        return self.operands[0]

    @property
    def cotangent(self) -> Value:
        (only,) = self.cotangents
        assert only is not None
        return only


@functools.singledispatch
def jvp(primitive: Primitive, at: Push) -> Tangent | Sequence[Tangent]:
    """The tangent of the result, or of each. It must be linear in the operands' tangents."""
    raise OperandError(f"{primitive.name} has no derivative.")


@functools.singledispatch
def transpose(primitive: Primitive, at: Pull) -> Tangent | Sequence[Tangent]:
    """The cotangents of the first operands. Those of operands that are not linear are ignored."""
    raise AssertionError(f"a jvp rule used {primitive.name}, which has no transpose")


def linear(primitive: Primitive, at: Push) -> Value:
    """The jvp rule of a primitive that is linear in its float operands together."""
    operands = (at.tangent(i) if x.dtype.kind == "f" else x for i, x in enumerate(at.operands))
    return prims.emit(primitive, *operands)


def dense(tangent: Tangent, like: Value) -> Value:
    return prims.full_like(like, 0) if tangent is None else tangent


def total(terms: Iterable[Tangent]) -> Tangent:
    present = [term for term in terms if term is not None]
    return sum(present[1:], present[0]) if present else None


def listed(answer: Tangent | Sequence[Tangent]) -> Sequence[Tangent]:
    return answer if isinstance(answer, Sequence) else [answer]
