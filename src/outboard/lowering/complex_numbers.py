"""Complex tensors, and what the operators on plain tensors do with them."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Value
from outboard.ir.tensor import unwrap
from outboard.ir.types import BOOL, FLOAT64
from outboard.lowering.elementwise import aligned
from outboard.lowering.numeric import promoted
from outboard.ops.compounds import Complex, map_parts
from outboard.ops.dispatch import COMPLEX_RULES, Use, lowers
from outboard.ops.records import complex_numbers as ops
from outboard.prims.complex_numbers import root


@lowers(ops.MakeComplex)
def make_complex(op: ops.MakeComplex) -> Complex:
    prims.require_kind(op.real, "f")
    prims.require_same_dtype(op.real, op.imag)
    return Complex(*prims.broadcast_together(op.real, op.imag))


@lowers(ops.AsComplex)
def as_complex(op: ops.AsComplex) -> Complex:
    prims.require_kind(op.x, "f")
    pairs = prims.conform(op.x, (*op.x.shape[:-1], 2), "the tensor of pairs")
    return Complex(pairs[..., 0], pairs[..., 1])


@lowers(ops.Real)
def real(op: ops.Real) -> Value:
    return op.x.real


@lowers(ops.Imag)
def imag(op: ops.Imag) -> Value:
    return op.x.imag


@lowers(ops.AsReal)
def as_real(op: ops.AsReal) -> Value:
    return prims.stack([op.x.real, op.x.imag], -1)


@lowers(ops.Conj)
def conj(op: ops.Conj) -> Value:
    return op.x


@lowers(ops.Angle)
def angle(op: ops.Angle) -> Value:
    prims.require_kind(op.x, "f")
    return prims.select(prims.is_nan(op.x), op.x, prims.cast(op.x < 0, op.x.dtype) * math.pi)


def given(use: Use, name: str) -> Any:
    if (argument := use.arguments.get(name)) is None:
        raise OperandError(f"`{name}` is missing.")
    return map_parts(unwrap, argument)


def operand(use: Use, name: str) -> Complex:
    """A real tensor counts as having no imaginary part."""
    if not isinstance(x := given(use, name), Value | Complex):
        raise OperandError(f"`{name}` is {x!r:.40}, but must be a tensor.")
    return Complex.of(x)


def _part(item: Any, name: str) -> Any:
    """The real or imaginary part of tensors and numbers."""
    if isinstance(item, list | tuple):
        return [_part(x, name) for x in item]
    if isinstance(item, Value):
        return item if name == "real" else prims.full_like(unwrap(item), 0)
    return getattr(item, name, item)


def _paired(real: Any, imag: Any) -> Any:
    if isinstance(real, tuple):
        return tuple(map(_paired, real, imag))
    return Complex(real, prims.reshape(imag, real.shape))


def _by_parts(fields: list[str], use: Use) -> Any:
    """An operator that is linear in these fields together works on each part alone."""
    present = {name: use.arguments[name] for name in fields if name in use.arguments}
    changes: dict[str, Any] = {}
    if use.arguments.get("dtype") is not None:
        changes["dtype"] = np.finfo(use.arguments["dtype"]).dtype
    parts = (
        use.lower(**{key: _part(x, part) for key, x in present.items()}, **changes)
        for part in ("real", "imag")
    )
    return _paired(*parts)


def _product(times: Callable[..., Value], factors: list[Any]) -> Any:
    """Expands a product that is linear in each factor, whichever of them are complex."""
    for place, factor in enumerate(factors):
        if isinstance(factor, Complex):
            real, imag = (
                _product(times, [*factors[:place], part, *factors[place + 1 :]])
                for part in (factor.real, factor.imag)
            )
            if isinstance(real, Value):
                return Complex(real, imag)
            return Complex(real.real - imag.imag, real.imag + imag.real)
    return times(*factors)


def _bilinear(second: str, use: Use) -> Any:
    return _product(
        lambda x, y: use.lower(x=x, **{second: y}), [given(use, "x"), given(use, second)]
    )


def _einsum(use: Use) -> Any:
    factors = list(given(use, "operands"))
    if sum(isinstance(x, Complex) for x in factors) > _MOST_FACTORS:
        raise OperandError(f"over {_MOST_FACTORS} operands are complex. Multiply them in steps.")
    return _product(lambda *operands: use.lower(operands=operands), factors)


def _aligned(use: Use) -> tuple[Complex, Complex]:
    x, y, axis = operand(use, "x"), operand(use, "y"), use.arguments.get("axis", -1)
    reals, imags = aligned(x.real, y.real, axis), aligned(x.imag, y.imag, axis)
    return Complex(reals[0], imags[0]), Complex(reals[1], imags[1])


def _divide(use: Use) -> Any:
    if not isinstance(use.arguments.get("y"), Complex):
        return _by_parts(["x"], use)
    x, y = _aligned(use)
    return x / y


def _cast(use: Use) -> Any:
    if (dtype := np.dtype(given(use, "dtype"))).kind == "c":
        return _by_parts(["x"], use)
    x = operand(use, "x")
    return use.lower(x=x.real) | use.lower(x=x.imag) if dtype == BOOL else use.lower(x=x.real)


def _full_like(use: Use) -> Any:
    like, dtype = operand(use, "x").real, use.arguments.get("dtype")
    if dtype is not None and np.dtype(dtype).kind != "c":
        return use.lower(x=like)
    return _by_parts(["value"], Use(use.schema, {**use.arguments, "x": like}, use.context))


def _equality(join: str, use: Use) -> Value:
    x, y = operand(use, "x"), operand(use, "y")
    return prims.apply(join, use.lower(x=x.real, y=y.real), use.lower(x=x.imag, y=y.imag))


def _size(x: Complex) -> Value:
    if x.real.dtype == FLOAT64:
        return abs(x)
    # The squares of float32 cannot overflow in the wider type.
    return prims.cast(root(x.map(lambda v: prims.cast(v, FLOAT64)).squared_size()), x.real.dtype)


def _angle(x: Complex) -> Value:
    """At 0 the slope counts as 0. The sign of a zero still decides between 0 and pi."""
    is_origin = prims.equal(x.real, 0) & prims.equal(x.imag, 0)
    side = prims.cast(1 / x.real > 0, x.real.dtype) * 2 - 1
    along = prims.select(is_origin, side, x.real)
    return prims.apply("atan2", x.imag * prims.cast(~is_origin, along.dtype), along)


def _pow(use: Use) -> Complex:
    x, exponent = operand(use, "x"), given(use, "y")
    if exponent in range(1, _MOST_FACTORS + 1):
        return functools.reduce(Complex.__mul__, [x] * int(exponent))
    size, exponent = promoted(_size(x), prims.as_value(exponent, x.real.dtype))
    return Complex.turned(_angle(x) * exponent) * size**exponent


def _elementwise_pow(use: Use) -> Complex:
    x, y = _aligned(use)
    size, angle = _size(x), _angle(x)
    log = prims.apply("log", prims.select(size > 0, size, 1))
    length = size**y.real * prims.apply("exp", -y.imag * angle)
    return Complex.turned(y.real * angle + y.imag * log) * length


def _function(formula: Callable[[Complex], Value | Complex], use: Use) -> Value | Complex:
    return formula(operand(use, "x"))


# Each complex factor doubles the work of a product.
_MOST_FACTORS = 4
_LINEAR_IN_X = (
    *("assign", "reshape", "flatten", "squeeze", "unsqueeze", "transpose", "flip", "roll"),
    *("slice", "strided_slice", "concat", "stack", "split", "split_with_num", "unstack", "unbind"),
    *("expand", "tile", "repeat_interleave", "broadcast_tensors", "tril", "triu", "tril_triu"),
    *("gather", "gather_nd", "index_select", "take_along_axis", "masked_select", "diagonal"),
    *("sum", "mean", "cumsum", "trace", "diag_embed", "frame", "overlap_add"),
)
_LINEAR = {
    **dict.fromkeys(_LINEAR_IN_X, "x"),
    **dict.fromkeys(("add", "subtract", "where"), "x y"),
    **dict.fromkeys(("full", "full_with_tensor", "empty"), "value"),
    **dict.fromkeys(("pad", "pad3d"), "x pad_value"),
    **dict.fromkeys(("set_value", "set_value_with_tensor"), "x value values"),
    "add_n": "inputs",
    "assign_value": "values",
    "scale": "x bias",
}
_BILINEAR = {"mv": "vec", **dict.fromkeys(("multiply", "matmul", "bmm", "kron", "cross"), "y")}
_FUNCTIONS: Mapping[str, Callable[[Complex], Value | Complex]] = {
    "abs": _size,
    "angle": _angle,
    "conj": Complex.conjugate,
    "exp": lambda x: Complex.turned(x.imag) * prims.apply("exp", x.real),
    "log": lambda x: Complex(prims.apply("log", _size(x)), _angle(x)),
    "reciprocal": lambda x: Complex.of(prims.full_like(x.real, 1)) / x,
    "sqrt": Complex.sqrt,
    "square": lambda x: x * x,
}
COMPLEX_RULES.update(
    {name: functools.partial(_by_parts, fields.split()) for name, fields in _LINEAR.items()},
    **{name: functools.partial(_bilinear, second) for name, second in _BILINEAR.items()},
    **{name: functools.partial(_function, formula) for name, formula in _FUNCTIONS.items()},
    **dict.fromkeys(("shape", "shape64", "numel"), lambda use: use.lower(x=operand(use, "x").real)),
    **dict.fromkeys(("full_like", "empty_like"), _full_like),
    cast=_cast,
    divide=_divide,
    einsum=_einsum,
    pow=_pow,
    elementwise_pow=_elementwise_pow,
    equal=functools.partial(_equality, "and"),
    not_equal=functools.partial(_equality, "or"),
)
