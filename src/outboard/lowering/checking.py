"""Checking."""

from outboard import prims
from outboard.ir import Value
from outboard.ir.types import BOOL, INT64
from outboard.ops.dispatch import lowers
from outboard.ops.records import checking as ops


def require_all(mask: Value, message: str) -> None:
    """Stop the run unless every element of `mask` holds."""
    flag = prims.reduce("minimum", mask, range(mask.rank))
    (holds,) = prims.to_sizes(prims.cast(flag, INT64), "holds", counts=True)
    prims.require(holds > 0, message)


@lowers(ops.Assertion)
def assertion(op: ops.Assertion) -> Value:
    flag = prims.cast(prims.reshape(op.condition, ()), BOOL)
    require_all(flag, "the model's assertion fails. Check the inputs and their sizes.")
    return op.condition
