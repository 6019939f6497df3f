"""Keeps Python's garbage collector from slowing a compile."""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Iterator

_YOUNG_OBJECTS = 100_000


@contextlib.contextmanager
def collecting_rarely() -> Iterator[None]:
    """A compile makes a million lasting objects, which Python's collector would scan many times."""
    young, *older = gc.get_threshold()
    if is_raised := 0 < young < _YOUNG_OBJECTS:
        gc.set_threshold(_YOUNG_OBJECTS, *older)
    try:
        yield
    finally:
        if is_raised:
            gc.set_threshold(young, *older)
