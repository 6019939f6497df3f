"""Primitives that exist only on the way to Relax."""

from __future__ import annotations

from dataclasses import dataclass

from outboard.errors import OperandError
from outboard.ir import Array, Primitive, TensorType


@dataclass(frozen=True)
class Checked(Primitive):
    """Its first operand. The run fails if an element of the second is true.

    The failure may come some operations later, so the first operand must be harmless to use.
    """

    message: str

    def infer(self, x: TensorType, faults: TensorType) -> TensorType:
        return x

    def evaluate(self, x: Array, faults: Array) -> Array:
        if faults.any():
            raise OperandError(self.message)
        return x
