"""A value as a traced function holds it.

The compiler compares `Value`s by identity, and users compare `Tensor`s by element. Whatever a
traced function can call unwraps its arguments and wraps its results, and the builder lets no
`Tensor` into a graph.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, ClassVar, NoReturn, TypeAlias

import numpy.typing as npt

from outboard.errors import OperandError
from outboard.ir.dims import Dim
from outboard.ir.graph import Value

_Other: TypeAlias = Value | Dim | npt.ArrayLike

# The ufuncs through which `array + tensor` and its like arrive, and their names in `prims`.
_UFUNCS = {
    **{name: name for name in ("add", "subtract", "multiply", "divide", "floor_divide", "power")},
    **{name: name for name in ("equal", "not_equal", "less", "less_equal", "matmul")},
    **{name: name for name in ("greater", "greater_equal")},
    **{f"bitwise_{name}": name for name in ("and", "or", "xor")},
    "remainder": "modulo",
}


class TracingError(OperandError, TypeError):
    """Python or NumPy asks a traced tensor for something that it does not have."""


def _operator(name: str, *, swap: bool = False) -> Callable[[Tensor, _Other], Tensor]:
    def method(self: Tensor, other: _Other) -> Tensor:
        return _operate(name, *((other, self) if swap else (self, other)))

    return method


def _operate(name: str, *operands: object) -> Tensor:
    return Tensor(Tensor._operate(name, *map(unwrap, operands)))


def _refusal(fault: str) -> Callable[..., NoReturn]:
    def method(self: Tensor, /, *_: object, **__: object) -> NoReturn:
        raise TracingError(f"the tensor {self} {fault}")

    return method


class Tensor(Value):
    """A tensor inside `trace`. Its operators work on elements, and add to the program."""

    # Supplied by `prims`, which sits above this layer.
    _operate: ClassVar[Callable[..., Value]]
    __slots__ = ("_value",)

    def __init__(self, value: Value) -> None:
        super().__init__(value.type, value.node)
        self._value: Value = unwrap(value)

    def __hash__(self) -> int:
        return id(self)

    def __eq__(self, other: object) -> Tensor:  # type: ignore[override]
        return NotImplemented if isinstance(other, str | None) else _operate("equal", self, other)

    def __ne__(self, other: object) -> Tensor:  # type: ignore[override]
        if isinstance(other, str | None):
            return NotImplemented
        return _operate("not_equal", self, other)

    def __len__(self) -> int:
        if self.rank and isinstance(length := self.shape[0], int):
            return length
        raise TracingError(
            f"the tensor {self} has no first axis of fixed size, so Python cannot count or loop "
            "over it. Use `shape`, indexing, or an operator such as ops.sum."
        )

    def __iter__(self) -> Iterator[Tensor]:  # type: ignore[override]
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: object) -> Tensor:
        return Tensor(self._value[index])

    def __pos__(self) -> Tensor:
        return self

    def __neg__(self) -> Tensor:
        return Tensor(-self._value)

    def __abs__(self) -> Tensor:
        return Tensor(abs(self._value))

    def __invert__(self) -> Tensor:
        return Tensor(~self._value)

    def __divmod__(self, other: _Other) -> tuple[Tensor, Tensor]:
        return self // other, self % other

    def __rdivmod__(self, other: _Other) -> tuple[Tensor, Tensor]:
        return self.__rfloordiv__(other), self.__rmod__(other)

    def __array_ufunc__(  # type: ignore[override]
        self, ufunc: Any, method: str, /, *operands: object, **options: object
    ) -> Tensor:
        if ufunc.__name__ not in _UFUNCS or method != "__call__" or options:
            self.__array__()
        return _operate(_UFUNCS[ufunc.__name__], *operands)

    __add__, __radd__ = _operator("add"), _operator("add", swap=True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", swap=True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", swap=True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", swap=True)
    __floordiv__, __rfloordiv__ = _operator("floor_divide"), _operator("floor_divide", swap=True)
    __mod__, __rmod__ = _operator("modulo"), _operator("modulo", swap=True)
    __pow__, __rpow__ = _operator("power"), _operator("power", swap=True)
    __matmul__, __rmatmul__ = _operator("matmul"), _operator("matmul", swap=True)
    __and__, __rand__ = _operator("and"), _operator("and", swap=True)
    __or__, __ror__ = _operator("or"), _operator("or", swap=True)
    __xor__, __rxor__ = _operator("xor"), _operator("xor", swap=True)
    __lt__, __gt__ = _operator("less"), _operator("greater")
    __le__, __ge__ = _operator("less_equal"), _operator("greater_equal")

    __bool__ = _refusal(
        "has no value while it is traced, so `if`, `and`, `or`, `in`, `min` and `max` cannot test "
        "it. Use ops.where, &, |, ops.minimum, ops.maximum or `is`."
    )
    __contains__ = _refusal("has no value while it is traced. For `in`, use ops.any(x == y).")
    __int__ = __float__ = __complex__ = __index__ = __round__ = __trunc__ = _refusal(
        "has no value while it is traced, so it cannot become a Python number. Use an operator "
        "such as ops.cast, ops.round or ops.gather."
    )
    __array__ = _refusal(
        "has no value while it is traced, so NumPy cannot compute with it. Use outboard.ops."
    )
    __setitem__ = __delitem__ = _refusal("cannot be changed. Use ops.set_value or ops.where.")
    __lshift__ = __rlshift__ = __rshift__ = __rrshift__ = _refusal(
        "has no shifts. Use * or // with a power of two."
    )


def unwrap(item: Any) -> Any:
    """`item` with a `Value` for each `Tensor`, in lists and tuples too."""
    if isinstance(item, list | tuple):
        return (list if isinstance(item, list) else tuple)(map(unwrap, item))
    return item._value if isinstance(item, Tensor) else item


def wrap(item: Any) -> Any:
    """`item` with a `Tensor` for each `Value`, in lists and tuples too."""
    if isinstance(item, list | tuple):
        return (list if isinstance(item, list) else tuple)(map(wrap, item))
    return Tensor(item) if isinstance(item, Value) else item
