"""Dead-code elimination, for the steps of any straight-line program."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

_Step = TypeVar("_Step")
_Name = TypeVar("_Name")


def live_steps(
    steps: Sequence[_Step],
    outputs: Iterable[_Name],
    reads: Callable[[_Step], Iterable[_Name]],
    writes: Callable[[_Step], Iterable[_Name]],
) -> tuple[_Step, ...]:
    """Those that `outputs` need. A step that writes nothing is there for its effect, and stays."""
    live, kept = set(outputs), []
    for step in reversed(steps):
        if not (written := writes(step)) or not live.isdisjoint(written):
            live.update(reads(step))
            kept.append(step)
    return tuple(reversed(kept))
