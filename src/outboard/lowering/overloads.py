"""What files apply plain operators to besides plain tensors: arrays, complex ones and bfloat16."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from outboard import prims
from outboard.errors import OperandError
from outboard.formats.dtypes import BFLOAT16
from outboard.ir import Value
from outboard.ir.tensor import unwrap
from outboard.ir.types import FLOAT32, FLOAT64
from outboard.lowering.numeric import is_finite
from outboard.ops import array_slice, array_slice_one
from outboard.ops.compounds import Complex, TensorArray, map_parts
from outboard.ops.dispatch import COMPLEX_RULES
from outboard.ops.schema import Schema, Version

_COPIES = frozenset(["memcpy", "share_data", "print"])
_BFLOAT16_BITS = 8


def lower_overloaded(
    schema: Schema,
    arguments: Mapping[str, Any],
    lower: Callable[[Mapping[str, Any]], Any],
    writer: Version,
    *,
    gives_array: bool,
) -> Any:
    """The operator's results. `lower` is its usual rule, which refuses what it cannot take."""
    if arguments.get("dtype") is BFLOAT16:
        result = lower({**arguments, "dtype": FLOAT32})
        return _as_bfloat16(result, writer) if isinstance(result, Value) else result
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
    if isinstance(x, Complex) and schema.name in COMPLEX_RULES:
        return lower(arguments)
    raise not_plain("its operand", x)


def _as_bfloat16(x: Value, writer: Version) -> Value:
    """float32 with bfloat16's precision. Paddle 2 rounds towards 0, and Paddle 3 to the nearest."""

    def nearest(x: Value) -> Value:
        """Veltkamp's splitting."""
        spread = x * 2.0 ** (np.finfo(FLOAT64).nmant + 1 - _BFLOAT16_BITS) + x
        return spread - (spread - x)

    rounded = nearest(exact := prims.cast(x, FLOAT64))
    if writer < (3, 0):
        # More than half of the gap to the next smaller number, and less than one and a half.
        smaller = nearest(rounded * (1 - 1.01 * 2.0**-_BFLOAT16_BITS))
        rounded = prims.select(abs(rounded) > abs(exact), smaller, rounded)
    return prims.select(is_finite(x), prims.cast(rounded, FLOAT32), x)


def not_plain(what: str, content: TensorArray | Complex) -> OperandError:
    way_out = "Take its `real` and `imag` parts" if isinstance(content, Complex) else "Stack it"
    return OperandError(
        f"{what} is {content}, where Outboard takes a plain one only. "
        f"{way_out} first, and export again."
    )
