"""Connects each operator to the rule that lowers it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from outboard import prims
from outboard.errors import OperandError, OutboardError
from outboard.ir import Origin, Tensor, Value, current_builder
from outboard.ir.tensor import wrap
from outboard.ops.arguments import make_record
from outboard.ops.compounds import Complex, map_parts
from outboard.ops.schema import Context, Record, Schema

Rule = TypeVar("Rule", bound=Callable[..., Any])

RULES: dict[type[Record], Callable[..., Any]] = {}
# By name, what operators on plain tensors do with complex ones.
COMPLEX_RULES: dict[str, Callable[[Use], Any]] = {}
# The operators that `act=` may name. `lowering` lists them, as it does the rules.
ACTIVATIONS: list[Schema] = []


def lowers(*records: type[Record]) -> Callable[[Rule], Rule]:
    """Make a function the meaning of these operators.

    It takes a record and returns the result, or a tuple if the schema has several.
    """

    def register(rule: Rule) -> Rule:
        for record in records:
            assert record not in RULES, f"{record.__name__} has two rules"
            RULES[record] = rule
        return rule

    return register


@dataclass(frozen=True)
class Use:
    """An operator with its arguments as they were given, before any check."""

    schema: Schema
    arguments: Mapping[str, Any]
    context: Context

    def lower(self, **changes: Any) -> Any:
        """Apply the operator's usual rule."""
        arguments = {**self.arguments, **changes}
        return RULES[self.schema.record](make_record(self.schema, arguments, self.context))

    @property
    def is_complex(self) -> bool:
        dtype = self.arguments.get("dtype")
        if isinstance(dtype, str | np.dtype) and str(dtype) in ("complex64", "complex128"):
            return True
        lists = (x if isinstance(x, list | tuple) else [x] for x in self.arguments.values())
        return any(isinstance(x, Complex) for items in lists for x in items)


def lower(schema: Schema, arguments: Mapping[str, Any], context: Context, origin: Origin) -> Any:
    """Add an operator's primitives to the open graph. Any fault names the operator."""
    with current_builder().originating(origin):
        try:
            use, overload = Use(schema, arguments, context), COMPLEX_RULES.get(schema.name)
            return overload(use) if overload and use.is_complex else use.lower()
        except prims.LocatedError:
            raise
        except OutboardError as error:
            raise prims.LocatedError(origin, error) from None
        except (ArithmeticError, AssertionError, LookupError, MemoryError, ValueError) as error:
            # A damaged file can hold any mix of ranks and attributes; rules check the likely ones.
            shapes = ", ".join(str(x.type) for x in arguments.values() if isinstance(x, Value))
            cause = f"its attributes do not fit its operands ({shapes}). Export the model again."
            raise prims.LocatedError(origin, cause) from error


def call(schema: Schema, /, **arguments: Any) -> Any:
    """What the functions of `outboard.ops` do."""
    return map_parts(wrap, lower(schema, arguments, Context(), Origin(schema.name)))


def activate(x: Tensor, act: str | None) -> Tensor:
    """Apply the operator named `act`, as an operator of its own."""
    if act is None:
        return x
    for schema in ACTIVATIONS:
        if schema.name == act:
            result: Tensor = call(schema, x=x)
            return result
    raise OperandError(f"`act` is {act!r}, but must name an operator such as 'relu'.")
