"""Lowers the steps of an operator graph, in order."""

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
    Variable,
)
from outboard.ir import Origin, Value, current_builder
from outboard.lowering import arrays
from outboard.lowering.carrying import Held
from outboard.lowering.control_flow import lower_branch, lower_loop
from outboard.lowering.custom import lower_custom
from outboard.lowering.liveness import live_after_each, written
from outboard.lowering.overloads import lower_overloaded
from outboard.lowering.scope import Scope
from outboard.ops.compounds import TensorArray
from outboard.ops.dispatch import lower
from outboard.ops.schema import Context

# Takes the index of the step just lowered, and what the variables hold after it.
Observer = Callable[[int, Mapping[str, Held]], None]


def lower_block(
    scope: Scope, block: Block, live: AbstractSet[str], observe: Observer | None = None
) -> None:
    """Lower `block`. Afterwards only the `live` variables are sure to be up to date."""
    live_after = live_after_each(block, live)
    for position, step in enumerate(block):
        try:
            with current_builder().originating(step.origin):
                match step:
                    case Operation():
                        _operation(scope, step)
                    case CustomOperation():
                        _custom(scope, step)
                    case Move(_, targets, sources):
                        moved = list(map(scope.held, sources))
                        scope.values.update(zip(targets, moved, strict=True))
                    case Branch():
                        lower_branch(scope, step, live_after[position], lower_block)
                    case Loop():
                        lower_loop(scope, step, live_after[position], lower_block)
        except prims.LocatedError:
            raise
        except OperandError as error:
            raise prims.LocatedError(step.origin, error) from None
        if observe:
            observe(position, scope.values)


def _resolve(scope: Scope, argument: Any, origin: Origin) -> Any:
    if isinstance(argument, list):
        return [_resolve(scope, item, origin) for item in argument]
    return scope.read(argument.name, origin) if isinstance(argument, Variable) else argument


def _early_element(scope: Scope, array: object, step: Operation) -> Value | None:
    """A loop may read, under a condition, from an array that only its later steps write."""
    if not isinstance(array, TensorArray) or array.rows is not None or not current_builder().parent:
        return None
    if step.schema.name not in ("array_read", "array_slice_one") or "out" not in step.results:
        return None
    declared = scope.model.declarations.get(step.results["out"][0])
    if declared is None or declared.dtype is None:
        return None
    return arrays.unreachable_element(declared.dtype, declared.shape)


def _operation(scope: Scope, step: Operation) -> None:
    targets = [name for names in step.results.values() for name in names]
    if _is_undefined(step):
        scope.values.update(dict.fromkeys(targets))
        return
    source = step.arguments.get("x") if step.schema.name == "assign" else None
    if isinstance(source, Variable) and (held := scope.held(source.name)) is not None:
        # A copy uses neither its source nor its target, so they may be unset on some paths.
        scope.values.update(dict.fromkeys(written([step]), held))
        return
    arguments = {key: _resolve(scope, x, step.origin) for key, x in step.arguments.items()}
    if (stand_in := _early_element(scope, arguments.get("array"), step)) is not None:
        scope.values.update(dict.fromkeys(targets, stand_in))
        return
    declared = {
        field: scope.model.declarations[names[0]].shape
        for field, names in step.results.items()
        if names[0] in scope.model.declarations
    }
    context = Context(scope.model.writer, scope.model.is_legacy, declared, scope.model.opset)
    returned = lower_overloaded(
        step.schema,
        arguments,
        lambda given: lower(step.schema, given, context, step.origin),
        scope.model.writer,
        gives_array=any(map(scope.is_array, targets)),
    )
    results = returned if len(step.schema.results) > 1 else (returned,)
    for field, result in zip(step.schema.results, results, strict=True):
        names = step.results.get(field.name, ())
        if result is None or not names:
            continue
        _assign(scope, names, result if field.type == "Tensors" else (result,))
    if step.overwrites:
        scope.values[step.overwrites] = results[0]


def _custom(scope: Scope, step: CustomOperation) -> None:
    inputs = [[scope.read_tensor(name, step.origin) for name in names] for names in step.inputs]
    results = lower_custom(step.library, step.operator, inputs, step.attributes)
    for index, names in (*step.overwritten.items(), *enumerate(step.results)):
        if names and results[index]:
            _assign(scope, names, results[index])


def _assign(scope: Scope, names: Sequence[str], results: Sequence[Held]) -> None:
    if len(results) != len(names):
        raise OperandError(
            f"it gives {len(results)} results, but the file names {len(names)}. "
            "Export the model again."
        )
    scope.values.update(zip(names, results, strict=True))


def _is_undefined(step: Operation) -> bool:
    """Paddle 3 starts a variable that has no value yet as `full` of its declared shape."""
    shape = step.arguments.get("shape")
    return step.schema.name == "full" and isinstance(shape, list) and -1 in shape
