"""Walks an operator graph, and keeps the value that each variable holds at the moment."""

from __future__ import annotations

from typing import Any

from outboard import prims
from outboard.formats.operator_graph import (
    Block,
    Branch,
    Loop,
    Move,
    Operation,
    OperatorGraph,
    Variable,
)
from outboard.ir import Origin, Value, current_builder
from outboard.ops.dispatch import lower
from outboard.ops.schema import Context


class Scope:
    def __init__(self, model: OperatorGraph, values: dict[str, Value]) -> None:
        self.model, self.values = model, values

    def read(self, variable: str, origin: Origin) -> Value:
        if variable in self.values:
            return self.values[variable]
        if variable in self.model.parameters:
            with current_builder().originating(None):
                return prims.weight(*self.model.parameters[variable])
        raise prims.LocatedError(
            origin,
            f"it reads {variable!r}, which nothing has computed. The file is damaged, or uses a "
            "result that only training needs: export the model for inference again.",
        )

    def run(self, block: Block) -> None:
        for step in block:
            match step:
                case Operation():
                    self._operation(step)
                case Move(origin, targets, sources):
                    moved = [self.read(source, origin) for source in sources]
                    self.values.update(zip(targets, moved, strict=True))
                case Branch() | Loop():
                    raise prims.LocatedError(step.origin, "control flow is not supported.")

    def _resolve(self, argument: Any, origin: Origin) -> Any:
        if isinstance(argument, list):
            return [self._resolve(item, origin) for item in argument]
        return self.read(argument.name, origin) if isinstance(argument, Variable) else argument

    def _operation(self, step: Operation) -> None:
        arguments = {key: self._resolve(x, step.origin) for key, x in step.arguments.items()}
        declared = {
            field: self.model.declarations[names[0]].shape
            for field, names in step.results.items()
            if names[0] in self.model.declarations
        }
        context = Context(self.model.writer, self.model.is_legacy, declared)
        returned = lower(step.schema, arguments, context, step.origin)
        results = returned if len(step.schema.results) > 1 else (returned,)
        for field, result in zip(step.schema.results, results, strict=True):
            names = step.results.get(field.name, ())
            if result is None or not names:
                continue
            parts = result if field.type == "Tensors" else (result,)
            if len(parts) != len(names):
                cause = f"it gives {len(parts)} results, but the file names {len(names)}."
                raise prims.LocatedError(step.origin, f"{cause} Export the model again.")
            self.values.update(zip(names, parts, strict=True))
        if step.overwrites:
            self.values[step.overwrites] = results[0]
