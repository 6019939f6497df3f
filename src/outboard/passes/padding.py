"""Takes the padding or the spacing out of a sliding window, as an operation of its own."""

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


def without_spacing(conv: prims.Conv, x: Value) -> tuple[prims.Conv, Value]:
    """The same work, with the zeros put in beforehand."""
    for axis, gap in enumerate(conv.spacing, 1 if conv.channels_last else 2):
        x = prims.spread(x, axis, gap)
    padding = tuple(
        (a, b - gap + 1) for (a, b), gap in zip(conv.padding, conv.spacing, strict=True)
    )
    return replace(conv, padding=padding, spacing=(1,) * len(padding)), x
