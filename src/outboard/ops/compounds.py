"""Operands that are made of several plain tensors, so that later stages never meet them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from outboard.ir import Value
from outboard.prims import Complex

__all__ = ["Complex", "TensorArray", "map_parts"]


@dataclass(frozen=True, eq=False, repr=False)
class TensorArray:
    """A list of tensors of one dtype and rank. Operators return a new one, and change nothing."""

    # An int64 scalar.
    length: Value
    # One row for each element, padded with zeros to the largest, and perhaps some spare rows.
    # None until the first write tells the dtype and the rank.
    rows: Value | None = None
    # For each axis of the elements: every row's true size, or None if all fill their rows.
    sizes: tuple[Value | None, ...] = ()

    def __repr__(self) -> str:
        return "a tensor array"


def map_parts(function: Callable[[Any], Any], item: Any) -> Any:
    """Apply `function` to each field of a compound, in lists too, or else to the whole."""
    if isinstance(item, list | tuple) and any(isinstance(x, Complex) for x in item):
        return type(item)(map_parts(function, x) for x in item)
    if isinstance(item, Complex | TensorArray):
        return type(item)(*map(function, vars(item).values()))
    return function(item)
