"""Walks an operator graph, and keeps the value that each variable holds at the moment."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from collections.abc import Set as AbstractSet
from typing import Any

from outboard import prims
from outboard.errors import OperandError
from outboard.formats.operator_graph import (
    Block,
    Branch,
    CustomOperation,
    Loop,
    Move,
    Operation,
    OperatorGraph,
    Variable,
)
from outboard.ir import Origin, Value, current_builder
from outboard.ir.types import INT64
from outboard.lowering import arrays
from outboard.lowering.carrying import Content, Held, Maybe
from outboard.lowering.control_flow import lower_branch, lower_loop
from outboard.lowering.custom import lower_custom
from outboard.lowering.liveness import live_after_each, written
from outboard.lowering.overloads import lower_overloaded, not_plain
from outboard.ops.compounds import TensorArray
from outboard.ops.dispatch import lower
from outboard.ops.schema import Context

# Takes the index of the step just lowered, and what the variables hold after it.
Observer = Callable[[int, Mapping[str, Held]], None]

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
            with current_builder().originating(None):
                return prims.weight(*self.model.parameters[variable])
        # Legacy files have no operator that creates an array.
        return arrays.unwritten() if self.model.is_legacy and self._is_array(variable) else None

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
                prims.require(is_set - 1, _UNSET)
            held = self.values[variable] = held.content
        return held

    def read_tensor(self, variable: str, origin: Origin) -> Value:
        content = self.read(variable, origin)
        if not isinstance(content, Value):
            raise prims.LocatedError(origin, not_plain(repr(variable), content))
        return content

    def run(self, block: Block, live: AbstractSet[str], observe: Observer | None = None) -> None:
        """Lower `block`. Afterwards only the `live` variables are sure to be up to date."""
        live_after = live_after_each(block, live)
        for position, step in enumerate(block):
            try:
                with current_builder().originating(step.origin):
                    match step:
                        case Operation():
                            self._operation(step)
                        case CustomOperation():
                            self._custom(step)
                        case Move(_, targets, sources):
                            moved = list(map(self.held, sources))
                            self.values.update(zip(targets, moved, strict=True))
                        case Branch():
                            lower_branch(self, step, live_after[position])
                        case Loop():
                            lower_loop(self, step, live_after[position])
            except prims.LocatedError:
                raise
            except OperandError as error:
                raise prims.LocatedError(step.origin, error) from None
            if observe:
                observe(position, self.values)

    def _is_array(self, variable: str) -> bool:
        return variable in self.model.declarations and self.model.declarations[variable].is_array

    def _resolve(self, argument: Any, origin: Origin) -> Any:
        if isinstance(argument, list):
            return [self._resolve(item, origin) for item in argument]
        return self.read(argument.name, origin) if isinstance(argument, Variable) else argument

    def _early_element(self, array: object, step: Operation) -> Value | None:
        """A loop may read, under a condition, from an array that only its later steps write."""
        if (
            not isinstance(array, TensorArray)
            or array.rows is not None
            or not current_builder().parent
        ):
            return None
        if step.schema.name not in ("array_read", "array_slice_one") or "out" not in step.results:
            return None
        declared = self.model.declarations.get(step.results["out"][0])
        if declared is None or declared.dtype is None:
            return None
        return arrays.unreachable_element(declared.dtype, declared.shape)

    def _operation(self, step: Operation) -> None:
        targets = [name for names in step.results.values() for name in names]
        if _is_undefined(step):
            self.values.update(dict.fromkeys(targets))
            return
        source = step.arguments.get("x") if step.schema.name == "assign" else None
        if isinstance(source, Variable) and (held := self.held(source.name)) is not None:
            # A copy uses neither its source nor its target, so they may be unset on some paths.
            self.values.update(dict.fromkeys(written([step]), held))
            return
        arguments = {key: self._resolve(x, step.origin) for key, x in step.arguments.items()}
        if (stand_in := self._early_element(arguments.get("array"), step)) is not None:
            self.values.update(dict.fromkeys(targets, stand_in))
            return
        declared = {
            field: self.model.declarations[names[0]].shape
            for field, names in step.results.items()
            if names[0] in self.model.declarations
        }
        context = Context(self.model.writer, self.model.is_legacy, declared)
        returned = lower_overloaded(
            step.schema,
            arguments,
            lambda given: lower(step.schema, given, context, step.origin),
            gives_array=any(map(self._is_array, targets)),
        )
        results = returned if len(step.schema.results) > 1 else (returned,)
        for field, result in zip(step.schema.results, results, strict=True):
            names = step.results.get(field.name, ())
            if result is None or not names:
                continue
            self._assign(names, result if field.type == "Tensors" else (result,))
        if step.overwrites:
            self.values[step.overwrites] = results[0]

    def _custom(self, step: CustomOperation) -> None:
        inputs = [[self.read_tensor(name, step.origin) for name in names] for names in step.inputs]
        results = lower_custom(step.library, step.operator, inputs, step.attributes)
        for index, names in (*step.overwritten.items(), *enumerate(step.results)):
            if names and results[index]:
                self._assign(names, results[index])

    def _assign(self, names: Sequence[str], results: Sequence[Held]) -> None:
        if len(results) != len(names):
            raise OperandError(
                f"it gives {len(results)} results, but the file names {len(names)}. "
                "Export the model again."
            )
        self.values.update(zip(names, results, strict=True))


def _is_undefined(step: Operation) -> bool:
    """Paddle 3 starts a variable that has no value yet as `full` of its declared shape."""
    shape = step.arguments.get("shape")
    return step.schema.name == "full" and isinstance(shape, list) and -1 in shape
