"""What every reader yields: operators over named variables, which may be reassigned."""

from __future__ import annotations

import functools
import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from outboard.custom.declarations import Operator
from outboard.custom.library import Library
from outboard.errors import UnsupportedError, printable
from outboard.formats.refusals import Refusal, refusal_of
from outboard.ir import Array, DType, Origin
from outboard.ops.schema import Schema, Version


@dataclass(frozen=True)
class Variable:
    name: str

    def __repr__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Operation:
    origin: Origin
    schema: Schema
    # By field name: a Variable, a list of them, or an attribute's value.
    arguments: Mapping[str, object]
    results: Mapping[str, tuple[str, ...]]
    # A variable that also receives the first result, when the operator works in place.
    overwrites: str | None = None


@dataclass(frozen=True)
class CustomOperation:
    origin: Origin
    library: Library
    operator: Operator
    # The variables of each input, in the declared order; `results` has those of each output.
    inputs: Sequence[Sequence[str]]
    attributes: Mapping[str, object]
    results: Sequence[Sequence[str]]

    @property
    def overwritten(self) -> dict[int, Sequence[str]]:
        """For each output that is made in place, the variables that also receive it."""
        return {output: self.inputs[source] for output, source in self.operator.overwritten.items()}


@dataclass(frozen=True)
class Unsupported:
    origin: Origin
    reason: str = ""
    # Whether it is a custom operator. None if the format does not tell those from Paddle's own.
    is_custom: bool | None = False

    @property
    def refusal(self) -> Refusal | None:
        """Why the operator stays out, if it is one that does."""
        return None if self.reason or self.is_custom else refusal_of(self.origin.operator)


@dataclass(frozen=True)
class Move:
    """Assigns all the targets at once."""

    origin: Origin
    targets: tuple[str, ...]
    sources: tuple[str, ...]


@dataclass(frozen=True)
class Branch:
    origin: Origin
    condition: str
    then: Block
    otherwise: Block = ()


@dataclass(frozen=True)
class Loop:
    """Runs `body` while the variable `condition` is true."""

    origin: Origin
    condition: str
    body: Block
    # Variables that start afresh on each trip.
    temporaries: frozenset[str] = frozenset()


Step: TypeAlias = Operation | CustomOperation | Unsupported | Move | Branch | Loop
Block: TypeAlias = Sequence[Step]


def select_input(origin: Origin, mask: str, sources: Sequence[str], target: str) -> Step:
    return _selection(origin, mask, [Move(origin, (target,), (source,)) for source in sources])


def select_output(origin: Origin, mask: str, source: str, targets: Sequence[str]) -> Step:
    return _selection(origin, mask, [Move(origin, (target,), (source,)) for target in targets])


def _selection(origin: Origin, mask: str, moves: Sequence[Move]) -> Step:
    if len(moves) != 2:
        return Unsupported(origin, f"with {len(moves)} alternatives")
    return Branch(origin, mask, [moves[1]], [moves[0]])


@dataclass(frozen=True)
class Declaration:
    """A variable's type as the file states it; -1 is an unknown size."""

    dtype: DType | None
    shape: tuple[int, ...]
    is_array: bool = False


@dataclass(frozen=True)
class Port:
    """An input or output: the name that users know, and the variable behind it."""

    name: str
    variable: str


