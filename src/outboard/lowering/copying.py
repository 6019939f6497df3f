"""Copying."""

from outboard.ir import Value
from outboard.ops.dispatch import lowers
from outboard.ops.records import copying as ops


@lowers(ops.Assign, ops.ShareData, ops.Memcpy, ops.Print)
def copy(op: ops.Copy) -> Value:
    return op.x
