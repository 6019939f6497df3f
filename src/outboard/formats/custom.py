"""Matches a custom operator, as a file spells it, to the declaration that the user supplied."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from outboard.custom.declarations import Operator
from outboard.custom.library import Library
from outboard.formats.matching import LEGACY_SCHEMAS, is_annotation
from outboard.formats.operator_graph import CustomOperation, Unsupported
from outboard.ir import Origin

# By the name that files use.
Supplied: TypeAlias = Mapping[str, tuple[Library, Operator]]

# What the readers handle themselves.
_STRUCTURAL = (
    *("data", "feed", "fetch", "if", "while", "select_input", "select_output"),
    *("conditional_block", "conditional_block_infer"),
)
# PIR keeps custom operators in a dialect of their own, so only a legacy name can be mistaken.
BUILT_IN = frozenset([*LEGACY_SCHEMAS, *_STRUCTURAL])


def match_custom(
    origin: Origin,
    library: Library,
    operator: Operator,
    inputs: Sequence[Sequence[str]],
    attributes: Mapping[str, object],
    results: Sequence[Sequence[str]],
) -> CustomOperation | Unsupported:
    """`inputs` and `results` list the variables of each slot."""
    for kind, slots, given in (
        ("inputs", operator.inputs, inputs),
        ("outputs", operator.outputs, results),
    ):
        if len(given) != len(slots):
            reason = f"with {len(given)} {kind}, where its source declares {len(slots)}"
            return Unsupported(origin, reason)
    declared = dict(operator.attributes)
    own = {name: x for name, x in attributes.items() if name in declared or not is_annotation(name)}
    return CustomOperation(origin, library, operator, inputs, own, results)


def match_slots(
    origin: Origin,
    library: Library,
    operator: Operator,
    inputs: Mapping[str, Sequence[str]],
    attributes: Mapping[str, object],
    outputs: Mapping[str, Sequence[str]],
) -> CustomOperation | Unsupported:
    """For the legacy format, which names its slots."""
    sides = []
    for slots, given in (operator.inputs, inputs), (operator.outputs, outputs):
        if unknown := given.keys() - {slot.spelling for slot in slots}:
            return Unsupported(origin, f"with {min(unknown)!r}, which its source does not declare")
        sides.append([[v for v in given.get(s.spelling, ()) if v != "@EMPTY@"] for s in slots])
    return match_custom(origin, library, operator, sides[0], attributes, sides[1])