@dataclass(frozen=True)
class OperatorGraph:
    source: str
    format: str
    writer: Version
    inputs: Sequence[Port]
    outputs: Sequence[Port]
    # By variable: the parameter's name and its values.
    parameters: Mapping[str, tuple[str, Array]]
    declarations: Mapping[str, Declaration]
    steps: Block
    opset: int = 0
    # The parameters that lowering may compute with, and that are no weights.
    constants: frozenset[str] = frozenset()
    metadata: Mapping[str, str] = field(default_factory=dict)

    @property
    def is_onnx(self) -> bool:
        return self.format == "onnx"

    @property
    def is_legacy(self) -> bool:
        return self.format == "legacy"

    @functools.cached_property
    def complex_parts(self) -> dict[str, list[tuple[str, Array]]]:
        """By variable: each complex parameter as two real ones."""
        return {
            variable: [(f"{name}.real", array.real.copy()), (f"{name}.imag", array.imag.copy())]
            for variable, (name, array) in self.parameters.items()
            if array.dtype.kind == "c"
        }

    def operator_counts(self) -> Counter[str]:
        origins = [step.origin for step in walk(self.steps) if not isinstance(step, Move)]
        # One of ONNX's loops becomes several steps.
        return Counter(x.operator for x in (dict.fromkeys(origins) if self.is_onnx else origins))

    def unsupported(self) -> Counter[str]:
        """How often each operator that Outboard cannot run occurs, with any particular cause."""
        steps = (step for step in walk(self.steps) if isinstance(step, Unsupported))
        return Counter(f"{step.origin.operator} {step.reason}".strip() for step in steps)

    def require_supported(self) -> None:
        if found := self.unsupported():
            lines = "".join(f"\n  {printable(what)} ({count}×)" for what, count in found.items())
            raise UnsupportedError(
                f"{printable(self.source)} uses operators that Outboard cannot run:{lines}\n"
                f"{self.advice()}"
            )

    def advice(self) -> str:
        """What to do about the unsupported operators."""
        steps = [step for step in walk(self.steps) if isinstance(step, Unsupported)]
        refused: dict[Refusal, dict[str, None]] = {}
        for step in steps:
            if step.refusal:
                refused.setdefault(step.refusal, {})[printable(step.origin.operator)] = None
        lines = [f"{', '.join(names)}: {r.reason}. {r.way_out}." for r, names in refused.items()]
        kinds = {step.is_custom for step in steps if not step.refusal}
        return "\n".join([*lines, self._general_advice(kinds)] if kinds else lines)

    def _general_advice(self, kinds: set[bool | None]) -> str:
        if self.is_onnx:
            return "Export the model without them. docs/onnx-operators.md lists what is supported."
        supply = "with --custom-op ops.cc, or custom_ops=['ops.cc'] in Python."
        if kinds == {True}:
            return f"They are custom operators. Give their C++ source {supply}"
        export = "Export the model without them. docs/operators.md lists what is supported."
        if kinds == {False}:
            return export
        return f"{export} If one is a custom operator, give its C++ source {supply}"

    def __str__(self) -> str:
        inputs, outputs = (", ".join(p.variable for p in s) for s in (self.inputs, self.outputs))
        lines = [f"graph({inputs}):", *_lines(self.steps), f"  return {outputs}"]
        return "\n".join(map(printable, lines))


def blocks_of(step: Step) -> tuple[Block, ...]:
    if isinstance(step, Branch):
        return step.then, step.otherwise
    return (step.body,) if isinstance(step, Loop) else ()


def walk(block: Block) -> Iterator[Step]:
    for step in block:
        yield step
        for inner in blocks_of(step):
            yield from walk(inner)


def _lines(block: Block) -> Iterator[str]:
    for step in block:
        match step:
            case Operation(origin, _, arguments, results):
                targets = ", ".join(name for names in results.values() for name in names)
                given = ", ".join(f"{key}={value!r}" for key, value in arguments.items())
                yield f"  {targets} = {origin.operator}({given})"
            case CustomOperation(origin, _, _, inputs, attributes, outputs):
                listed = (f"[{', '.join(names)}]" for names in inputs)
                given = ", ".join([*listed, *(f"{k}={x!r}" for k, x in attributes.items())])
                yield f"  {', '.join(itertools.chain(*outputs))} = {origin.operator}({given})"
            case Unsupported(origin, reason):
                yield f"  unsupported: {origin.operator} {reason}".rstrip()
            case Move(_, targets_moved, sources):
                yield f"  {', '.join(targets_moved)} = {', '.join(sources)}"
            case Branch() | Loop():
                heading = f"{'if' if isinstance(step, Branch) else 'while'} {step.condition}:"
                for inner, label in zip(blocks_of(step), (heading, "else:"), strict=False):
                    if inner:
                        yield from (f"  {line}" for line in (label, *_lines(inner)))
