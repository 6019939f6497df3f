"""The values between a model's operators, and programs that return them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from outboard.formats.operator_graph import Move, Operation, OperatorGraph, Port, Step
from outboard.ir import Origin, Value
from outboard.lowering import lower_model
from outboard.lowering.carrying import Held
from outboard.lowering.liveness import live_before, written
from outboard.program import Program
from outboard.runtime.feeds import Shapes

# Paddle leaves whatever was in memory in their results.
_UNINITIALISED = ("empty", "empty_like")


@dataclass(frozen=True)
class Probe:
    """A variable just after a top-level step wrote it. Steps go by their index."""

    step: int
    origin: Origin
    variable: str
    last_reader: int

    @property
    def copy(self) -> str:
        """A variable to keep the value in, since a later step may overwrite the original."""
        return f"outboard_probe_{self.step}_{self.variable}"


def _needed_results(model: OperatorGraph) -> dict[int, list[Probe]]:
    """Results that no output depends on, such as those for training, need not agree."""
    found = {}
    last_readers = {port.variable: len(model.steps) for port in model.outputs}
    for index, step in reversed(list(enumerate(model.steps))):
        if needed := [name for name in written([step]) if name in last_readers]:
            live = live_before([step], last_readers.keys())
            found[index] = [Probe(index, step.origin, v, last_readers.pop(v)) for v in needed]
            last_readers = {name: last_readers.get(name, index) for name in live}
    return found


def _is_comparable(step: Step) -> bool:
    # A move at the top level only sets up a loop, and is no operator of the file.
    if isinstance(step, Operation):
        return step.schema.name not in _UNINITIALISED
    return not isinstance(step, Move)


def find_probes(model: OperatorGraph, shapes: Shapes) -> list[Probe]:
    """The needed results that are plain tensors on every path, in order."""
    needed, probes = _needed_results(model), list[Probe]()

    def observe(index: int, values: Mapping[str, Held]) -> None:
        if index in needed and _is_comparable(model.steps[index]):
            probes.extend(p for p in needed[index] if isinstance(values.get(p.variable), Value))

    lower_model(model, shapes, observe=observe)
    return probes


def program_for(model: OperatorGraph, shapes: Shapes, probes: Sequence[Probe]) -> Program:
    """As much of the model as the probes need, with their values as its outputs."""
    copies = defaultdict(list)
    for probe in probes:
        copies[probe.step].append(Move(probe.origin, (probe.copy,), (probe.variable,)))
    steps: list[Step] = []
    for index, step in enumerate(model.steps[: max(copies) + 1]):
        steps += [step, *copies[index]]
    outputs = [Port(probe.copy, probe.copy) for probe in probes]
    return lower_model(replace(model, steps=steps, outputs=outputs), shapes)
