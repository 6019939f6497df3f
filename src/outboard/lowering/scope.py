"""The value that each variable of an operator graph holds at one point."""

from __future__ import annotations

from outboard import prims
from outboard.formats.operator_graph import (
    OperatorGraph,
)
from outboard.ir import Origin, Value, current_builder
from outboard.ir.types import INT64
from outboard.lowering import arrays
from outboard.lowering.carrying import Content, Held, Maybe
from outboard.lowering.overloads import not_plain

_UNSET = (
    "it reads a variable that has no value, or one of another dtype or rank, after the branches "
    "and loops that this input takes. Give the variable a like value on every path."
)


class Scope:
    def __init__(self, model: OperatorGraph, values: dict[str, Held]) -> None:
        self.model, self.values = model, values

    def nested(self) -> Scope:
        """A scope whose writes do not reach this one."""
        return Scope(self.model, dict(self.values))

    def held(self, variable: str) -> Held:
        if variable in self.values:
            return self.values[variable]
        if variable in self.model.parameters:
            label, array = self.model.parameters[variable]
            with current_builder().originating(None):
                if parts := self.model.complex_parts.get(variable):
                    return prims.Complex(*(prims.weight(*part) for part in parts))
                is_constant = variable in self.model.constants
                return prims.constant(array) if is_constant else prims.weight(label, array)
        # Legacy files have no operator that creates an array.
        return arrays.unwritten() if self.model.is_legacy and self.is_array(variable) else None

    def read(self, variable: str, origin: Origin) -> Content:
        held = self.held(variable)
        if held is None:
            raise prims.LocatedError(
                origin,
                f"it reads {variable!r}, which nothing has computed. The file is damaged, or uses "
                "a result that only training needs: export the model for inference again.",
            )
        if isinstance(held, Maybe):
            with current_builder().originating(origin):
                (is_set,) = prims.to_sizes(prims.cast(held.is_set, INT64), "is_set", counts=True)
                prims.require(is_set > 0, _UNSET)
            held = self.values[variable] = held.content
        return held

    def read_tensor(self, variable: str, origin: Origin) -> Value:
        content = self.read(variable, origin)
        if not isinstance(content, Value):
            raise prims.LocatedError(origin, not_plain(repr(variable), content))
        return content

    def is_array(self, variable: str) -> bool:
        return variable in self.model.declarations and self.model.declarations[variable].is_array
