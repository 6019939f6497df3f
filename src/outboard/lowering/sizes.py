"""Reading sizes."""

from outboard import prims
from outboard.ir import Value
from outboard.ir.types import INT32
from outboard.lowering.numeric import at_writers_rank
from outboard.ops.dispatch import lowers
from outboard.ops.records import sizes as ops


@lowers(ops.Shape)
def shape(op: ops.Shape) -> Value:
    return prims.from_sizes(op.x.shape, INT32)


@lowers(ops.Shape64)
def shape64(op: ops.Shape64) -> Value:
    return prims.from_sizes(op.x.shape)


@lowers(ops.Numel)
def numel(op: ops.Numel) -> Value:
    return at_writers_rank(prims.from_sizes(op.x.size), op.context)
