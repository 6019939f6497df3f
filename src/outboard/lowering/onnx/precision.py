"""ONNX's layers take their sums and squares in float32 at least."""

from outboard import prims
from outboard.ir import Value
from outboard.ir.types import FLOAT16, FLOAT32


def widened(x: Value) -> Value:
    return prims.cast(x, FLOAT32) if x.dtype == FLOAT16 else x
