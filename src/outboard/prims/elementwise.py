"""Primitives that compute each element from the same position of their operands."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from outboard.errors import OperandError
from outboard.ir import Array, Dim, DType, Operand, Primitive, Symbol, TensorType, Value, dims
from outboard.ir import current_builder as builder
from outboard.ir.dims import SIZE, UNBOUNDED
from outboard.ir.types import BOOL, FLOAT64, INT32, INT64
from outboard.prims.core import (
    ReadSizes,
    SymbolicEvaluation,
    constant,
    emit,
    emit_all,
    from_sizes,
    known,
    require_kind,
    require_same_dtype,
)
from outboard.prims.movement import broadcast_to, broadcast_together, reshape

DIVISION_BY_ZERO = "an integer is divided by zero."


def _checked(function: Callable[[Array, Array], Array]) -> Callable[[Array, Array], Array]:
    def divide(x: Array, y: Array) -> Array:
        if y.dtype.kind != "f" and not y.all():
            raise OperandError(DIVISION_BY_ZERO)
        return function(x, y)

    return divide


def _divide(x: Array, y: Array) -> Array:
    """Integers round towards zero."""
    return np.asarray(x / y if x.dtype.kind == "f" else (x - np.fmod(x, y)) // y)


def _erf(x: Array) -> Array:
    return np.asarray(np.frompyfunc(math.erf, 1, 1)(x), x.dtype)


def _log(x: Array) -> Array:
    """Seeded draws need the C library's last bit, which NumPy's AVX-512 code may not give."""
    result = np.asarray(np.log(x))
    if x.dtype == FLOAT64:
        result[x > 0] = np.frompyfunc(math.log, 1, 1)(x[x > 0])
    return result


@dataclass(frozen=True)
class _Function:
    kinds: str
    numpy: Callable[..., Any]
    symbolic: Callable[..., Dim] | None = None
    compares: bool = False


_FLOAT_FUNCTIONS = (
    *("floor", "ceil", "trunc", "rint", "sqrt", "exp", "expm1", "log1p"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "atan2"),
    *("sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
)
FUNCTIONS = {
    **{name: _Function("f", getattr(np, name)) for name in _FLOAT_FUNCTIONS},
    "erf": _Function("f", _erf),
    "log": _Function("f", _log),
    "power": _Function("f", np.power),
    "abs": _Function("fi", np.abs),
    "negative": _Function("fi", np.negative, operator.neg),
    "add": _Function("fi", np.add, operator.add),
    "subtract": _Function("fi", np.subtract, operator.sub),
    "multiply": _Function("fi", np.multiply, operator.mul),
    "divide": _Function("fi", _checked(_divide)),
    "floor_divide": _Function("i", _checked(np.floor_divide), dims.floordiv),
    "modulo": _Function("fi", _checked(np.mod), operator.mod),  # Has the divisor's sign.
    "maximum": _Function("fib", np.maximum, dims.maximum),  # NaN wins, as in minimum.
    "minimum": _Function("fib", np.minimum, dims.minimum),
    "and": _Function("ib", np.bitwise_and),
    "or": _Function("ib", np.bitwise_or),
    "xor": _Function("ib", np.bitwise_xor),
    "invert": _Function("ib", np.invert),
    "equal": _Function("fib", np.equal, compares=True),
    "less": _Function("fib", np.less, compares=True),
    "less_equal": _Function("fib", np.less_equal, compares=True),
}


@dataclass(frozen=True)
class Elementwise(Primitive):
    """Operands and result have one shape: broadcasting is a primitive of its own."""


@dataclass(frozen=True)
class Apply(Elementwise, SymbolicEvaluation):
    """One of `FUNCTIONS`."""

    function: str

    @property
    def name(self) -> str:
        return self.function

    @property
    def commutes(self) -> bool:
        return self.function in ("add", "multiply")

    def infer(self, x: TensorType, *others: TensorType) -> TensorType:
        function = FUNCTIONS[self.function]
        require_same_dtype(x, *others)
        require_kind(x, function.kinds)
        assert all(other.shape == x.shape for other in others)
        return x.with_dtype(BOOL) if function.compares else x

    def evaluate(self, *operands: Array) -> Any:
        return FUNCTIONS[self.function].numpy(*operands)

    def evaluate_symbolic(self, *operands: Array) -> Array | None:
        function = FUNCTIONS[self.function].symbolic
        if self.function == "divide" and all(dims.proven(n >= 0) for x in operands for n in x.flat):
            function = dims.floordiv
        divides = self.function in ("divide", "floor_divide", "modulo")
        if function is None or (divides and not all(dims.proven(n > 0) for n in operands[1].flat)):
            return None
        return np.asarray(np.frompyfunc(function, len(operands), 1)(*operands), object)


@dataclass(frozen=True)
class Select(Elementwise):
    def infer(self, condition: TensorType, then: TensorType, otherwise: TensorType) -> TensorType:
        require_kind(condition, "b")
        require_same_dtype(then, otherwise)
        assert condition.shape == then.shape == otherwise.shape
        return then

    def evaluate(self, condition: Array, then: Array, otherwise: Array) -> Array:
        return np.where(condition, then, otherwise)


@dataclass(frozen=True)
class Cast(Elementwise, SymbolicEvaluation):
    """A float goes to an integer as on x86: towards zero, and to the lowest if it has no value."""

    dtype: DType

    def infer(self, x: TensorType) -> TensorType:
        return x.with_dtype(self.dtype)

    def evaluate(self, x: Array) -> Array:
        if x.dtype.kind == "f" and self.dtype.kind in "iu":
            wide = INT64 if self.dtype.itemsize == 8 else INT32
            lowest = np.iinfo(wide).min
            x = np.where(np.abs(x.astype(np.float64)) < -float(lowest), x, np.float64(lowest))
            x = x.astype(wide)
        return x.astype(self.dtype)

    def evaluate_symbolic(self, *operands: Array) -> Array | None:
        return operands[0] if self.dtype.itemsize >= 4 else None


def cast(x: Value, dtype: DType) -> Value:
    return x if x.dtype == dtype else emit(Cast(dtype), x)


def as_value(operand: Operand, dtype: DType) -> Value:
    """A tensor as it is; a number or a dim as a scalar of `dtype`, which must hold it."""
    if isinstance(operand, Value):
        return operand
    if isinstance(operand, dims.Expr):
        return cast(from_sizes(operand), dtype)
    if np.ndim(operand) > 0:
        return constant(operand, dtype)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        if not limits.min <= operand <= limits.max or operand != int(operand):
            raise OperandError(f"{operand} is no {dtype}. Cast the tensor first.")
    return constant(operand, dtype)


def _as_values(operands: Iterable[Operand]) -> list[Value]:
    operands = list(operands)
    dtype = next(operand.dtype for operand in operands if isinstance(operand, Value))
    return [as_value(operand, dtype) for operand in operands]


def apply(function: str, *operands: Operand) -> Value:
    """An elementwise function with NumPy's broadcasting. Numbers take the tensors' dtype."""
    return emit(Apply(function), *broadcast_together(*_as_values(operands)))


def select(condition: Value, then: Operand, otherwise: Operand) -> Value:
    return emit(Select(), *broadcast_together(condition, *_as_values([then, otherwise])))


def full(shape: Iterable[Dim], fill: Operand, dtype: DType) -> Value:
    return broadcast_to(cast(reshape(as_value(fill, dtype), ()), dtype), shape)


def full_like(x: Value, fill: Operand) -> Value:
    return full(x.shape, fill, x.dtype)


def maximum(x: Operand, y: Operand) -> Value:
    return apply("maximum", x, y)


def minimum(x: Operand, y: Operand) -> Value:
    return apply("minimum", x, y)


def clip(x: Value, low: Operand, high: Operand) -> Value:
    return minimum(maximum(x, low), high)


def equal(x: Operand, y: Operand) -> Value:
    return apply("equal", x, y)


def is_nan(x: Value) -> Value:
    return ~equal(x, x)


def to_sizes(x: Value, hint: str = "n", *, counts: bool = False) -> tuple[Dim, ...]:
    """The elements of a small integer tensor as dims; new symbols if they depend on data.

    `counts` is the caller's promise that none is negative.
    """
    require_kind(x, "i")
    if (contents := known(x)) is not None:
        return tuple(contents.ravel().tolist())
    length = dims.static(x.size, "the length of a list of sizes")
    fresh: list[Symbol] = [
        builder().symbol(hint, SIZE if counts else UNBOUNDED) for _ in range(length)
    ]
    emit_all(ReadSizes(tuple(fresh)), cast(reshape(x, (length,)), INT64))
    return tuple(symbol.dim for symbol in fresh)
