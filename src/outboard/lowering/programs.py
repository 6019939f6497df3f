"""Makes a Program, from a model's operator graph or from a Python function."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Mapping, Sequence

from outboard.errors import InputError, ModelFileError, UnsupportedError
from outboard.formats.operator_graph import OperatorGraph
from outboard.ir import Builder, Dim, Origin, Tensor, TensorType, Value
from outboard.lowering.blocks import Observer, lower_block
from outboard.lowering.scope import Scope
from outboard.program import Program
from outboard.runtime.feeds import Shapes, TensorSpec, as_shape, check_names

Function = Callable[..., Value | Sequence[Value] | Mapping[str, Value]]


def _inputs(builder: Builder, specs: Sequence[TensorSpec]) -> list[Value]:
    symbols: dict[str, Dim] = {}

    def size(written: int | str) -> Dim:
        if isinstance(written, str) and written not in symbols:
            symbols[written] = builder.symbol(written).dim
        return symbols[written] if isinstance(written, str) else written

    return [builder.input(TensorType(s.dtype, tuple(map(size, s.shape)))) for s in specs]


def declared_inputs(model: OperatorGraph, shapes: Shapes | None = None) -> list[TensorSpec]:
    """The inputs as the file declares them, but for the sizes that `shapes` replaces."""
    specs = []
    for port in model.inputs:
        declared = model.declarations.get(port.variable)
        if declared is None or declared.dtype is None or declared.is_array:
            raise UnsupportedError(
                f"{model.source}: input {port.name!r} is not a plain tensor of a dtype that "
                "Outboard has. Export the model with float, integer or boolean inputs."
            )
        specs.append(TensorSpec(port.name, declared.dtype, [max(n, -1) for n in declared.shape]))
    if len({spec.name for spec in specs}) < len(specs):
        raise ModelFileError(f"{model.source} has two inputs of one name. Export it again.")
    shapes = shapes or {}
    check_names(specs, list(shapes), complete=False)
    return [
        TensorSpec(s.name, s.dtype, as_shape(s, shapes[s.name])) if s.name in shapes else s
        for s in specs
    ]


def lower_model(
    model: OperatorGraph, shapes: Shapes | None = None, *, observe: Observer | None = None
) -> Program:
    model.require_supported()
    if model.is_onnx:
        importlib.import_module("outboard.lowering.onnx")
    specs = declared_inputs(model, shapes)
    with Builder().open() as builder:
        variables = (port.variable for port in model.inputs)
        scope = Scope(model, dict(zip(variables, _inputs(builder, specs), strict=True)))
        lower_block(scope, model.steps, {port.variable for port in model.outputs}, observe)
        origin = Origin("fetch", source=model.source)
        graph = builder.finish(scope.read_tensor(port.variable, origin) for port in model.outputs)
    return Program(graph, [spec.name for spec in specs], [port.name for port in model.outputs])


def trace(function: Function, specs: Sequence[TensorSpec]) -> Program:
    """Build a Program by calling `function` once, with a tensor for each of `specs`.

    The function computes with `outboard.ops` and Python's operators. It returns a tensor, a
    sequence of tensors, or a dict of them by output name.
    """
    if not isinstance(specs, Sequence) or not all(isinstance(s, TensorSpec) for s in specs):
        raise InputError("`specs` must be a list of outboard.TensorSpec.")
    if len({spec.name for spec in specs}) < len(specs):
        raise InputError("two of `specs` have one name. Give each input its own.")
    with Builder().open() as builder:
        returned = function(*map(Tensor, _inputs(builder, specs)))
        if not isinstance(returned, Mapping):
            listed = returned if isinstance(returned, Sequence) else [returned]
            returned = {f"out{index}": value for index, value in enumerate(listed)}
        if not returned or not all(isinstance(value, Value) for value in returned.values()):
            raise InputError("a traced function must return a tensor, or a list or dict of them.")
        graph = builder.finish(returned.values())
    return Program(graph, [spec.name for spec in specs], list(returned))
