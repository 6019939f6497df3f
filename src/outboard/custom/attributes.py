"""The types that an attribute may have, and the checks on its value at a call."""

from __future__ import annotations

import math
import numbers
import reprlib
import struct
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from outboard.custom.declarations import Operator
from outboard.errors import OperandError, printable

Scalar: TypeAlias = bool | int | float | str
Attributes: TypeAlias = tuple[tuple[str, Scalar | tuple[Scalar, ...]], ...]


def _boolean(given: Any) -> bool:
    if not isinstance(given, bool | np.bool_):
        raise TypeError
    return bool(given)


def _integer(bits: int) -> Callable[[Any], int]:
    def convert(given: Any) -> int:
        if isinstance(given, bool) or not isinstance(given, numbers.Integral):
            raise TypeError
        if not -(2 ** (bits - 1)) <= int(given) < 2 ** (bits - 1):
            raise OverflowError
        return int(given)

    return convert


def _double(given: Any) -> float:
    if isinstance(given, bool) or not isinstance(given, numbers.Real):
        raise TypeError
    if math.isinf(number := float(given)) and number != given:
        raise OverflowError
    return number


def _float(given: Any) -> float:
    rounded: float = struct.unpack("<f", struct.pack("<f", _double(given)))[0]
    return rounded


def _string(given: Any) -> str:
    if not isinstance(given, str):
        raise TypeError
    return given.encode().decode()


def _listed(convert: Callable[[Any], Scalar]) -> Callable[[Any], tuple[Scalar, ...]]:
    def convert_each(given: Any) -> tuple[Scalar, ...]:
        if not isinstance(given, list | tuple | range | np.ndarray):
            raise TypeError
        return tuple(map(convert, given))

    return convert_each


_ELEMENTS: Mapping[str, Callable[[Any], Scalar]] = {
    "int": _integer(32),
    "float": _float,
    "int64_t": _integer(64),
    "std::string": _string,
}
TYPES: Mapping[str, Callable[[Any], Scalar | tuple[Scalar, ...]]] = {
    "bool": _boolean,
    "double": _double,
    **_ELEMENTS,
    **{f"std::vector<{type}>": _listed(convert) for type, convert in _ELEMENTS.items()},
}


def check_attributes(operator: Operator, given: Mapping[str, object]) -> Attributes:
    """The values as C++ will see them, in the declared order."""
    declared = dict(operator.attributes)
    listing = printable(", ".join(f"{name}: {type}" for name, type in declared.items())) or "none"
    for name in given:
        if name not in declared:
            raise OperandError(f"it has no attribute {name!r}. Its attributes are {listing}.")
    values = []
    for name, type in declared.items():
        if name not in given:
            raise OperandError(f"attribute {name!r} is missing. Its attributes are {listing}.")
        try:
            values.append((name, TYPES[type](given[name])))
        except (TypeError, UnicodeError, OverflowError) as error:
            fault = "out of range for" if isinstance(error, OverflowError) else "not of"
            shown = printable(reprlib.repr(given[name]))
            raise OperandError(
                f"attribute {name!r} is {shown}, which is {fault} its type, {type}."
            ) from None
    return tuple(values)
