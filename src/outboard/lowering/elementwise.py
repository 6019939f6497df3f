"""Elementwise arithmetic, comparisons and logic."""

from outboard import prims
from outboard.ir import Value
from outboard.ir.types import FLOAT64
from outboard.ops.dispatch import lowers
from outboard.ops.records import elementwise as ops


@lowers(ops.Scale)
def scale(op: ops.Scale) -> Value:
    factor, bias = (prims.cast(prims.as_value(n, FLOAT64), op.x.dtype) for n in (op.scale, op.bias))
    return op.x * factor + bias if op.bias_after_scale else (op.x + bias) * factor
