"""Comparisons and logic."""

import operator
from collections.abc import Callable

from outboard import prims
from outboard.ir import Value, dims
from outboard.ir.types import BOOL, FLOAT64
from outboard.lowering.elementwise import aligned
from outboard.lowering.numeric import at_writers_rank, scalar
from outboard.ops.dispatch import lowers
from outboard.ops.records import logic as ops
from outboard.ops.schema import Context

# Paddle overlooks a difference as small as this.
_NEGLIGIBLE = 1e-15
_ORDERS: dict[type[ops.Comparison], Callable[[Value, Value], Value]] = {
    ops.LessThan: operator.lt,
    ops.LessEqual: operator.le,
    ops.GreaterThan: operator.gt,
    ops.GreaterEqual: operator.ge,
}
_LOGICAL: dict[type[ops.Connective], str] = {
    ops.LogicalAnd: "and",
    ops.LogicalOr: "or",
    ops.LogicalXor: "xor",
}
_BITWISE: dict[type[ops.Connective], str] = {
    ops.BitwiseAnd: "and",
    ops.BitwiseOr: "or",
    ops.BitwiseXor: "xor",
}


def _equal(x: Value, y: Value, context: Context) -> Value:
    if x.dtype.kind != "f":
        return prims.equal(x, y)
    is_near = prims.apply("abs", x - y) < (1e-8 if context.writer < (3, 1) else _NEGLIGIBLE)
    return is_near if context.writer < (2, 4) else prims.equal(x, y) | is_near


def _everywhere(holds: Value, context: Context) -> Value:
    return at_writers_rank(prims.reduce("minimum", holds, range(holds.rank)), context)


@lowers(ops.Equal, ops.NotEqual)
def equality(op: ops.Comparison) -> Value:
    same = _equal(*aligned(op.x, op.y, op.axis), op.context)
    return same if isinstance(op, ops.Equal) else ~same


@lowers(*_ORDERS)
def order(op: ops.Comparison) -> Value:
    x, y = aligned(op.x, op.y, op.axis)
    if op.context.writer == (2, 0) and op.x.rank < op.y.rank:
        x, y = y, x
    return _ORDERS[type(op)](x, y)


@lowers(ops.EqualAll)
def equal_all(op: ops.EqualAll) -> Value:
    if op.x.rank != op.y.rank:
        return at_writers_rank(prims.constant(False), op.context)
    x, y, same_shape = op.x, op.y, prims.constant(True)
    for axis, sizes in enumerate(zip(x.shape, y.shape, strict=True)):
        same_shape &= prims.equal(*map(prims.from_sizes, sizes))
        x, y = (prims.narrow(v, axis, 0, dims.minimum(*sizes)) for v in (x, y))
    return same_shape & _everywhere(_equal(x, y, op.context), op.context)


@lowers(ops.Isclose, ops.Allclose)
def closeness(op: ops.Closeness) -> Value:
    x, y = prims.cast(op.x, FLOAT64), prims.cast(op.y, FLOAT64)
    gap = prims.apply("abs", x - y)
    allowed = scalar(op.atol, FLOAT64) + scalar(op.rtol, FLOAT64) * prims.apply("abs", y)
    close = prims.equal(x, y) | (gap <= allowed + _NEGLIGIBLE)
    if op.equal_nan:
        close |= prims.is_nan(x) & prims.is_nan(y)
    return _everywhere(close, op.context) if isinstance(op, ops.Allclose) else close


@lowers(*_LOGICAL)
def logical(op: ops.Connective) -> Value:
    return prims.apply(_LOGICAL[type(op)], prims.cast(op.x, BOOL), prims.cast(op.y, BOOL))


@lowers(ops.LogicalNot)
def logical_not(op: ops.LogicalNot) -> Value:
    return ~prims.cast(op.x, BOOL)


@lowers(*_BITWISE)
def bitwise(op: ops.Connective) -> Value:
    return prims.apply(_BITWISE[type(op)], op.x, op.y)


@lowers(ops.BitwiseNot)
def bitwise_not(op: ops.BitwiseNot) -> Value:
    return ~op.x
