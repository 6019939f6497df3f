"""Replaces a program's symbolic input sizes by numbers."""

from __future__ import annotations

from outboard.errors import InputError
from outboard.ir import Symbol, dims
from outboard.prims import Rewriter
from outboard.program import Program, graph_of, with_graph
from outboard.runtime.feeds import Shapes, as_shape, check_names


def specialize(program: Program, shapes: Shapes) -> Program:
    """`program` for inputs of the given shapes only. A size of None or -1 stays as it is."""
    check_names(program.inputs, list(shapes), complete=False)
    graph = graph_of(program)
    fixed: dict[Symbol, int] = {}
    for spec, value in zip(program.inputs, graph.inputs, strict=True):
        shape = as_shape(spec, shapes.get(spec.name, [None] * value.rank))
        for axis, size in enumerate(value.shape):
            if shape[axis] == -1:
                continue
            symbol = dims.as_symbol(size)
            expected = fixed.setdefault(symbol, shape[axis]) if symbol else size
            if shape[axis] != expected:
                raise InputError(
                    f"axis {axis} of input {spec.name!r} cannot be {shape[axis]}: it must be "
                    f"{expected}. The model takes {spec}."
                )
    return with_graph(program, Rewriter().run(graph, fixed)) if fixed else program
