"""Calls to custom operators, from a model's file or from a traced function."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from outboard import prims
from outboard.custom.attributes import check_attributes
from outboard.custom.checks import check_declaration, check_inference
from outboard.custom.declarations import Operator, Slot
from outboard.custom.inference import result_types
from outboard.custom.library import Library
from outboard.errors import OperandError, OutboardError
from outboard.ir import Origin, Value, current_builder
from outboard.ir.tensor import unwrap, wrap


def lower_custom(
    library: Library,
    operator: Operator,
    inputs: Sequence[Sequence[Value]],
    given: Mapping[str, object],
) -> list[list[Value]]:
    """The tensors of each output."""
    if operator.order:  # A model's file may call a backward itself.
        check_declaration(operator, library.operators)
        check_inference(operator)
    for slot, group in zip(operator.inputs, inputs, strict=True):
        if not slot.takes(len(group)):
            fault = f"is a list of {len(group)}, but must be one tensor" if group else "is missing"
            raise OperandError(f"input {slot.name!r} {fault}.")
    attributes = check_attributes(operator, given)
    types = result_types(library, operator, attributes, [[x.type for x in g] for g in inputs])
    return prims.custom_call(library, operator, attributes, inputs, types)


class UnknownOperatorError(OutboardError, AttributeError):
    """The sources declare no operator of that name."""


@dataclass(frozen=True, repr=False)
class CustomFunction:
    """Takes inputs and then attributes, by position or by name, as Paddle's own wrapper does."""

    _library: Library
    _operator: Operator

    @property
    def _input_names(self) -> list[str]:
        return [slot.name.lower() for slot in self._operator.inputs]

    def __call__(self, /, *positional: Any, **named: Any) -> Any:
        operator, origin = self._operator, Origin(self._operator.name)
        with current_builder().originating(origin):
            try:
                results = lower_custom(self._library, operator, *self._bind(positional, named))
            except OperandError as error:
                raise prims.LocatedError(origin, error) from None
        returned = tuple(
            group if slot.is_list else next(iter(group), None)
            for slot, group in zip(operator.outputs, results, strict=True)
        )
        return wrap(returned if len(returned) > 1 else returned[0])

    def _bind(
        self, positional: Sequence[Any], named: dict[str, Any]
    ) -> tuple[list[list[Value]], dict[str, Any]]:
        slots, attributes = self._operator.inputs, [name for name, _ in self._operator.attributes]
        if len(positional) > len(slots) + len(attributes):
            raise OperandError(f"{len(positional)} arguments are too many for {self!r}.")
        tensors = list(positional[: len(slots)])
        tensors += [named.pop(name, None) for name in self._input_names[len(tensors) :]]
        by_position = dict(zip(attributes, positional[len(slots) :], strict=False))
        if twice := named.keys() & {*by_position, *set(self._input_names).difference(attributes)}:
            raise OperandError(f"`{min(twice)}` is given twice.")
        return list(map(_tensors, slots, tensors)), by_position | named

    def __repr__(self) -> str:
        inputs = zip(self._input_names, self._operator.inputs, strict=True)
        typed = [(name, slot.parameter_type("Tensor")) for name, slot in inputs]
        listed = (f"{name}: {type}" for name, type in (*typed, *self._operator.attributes))
        return f"{self._operator.name}({', '.join(listed)})"


def _tensors(slot: Slot, given: object) -> list[Value]:
    if given is None and (slot.is_optional or not slot.is_list):
        return []
    items = given if slot.is_list else [given]
    if not isinstance(items, list | tuple) or not all(map(_is_tensor, items)):
        wanted = "a list of tensors" if slot.is_list else "a tensor"
        raise OperandError(f"input {slot.name!r} is {given!r:.80}, but must be {wanted}.")
    return [
        x if isinstance(x, Value) else prims.constant(np.array(x, x.dtype.newbyteorder("=")))
        for x in unwrap(items)
    ]


def _is_tensor(item: object) -> bool:
    if isinstance(item, np.ndarray | np.generic):
        return item.dtype.kind in "fiub" and item.dtype.itemsize <= 8
    return isinstance(item, Value)


class CustomOperators:
    """What `load_custom_ops` returns. Each operator is a function here, for use in `trace`."""

    def __init__(self, libraries: Iterable[Library]) -> None:
        self._libraries = tuple(libraries)
        for library in self._libraries:
            for operator in library.operators:
                if not operator.order:
                    vars(self)[operator.name] = CustomFunction(library, operator)

    def __getattr__(self, name: str) -> CustomFunction:
        raise UnknownOperatorError(f"there is no custom operator {name!r} in {self!r}.")

    def __repr__(self) -> str:
        names = (name for name, x in vars(self).items() if isinstance(x, CustomFunction))
        return f"<CustomOperators {', '.join(names)}>"


def libraries_of(operators: CustomOperators) -> tuple[Library, ...]:
    return operators._libraries
