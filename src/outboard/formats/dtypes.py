"""Element types as Paddle's files spell them."""

from __future__ import annotations

import numpy as np

from outboard.ir import DType

# (NumPy's name, the legacy code, PIR's type name). PIR attributes use NumPy's names.
_SPELLINGS = (
    ("bool", 0, "bool"),
    ("int16", 1, "i16"),
    ("int32", 2, "i32"),
    ("int64", 3, "i64"),
    ("float16", 4, "f16"),
    ("float32", 5, "f32"),
    ("float64", 6, "f64"),
    ("uint8", 20, "ui8"),
    ("int8", 21, "i8"),
)
DTYPES: dict[object, DType] = {
    spelling: np.dtype(name)
    for name, code, short in _SPELLINGS
    for spelling in (name, code, f"0.t_{short}")
}
# NumPy lacks it. Weights are widened to float32 as they are read, and so is all else of this type.
BFLOAT16: DType = np.dtype([("bfloat16", np.uint16)])
# Weights and attributes may have these too, but no input or output may.
INNER_DTYPES: dict[object, DType] = DTYPES | {
    spelling: dtype
    for name, code, dtype in (
        ("bfloat16", 22, BFLOAT16),
        ("complex64", 23, np.dtype(np.complex64)),
        ("complex128", 24, np.dtype(np.complex128)),
    )
    for spelling in (name, code)
}
_UNSET = (-1, "Undefined(ALL_DTYPE)")


def dtype_from_file(spelling: object) -> DType | None:
    """None if the file leaves the type open. Raises ValueError for one that Outboard lacks."""
    if spelling in _UNSET:
        return None
    if not isinstance(spelling, int | str) or spelling not in INNER_DTYPES:
        raise ValueError(f"unknown dtype {spelling!r}")
    return INNER_DTYPES[spelling]
