"""Elementwise arithmetic."""

import math

import numpy as np

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Value, dims
from outboard.ir.types import BOOL, FLOAT64, INT32, INT64
from outboard.lowering.numeric import power, promoted, scalar
from outboard.ops.dispatch import lowers
from outboard.ops.records import elementwise as ops
from outboard.ops.schema import Version


def _starting_at(x: Value, axis: int, rank: int) -> Value:
    """`x` with axes of size 1 added behind, so that broadcasting to `rank` starts it at `axis`."""
    if x.rank in (0, rank):
        return x
    start = axis if axis >= 0 else rank - x.rank + axis + 1
    if not 0 <= start < rank:
        raise OperandError(f"`axis` is {axis}, but the larger operand has rank {rank}.")
    # Axes that would overhang are dropped, which needs them to be of size 1.
    return prims.reshape(x, (x.shape + (1,) * rank)[: rank - start])


def aligned(x: Value, y: Value, axis: int) -> tuple[Value, Value]:
    """The operands in one float type, and shaped so that NumPy's broadcasting honours `axis`."""
    rank = max(x.rank, y.rank)
    return promoted(_starting_at(x, axis, rank), _starting_at(y, axis, rank))


def _operands(op: ops.Binary, in_order_since: Version) -> tuple[Value, Value]:
    """Some of Paddle's kernels took the operand of higher rank for x, until a release fixed it."""
    x, y = aligned(op.x, op.y, op.axis)
    return (y, x) if op.x.rank < op.y.rank and op.context.writer < in_order_since else (x, y)


_ARITHMETIC: dict[type[ops.Binary], str] = {
    ops.Add: "add",
    ops.Subtract: "subtract",
    ops.Multiply: "multiply",
    ops.Divide: "divide",
}


@lowers(*_ARITHMETIC)
def arithmetic(op: ops.Binary) -> Value:
    x, y = aligned(op.x, op.y, op.axis)
    function = _ARITHMETIC[type(op)]
    if x.dtype == y.dtype == BOOL:
        return prims.cast(prims.apply(function, prims.cast(x, INT32), prims.cast(y, INT32)), BOOL)
    return prims.apply(function, x, y)


@lowers(ops.Remainder)
def remainder(op: ops.Remainder) -> Value:
    x, y = _operands(op, in_order_since=(2, 0))
    if x.dtype.kind != "f" and op.context.writer < (2, 0):
        return x - x / y * y
    return prims.apply("modulo", x, y)


@lowers(ops.FloorDivide)
def floor_divide(op: ops.FloorDivide) -> Value:
    x, y = _operands(op, in_order_since=(2, 0))
    if x.dtype.kind != "f":
        return x / y if op.context.writer < (2, 5) else prims.apply("floor_divide", x, y)
    # floor(x / y) is one too many where the quotient rounds up to a whole number, as in 1 / 0.1.
    rest = prims.apply("modulo", x, y)
    exact = prims.apply("rint", (x - rest) / y)
    # Only an infinite y of the other sign leaves an infinite remainder.
    exact = prims.select(prims.equal(prims.apply("abs", rest), math.inf), -1, exact)
    return prims.select(prims.equal(y, 0), x / y, exact)


@lowers(ops.ElementwisePow)
def elementwise_pow(op: ops.ElementwisePow) -> Value:
    return power(*_operands(op, in_order_since=(2, 5)))


@lowers(ops.Maximum, ops.Minimum)
def extreme(op: ops.Maximum | ops.Minimum) -> Value:
    x, y = _operands(op, in_order_since=(3, 1))
    largest = isinstance(op, ops.Maximum)
    if x.dtype.kind == "f" and op.context.writer < (3, 1):
        return prims.select(x > y if largest else x < y, x, y)
    return prims.maximum(x, y) if largest else prims.minimum(x, y)


@lowers(ops.Fmax, ops.Fmin)
def extreme_number(op: ops.Fmax | ops.Fmin) -> Value:
    x, y = aligned(op.x, op.y, op.axis)
    wins = x >= y if isinstance(op, ops.Fmax) else x <= y
    return prims.select(wins | prims.is_nan(y), x, y)


@lowers(ops.Heaviside)
def heaviside(op: ops.Heaviside) -> Value:
    x, y = _operands(op, in_order_since=(3, 1))
    return prims.select(prims.equal(x, 0), y, prims.cast(x > 0, x.dtype))


