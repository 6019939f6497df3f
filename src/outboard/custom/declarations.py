"""Operators as a library describes them. `include/outboard/registry.h` writes the description."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from outboard.errors import printable

_Item = TypeVar("_Item")

GRADIENT = "@GRAD"
# By order of derivative.
MACROS = ("PD_BUILD_OP", "PD_BUILD_GRAD_OP", "PD_BUILD_DOUBLE_GRAD_OP")
ORDERS = ("forward", "backward", "double backward")


@dataclass(frozen=True)
class Slot:
    """An input or output. It holds one tensor, unless it is a list or is optional."""

    spelling: str

    @property
    def name(self) -> str:
        return self.spelling.replace("@VECTOR", "").replace("@OPTIONAL", "")

    @property
    def is_list(self) -> bool:
        return "@VECTOR" in self.spelling

    @property
    def is_optional(self) -> bool:
        return "@OPTIONAL" in self.spelling

    @property
    def gradient_of(self) -> str | None:
        name = self.name.removesuffix("@NEW")
        return name.removesuffix(GRADIENT) if name.endswith(GRADIENT) else None

    def takes(self, count: int) -> bool:
        return count == 1 or (self.is_list and count >= 0) or (self.is_optional and count == 0)

    def parameter_type(self, element: str) -> str:
        """The C++ type that holds an `element` for each of its tensors."""
        whole = f"std::vector<{element}>" if self.is_list else element
        return f"optional<{whole}>" if self.is_optional else whole


@dataclass(frozen=True)
class Signature:
    """C++ types, without `const` and `&`."""

    result: str
    parameters: tuple[str, ...]


@dataclass(frozen=True)
class Operator:
    # Its place among the library's declarations.
    index: int
    name: str
    order: int
    inputs: tuple[Slot, ...]
    outputs: tuple[Slot, ...]
    # Names and C++ types.
    attributes: tuple[tuple[str, str], ...]
    # Each input that is overwritten, and the output that it becomes.
    in_place: tuple[tuple[Slot, Slot], ...]
    kernel: Signature | None
    shapes: Signature | None
    dtypes: Signature | None

    @property
    def full_name(self) -> str:
        """As Paddle's files spell it."""
        return self.name + "_grad" * self.order

    @property
    def overwritten(self) -> dict[int, int]:
        """For each output that is made in place, the position of its input."""
        return {
            position(self.outputs, output.name): position(self.inputs, source.name)
            for source, output in self.in_place
        }

    def __str__(self) -> str:
        part = f"the {ORDERS[self.order]} of " if self.order else ""
        return printable(f"{part}custom operator {self.name}")


def position(slots: Sequence[Slot], name: str | None) -> int:
    """-1 if no slot has that name."""
    return next((index for index, slot in enumerate(slots) if slot.name == name), -1)


def grouped(items: Iterable[_Item], counts: Sequence[int]) -> list[list[_Item]]:
    """Tensors in a row, divided among their slots."""
    remaining = iter(items)
    return [list(itertools.islice(remaining, count)) for count in counts]


def parse(description: str) -> list[Operator]:
    declared: list[dict[str, list[str]]] = []
    for line in description.split("\n"):
        key, _, value = line.partition("\t")
        if key == "operator":
            declared.append(defaultdict(list))
        if declared:
            declared[-1][key].append(value)
    return list(itertools.starmap(_operator, enumerate(declared)))


def _operator(index: int, facts: dict[str, list[str]]) -> Operator:
    def signature(key: str) -> Signature | None:
        if not facts[key]:
            return None
        result, *parameters = facts[key][-1].split("\t")
        return Signature(result, tuple(parameters))

    attributes = (text.partition(":") for text in facts["attribute"])
    pairs = (text.partition("\t") for text in facts["in_place"])
    return Operator(
        index,
        facts["operator"][0],
        int(facts["order"][0]),
        tuple(map(Slot, facts["input"])),
        tuple(map(Slot, facts["output"])),
        tuple((name.strip(), "".join(type.split())) for name, _, type in attributes),
        tuple((Slot(source), Slot(output)) for source, _, output in pairs),
        *map(signature, ("kernel", "shapes", "dtypes")),
    )
