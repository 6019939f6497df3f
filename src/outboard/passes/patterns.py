"""Questions that several passes ask of a value."""

from __future__ import annotations

from outboard import prims
from outboard.ir import Array, Primitive, Value
from outboard.ir.types import INT8


def unbroadcast(value: Value) -> Value:
    while isinstance(value.primitive, prims.Broadcast):
        value = value.operands[0]
    return value


def constant_of(value: Value) -> Array | None:
    """The constant that `value` is, or that it repeats."""
    primitive = unbroadcast(value).primitive
    return primitive.array if isinstance(primitive, prims.Constant) else None


def uniform_value(value: Value) -> float | None:
    """The number that fills `value`, if one does."""
    array = constant_of(value)
    if array is None or array.size == 0 or (array.size > 1 and (array != array.flat[0]).any()):
        return None
    number: float = array.flat[0].item()
    return number


def holds_levels(value: Value) -> bool:
    """Whether it is a quantised layer's weights."""
    return isinstance(value.primitive, prims.Constant) and value.dtype == INT8 and value.rank > 1


def operands_of(value: Value, function: str) -> tuple[Value, ...]:
    """The operands, if `value` is that elementwise function of them."""
    return value.operands if value.primitive == prims.Apply(function) else ()


def with_number(value: Value, function: str) -> tuple[Value, float] | None:
    """(x, n), if `value` is function(x, n) or function(n, x)."""
    operands = operands_of(value, function)
    for x, other in zip(operands, reversed(operands), strict=True):
        if (number := uniform_value(other)) is not None:
            return x, number
    return None


def unscaled(value: Value) -> tuple[Value, float]:
    """(x, n) such that `value` is x * n."""
    if (quotient := operands_of(value, "divide")) and (divisor := uniform_value(quotient[1])):
        return quotient[0], 1 / divisor
    return with_number(value, "multiply") or (value, 1)


def repeats(value: Value) -> bool:
    """Whether `value` is a broadcast that is sure to add elements, not one that only might."""
    source = unbroadcast(value).shape
    return any(old == 1 != new for old, new in zip(source, value.shape, strict=True))


def channel_axis(product: Primitive, x: Value) -> int:
    """Where a convolution or a matrix product of `x` has its channels."""
    return 1 if isinstance(product, prims.Conv) and not product.channels_last else x.rank - 1


def rectified(value: Value) -> Value | None:
    """x, if `value` is the ReLU of x."""
    if not isinstance(value.primitive, prims.Select):
        return None
    condition, x, otherwise = value.operands
    if condition.primitive != prims.Apply("less") or condition.operands[1] is not x:
        return None
    return x if uniform_value(condition.operands[0]) == 0 == uniform_value(otherwise) else None
