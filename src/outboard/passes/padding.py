"""Takes the padding out of a sliding window, as an operation of its own."""

from __future__ import annotations

from dataclasses import replace
from typing import TypeVar

from outboard import prims
from outboard.ir import Value

_Window = TypeVar("_Window", bound=prims.Windowed)


def without_padding(window: _Window, x: Value) -> tuple[_Window, Value]:
    """The same work, with the padding done beforehand."""
    fill = window.fill(x.dtype) if isinstance(window, prims.Pool) else 0
    x = prims.pad_or_crop(x, 1 if window.channels_last else 2, window.padding, fill)
    return replace(window, padding=((0, 0),) * len(window.padding)), x
