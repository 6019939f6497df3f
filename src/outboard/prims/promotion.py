"""Python's binary operators on a user's tensors, and the dtype that each computes in."""

from __future__ import annotations

import numpy as np

from outboard.errors import OperandError
from outboard.ir import Array, DType, Value, dims
from outboard.ir.types import BOOL, FLOAT32, FLOAT64, INT64
from outboard.prims.contraction import matmul
from outboard.prims.core import constant, from_sizes, require_same_dtype
from outboard.prims.elementwise import apply, cast

_MIRRORED = {"greater": "less", "greater_equal": "less_equal"}
_COMPARISONS = ("equal", "not_equal", "less", "less_equal", *_MIRRORED)

_Operand = Value | dims.Expr | Array


def _checked(given: object) -> _Operand:
    if isinstance(given, Value | dims.Expr):
        return given
    try:
        if (array := np.array(given)).dtype.kind in "fiub":
            return array
        if isinstance(given, int):
            return np.array(float(given))
    except (TypeError, ValueError, OverflowError):
        pass
    raise OperandError(f"{given!r:.80} is no operand. Give a tensor, a number or a NumPy array.")


def _common_dtype(name: str, operands: list[_Operand]) -> DType:
    """That of the tensors, unless a number or an array is of a higher kind. Masks fit any."""
    numeric = [x for x in operands if isinstance(x, Value) and x.dtype != BOOL]
    require_same_dtype(*numeric)
    dtype = numeric[0].dtype if numeric else BOOL
    if dtype.kind == "f":
        return dtype
    kinds = {"i" if isinstance(x, dims.Expr) else x.dtype.kind for x in operands}
    if "f" in kinds or name == "divide":
        return FLOAT64 if name in _COMPARISONS else FLOAT32
    has_size = any(isinstance(x, dims.Expr) for x in operands)
    is_narrow = dtype == BOOL or (has_size and dtype.itemsize < 4)
    return INT64 if is_narrow and kinds != {"b"} else dtype


def _converted(x: _Operand, dtype: DType) -> Value:
    if isinstance(x, Value | dims.Expr):
        return cast(x if isinstance(x, Value) else from_sizes(x), dtype)
    if dtype.kind in "iu" and x.size:
        for extreme in int(x.min()), int(x.max()):
            if not np.iinfo(dtype).min <= extreme <= np.iinfo(dtype).max:
                raise OperandError(f"{extreme} is no {dtype}. Cast the tensor first.")
    return constant(x, dtype)


def operate(name: str, *given: object) -> Value:
    operands = list(map(_checked, given))
    dtype = _common_dtype(name, operands)
    x, y = (_converted(operand, dtype) for operand in operands)
    if name == "matmul":
        return matmul(x, y)
    if name == "not_equal":
        return ~apply("equal", x, y)
    if name == "floor_divide" and dtype.kind == "f":
        raise OperandError(f"// takes integers, but is given {dtype}. Use ops.floor_divide.")
    return apply(_MIRRORED[name], y, x) if name in _MIRRORED else apply(name, x, y)
