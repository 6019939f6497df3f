"""Operators on plain tensors that files also apply to arrays and to complex tensors."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from outboard import prims
from outboard.errors import OperandError
from outboard.ir.tensor import unwrap
from outboard.ir.types import FLOAT64
from outboard.ops import array_slice, array_slice_one
from outboard.ops.compounds import Complex, TensorArray, map_parts
from outboard.ops.schema import Schema

_COPIES = frozenset(["memcpy", "share_data", "print"])
_MOVES = frozenset(["flatten", "flip", "reshape", "slice", "squeeze", "transpose", "unsqueeze"])


def lower_overloaded(
    schema: Schema,
    arguments: Mapping[str, Any],
    lower: Callable[[Mapping[str, Any]], Any],
    *,
    gives_array: bool,
) -> Any:
    """The operator's results. `lower` is its usual rule, which refuses what it cannot take."""
    first = schema.arguments[0] if schema.arguments else None
    x = arguments.get(first.name) if first and first.type == "Tensor" else None
    if first is None or not isinstance(x, TensorArray | Complex):
        return lower(arguments)
    if schema.name in _COPIES:
        return x
    if isinstance(x, TensorArray) and schema.name == "slice":
        if gives_array:
            return map_parts(unwrap, array_slice(x, arguments["starts"], arguments["ends"]))
        return unwrap(array_slice_one(x, arguments["starts"]))
    if isinstance(x, Complex) and schema.name in _MOVES:
        return Complex(*(lower({**arguments, first.name: part}) for part in (x.real, x.imag)))
    if isinstance(x, Complex) and schema.name == "abs":
        # The squares of float32 cannot overflow in the wider type.
        real, imag = (prims.cast(part, FLOAT64) for part in (x.real, x.imag))
        return prims.cast(prims.apply("sqrt", real * real + imag * imag), x.real.dtype)
    raise not_plain("its operand", x)


def not_plain(what: str, content: TensorArray | Complex) -> OperandError:
    way_out = "Take its `real` and `imag` parts" if isinstance(content, Complex) else "Stack it"
    return OperandError(
        f"{what} is {content}, where Outboard takes a plain one only. "
        f"{way_out} first, and export again."
    )
