"""Checking."""

from outboard import prims
from outboard.ir import Value
from outboard.ir.types import BOOL, INT64
from outboard.ops.dispatch import lowers
from outboard.ops.records import checking as ops


@lowers(ops.Assertion)
def assertion(op: ops.Assertion) -> Value:
    flag = prims.cast(prims.reshape(op.condition, ()), BOOL)
    (holds,) = prims.to_sizes(prims.cast(flag, INT64), "holds", counts=True)
    prims.require(holds > 0, "the model's assertion fails. Check the inputs and their sizes.")
    return op.condition
