"""From a saved file to a Model, with what that needs of the compiler."""

from __future__ import annotations

from collections.abc import Sequence

from outboard.errors import OperandError
from outboard.ir import Array
from outboard.runtime.model import Model, Services
from outboard.runtime.saved import SavedFile, Section
from outboard.store.rebuilding import with_every_target
from outboard.system import install
from outboard.system.instruction_sets import find_instruction_set


def _advised(error: OperandError, saved: SavedFile, arrays: Sequence[Array]) -> OperandError:
    """The machine code stops at the first guard, so the rest come from the portable graph."""
    if not install.has_compiler():
        return error
    from outboard.nearest_shapes import with_nearest
    from outboard.store.portable.decoding import decode_constraints

    constraints = decode_constraints(bytes(saved.read(Section.GRAPH)))
    shapes = {name: x.shape for name, x in zip(constraints.inputs, arrays, strict=True)}
    return with_nearest(error, constraints, shapes)


def model_of(file: SavedFile, target: str, threads: int | None, *, is_general: bool) -> Model:
    """A general model was asked for by no target's name, so it is saved with them all."""
    services = Services(_advised, with_every_target if is_general else lambda file: file)
    return Model(file, find_instruction_set(target), threads, services)
