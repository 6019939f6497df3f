"""Which variables a block writes, and which it needs from before."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from collections.abc import Set as AbstractSet

from outboard.formats.operator_graph import (
    Block,
    Branch,
    CustomOperation,
    Loop,
    Move,
    Operation,
    Step,
    Variable,
    walk,
)


def _reads(step: Step) -> Iterator[str]:
    if isinstance(step, Move):
        yield from step.sources
    elif isinstance(step, CustomOperation):
        yield from itertools.chain(*step.inputs)
    elif isinstance(step, Operation):
        for argument in step.arguments.values():
            items = argument if isinstance(argument, list) else [argument]
            yield from (item.name for item in items if isinstance(item, Variable))


def _writes(step: Step) -> Iterator[str]:
    if isinstance(step, Move):
        yield from step.targets
    elif isinstance(step, CustomOperation):
        yield from itertools.chain(*step.results, *step.overwritten.values())
    elif isinstance(step, Operation):
        yield from (name for names in step.results.values() for name in names)
        yield from [step.overwrites] if step.overwrites else []


def written(block: Block) -> list[str]:
    """The variables that `block` may write, in the order of their first writes."""
    return list(dict.fromkeys(name for step in walk(block) for name in _writes(step)))


def live_before(block: Block, after: AbstractSet[str] = frozenset()) -> set[str]:
    """The variables whose values on entering `block` may be read, in it or `after` it."""
    live = set(after)
    for step in reversed(block):
        match step:
            case Branch(_, condition, then, otherwise):
                live = {condition} | live_before(then, live) | live_before(otherwise, live)
            case Loop(_, condition, body, temporaries):
                live |= {condition} | (live_before(body) - temporaries)
            case _:
                live.difference_update(_writes(step))
                live.update(_reads(step))
    return live


def live_after_each(block: Block, after: AbstractSet[str]) -> dict[int, set[str]]:
    """What is live after each branch and loop of `block`, by position."""
    found, end = {}, len(block)
    for position in reversed(range(end)):
        if isinstance(block[position], Branch | Loop):
            found[position] = after = live_before(block[position + 1 : end], after)
            end = position + 1
    return found