@lowers(ops.Atan2)
def atan2(op: ops.Atan2) -> Value:
    x, y = (v if v.dtype.kind == "f" else prims.cast(v, FLOAT64) for v in (op.x, op.y))
    return prims.apply("atan2", *promoted(x, y))


@lowers(ops.Lerp)
def lerp(op: ops.Lerp) -> Value:
    return op.x + op.weight * (op.y - op.x)


@lowers(ops.AddN)
def add_n(op: ops.AddN) -> Value:
    first, *others = op.inputs
    return sum((prims.conform(x, first.shape) for x in others), first)


@lowers(ops.Scale)
def scale(op: ops.Scale) -> Value:
    if op.x.dtype == BOOL and (op.scale, op.bias) == (1, 0):
        return op.x  # Paddle 2 puts this before every output, whatever its dtype.
    factor, bias = scalar(op.scale, op.x.dtype), scalar(op.bias, op.x.dtype)
    return op.x * factor + bias if op.bias_after_scale else (op.x + bias) * factor


@lowers(ops.TruncDivide)
def trunc_divide(op: ops.TruncDivide) -> Value:
    x, y = promoted(op.x, op.y)
    return prims.apply("trunc", x / y) if x.dtype.kind == "f" else x / y


@lowers(ops.Copysign)
def copysign(op: ops.Copysign) -> Value:
    x, y = prims.broadcast_together(*promoted(op.x, op.y))
    if x.dtype.kind in "bu":
        return x
    is_negative = (y < 0) | (1 / y < 0) if y.dtype.kind == "f" else y < 0
    return abs(x) * (1 - prims.cast(is_negative, x.dtype) * 2)


@lowers(ops.Nextafter)
def nextafter(op: ops.Nextafter) -> Value:
    """Rump's step: a little over half a unit in the last place rounds to the neighbour."""
    x, y = promoted(op.x, op.y)
    prims.require_kind(x, "f")
    limits = np.finfo(x.dtype)
    unit, largest = float(limits.eps) / 2, float(limits.max)
    # Scaled up, a small number's step is not itself rounded as a denormal.
    scale = prims.select(abs(x) < 1, prims.constant(2.0 ** (limits.nmant + 2), x.dtype), 1)
    least = float(limits.smallest_subnormal) * 2.0 ** (limits.nmant + 2)
    step = prims.maximum(abs(x * scale) * (unit * (1 + 2 * unit)), least)
    moved = (x * scale + prims.select(x < y, step, -step)) / scale
    moved = prims.select(abs(x) > largest, prims.clip(x, -largest, largest), moved)
    return prims.select((x < y) | (x > y), moved, prims.select(prims.is_nan(x), x, y))


@lowers(ops.BitwiseLeftShift, ops.BitwiseRightShift)
def shift(op: ops.Shift) -> Value:
    prims.require_kind(op.x, "i")
    prims.require_kind(op.y, "i")
    x, bits, count = op.x, 8 * op.x.dtype.itemsize, prims.cast(op.y, INT64)
    powers = prims.constant((1 << np.arange(bits, dtype=np.uint64)).astype(x.dtype))
    is_valid = (count >= 0) & (count < bits)
    if isinstance(op, ops.BitwiseLeftShift):
        return prims.select(is_valid, x * prims.gather(powers, prims.clip(count, 0, bits - 1)), 0)
    # One bit goes first, as a signed type cannot hold the highest power.
    half = prims.apply("floor_divide", x, 2)
    half = half if op.is_arithmetic else half & int(np.iinfo(x.dtype).max)
    rest = prims.gather(powers, prims.clip(count, 1, bits - 1) - 1)
    shifted = prims.select(prims.equal(count, 0), x, prims.apply("floor_divide", half, rest))
    return prims.select(is_valid, shifted, -prims.cast(half < 0, x.dtype))


@lowers(ops.Swiglu)
def swiglu(op: ops.Swiglu) -> Value:
    if op.y:
        return op.x * prims.sigmoid(op.x) * prims.conform(op.y, op.x.shape, "`y`")
    size = op.x.shape[prims.normalize_axis(-1, op.x.rank)]
    prims.require(dims.equal(size % 2, 0), "the last axis has the odd size {}.", size)
    gate, y = (prims.narrow(op.x, -1, start, size // 2) for start in (0, size // 2))
    return gate * prims.sigmoid(gate) * y
