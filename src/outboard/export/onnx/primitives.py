"""The primitive that exists only on the way to ONNX."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

from outboard import prims
from outboard.ir import DType, Primitive, Shape, TensorType, Value


@dataclass(frozen=True)
class Operator(Primitive):
    """One output of an ONNX operator."""

    pure: ClassVar[bool] = False  # It has no NumPy meaning to be folded by.
    op_type: str
    attributes: tuple[tuple[str, Any], ...]
    # For each input, whether an operand fills it.
    given: tuple[bool, ...]
    output: int
    dtype: DType
    shape: Shape

    def infer(self, *operands: TensorType) -> TensorType:
        return TensorType(self.dtype, self.shape)


def operator(
    op_type: str, result: TensorType, *inputs: Value | None, output: int = 0, **attributes: Any
) -> Value:
    """Add an ONNX operator to the open graph. None leaves an optional input out."""
    given = tuple(x is not None for x in inputs)
    form = Operator(op_type, tuple(attributes.items()), given, output, result.dtype, result.shape)
    return prims.emit(form, *(x for x in inputs if x is not None))


def attributes_of(value: Value, op_type: str) -> dict[str, Any] | None:
    """The attributes of the operator that gives `value`, if it is of this type."""
    form = value.primitive
    return dict(form.attributes) if isinstance(form, Operator) and form.op_type == op_type else None


def operands_of(value: Value, function: str) -> tuple[Value, ...]:
    """The operands of the elementwise function that gives `value`, or none if another does."""
    return value.operands if value.primitive == prims.Apply(function) else ()
