"""Recognises a layer that repeats an earlier one, so that its kernel is not generated again."""

from __future__ import annotations

from collections.abc import Hashable

from outboard.cpu.group import immediate
from outboard.cpu.kernels.functions import known_numbers
from outboard.cpu.select.algorithms import Algorithm
from outboard.ir import Value
from outboard.passes.patterns import repeats


def signature(algorithm: Algorithm) -> tuple[Hashable, list[Value]]:
    """All that a group's kernel depends on, and the group's values in a matching order."""
    group = algorithm.group
    values, places, nodes = [group.root], {group.root: 0}, set(group.all_nodes)
    entries: list[Hashable] = [algorithm.name]
    for value in values:
        if (node := value.node) is None or node not in nodes:
            # As text, since 0.0 equals -0.0.
            entries.append((value.type, repr(immediate(value)), repeats(value)))
            continue
        for operand in node.operands:
            if places.setdefault(operand, len(values)) == len(values):
                values.append(operand)
        roles = tuple((part.computes(value), node in part.epilogue) for part in group.chain)
        operands = tuple(places[operand] for operand in node.operands)
        entries.append((value.type, node.primitive, operands, roles, known_numbers(node)))
    return tuple(entries), values
