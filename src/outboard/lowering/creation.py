"""Creating tensors."""

from outboard import prims
from outboard.ir import Value
from outboard.ops.dispatch import lowers
from outboard.ops.records import creation as ops


@lowers(ops.Full)
def full(op: ops.Full) -> Value:
    value = op.value if isinstance(op.value, Value) else prims.constant(op.value)
    return prims.full(op.shape, value, op.dtype)


@lowers(ops.FullIntArray)
def full_int_array(op: ops.FullIntArray) -> Value:
    return prims.from_sizes(op.value, op.dtype)
