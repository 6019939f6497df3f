"""Positions that stand for a whole vector.

A position such as `8*i + lane` names eight elements at once. The lane is a symbol like any other,
so it passes through any index arithmetic, and the final address shows how to load the vector.
"""

from __future__ import annotations

from outboard.ir import Dim, Symbol, dims


class Lane(Symbol):
    def __init__(self, count: int) -> None:
        super().__init__(f"#lane{count}", (0, count - 1))
        self.count = count

    def fix(self, position: Dim, lane: Dim) -> Dim:
        return dims.Substitution({self: lane})(position)

    def stride(self, position: Dim) -> Dim | None:
        """The distance from each lane to the next, if it is always the same."""
        atoms = (atom for monomial in dims.terms(position) for atom in monomial)
        if any(atom != self and self in atom.symbols for atom in atoms):
            return None
        return self.fix(position, 1) - self.fix(position, 0)


def lanes(count: int) -> Dim:
    """The positions 0 to count - 1, as one."""
    return Lane(count).dim if count > 1 else 0


def lane_in(*positions: Dim) -> Lane | None:
    found = (symbol for position in positions for symbol in dims.symbols(position))
    return next((symbol for symbol in found if isinstance(symbol, Lane)), None)


def lane_count(*positions: Dim) -> int:
    lane = lane_in(*positions)
    return lane.count if lane else 1
