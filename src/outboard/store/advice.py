"""Adds to a failed run's error the shapes that would have worked."""

from __future__ import annotations

from collections.abc import Sequence

from outboard.errors import OperandError, OutboardError
from outboard.ir import Array
from outboard.runtime.saved import SavedFile, Section


def advised(error: OutboardError, saved: SavedFile, arrays: Sequence[Array]) -> OutboardError:
    """The machine code stops at the first guard, so the rest come from the portable graph."""
    if not isinstance(error, OperandError):
        return error
    from outboard.nearest_shapes import with_nearest
    from outboard.store.portable.decoding import decode_constraints

    constraints = decode_constraints(bytes(saved.read(Section.GRAPH)))
    shapes = {name: x.shape for name, x in zip(constraints.inputs, arrays, strict=True)}
    return with_nearest(error, constraints, shapes)
