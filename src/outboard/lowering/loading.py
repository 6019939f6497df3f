"""From a model's files to a Program."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TypeAlias

from outboard.custom.builds import build
from outboard.custom.checks import check_declarations
from outboard.custom.library import Library
from outboard.errors import InputError, OperandError, OutboardError
from outboard.formats.custom import BUILT_IN
from outboard.formats.operator_graph import OperatorGraph
from outboard.formats.reading import read_model
from outboard.lowering.custom import CustomOperators, libraries_of
from outboard.lowering.programs import declared_inputs, lower_model
from outboard.nearest_shapes import Constraints, with_nearest
from outboard.program import Program
from outboard.runtime.feeds import Shapes
from outboard.system.files import PathLike, as_path, protect

CustomOps: TypeAlias = "PathLike | CustomOperators | Sequence[PathLike | CustomOperators]"


def custom_libraries(custom_ops: CustomOps, flags: Sequence[str] = ()) -> list[Library]:
    """Builds the sources among `custom_ops`, and checks all the operators together."""
    is_several = isinstance(custom_ops, Iterable) and not isinstance(custom_ops, str | bytes)
    items = list(custom_ops) if is_several else [custom_ops]  # type: ignore[arg-type]
    libraries = [
        x for item in items if isinstance(item, CustomOperators) for x in libraries_of(item)
    ]
    sources = [as_path(x, "a custom operator") for x in items if not isinstance(x, CustomOperators)]
    if not items:
        raise InputError("custom operators need at least one source. Give their .cc files.")
    for source in sources:
        protect(source)
    libraries = list(dict.fromkeys(libraries + (build(sources, flags) if sources else [])))
    check_declarations([library.operators for library in libraries], BUILT_IN)
    return libraries


def read_operators(path: PathLike, custom_ops: CustomOps | None = None) -> OperatorGraph:
    libraries = custom_libraries(custom_ops) if custom_ops else []
    return read_model(path, {op.full_name: (x, op) for x in libraries for op in x.operators})


def lower(operators: OperatorGraph, shapes: Shapes | None) -> Program:
    """As `lower_model`, but a refusal of `shapes` names the nearest that work."""
    try:
        return lower_model(operators, shapes)
    except OperandError as error:
        if shapes and (varying := _lower_varying(operators, shapes)):
            with_nearest(error, Constraints.of(varying), shapes)
        raise


def _lower_varying(operators: OperatorGraph, shapes: Shapes) -> Program | None:
    """With symbols wherever `shapes` is not what the file declares, so that guards remain."""
    varying = {
        spec.name: [n if n == old else None for old, n in zip(spec.shape, shape, strict=True)]
        for spec in declared_inputs(operators)
        if (shape := shapes.get(spec.name)) is not None
    }
    try:
        return lower_model(operators, varying)
    except OutboardError:
        return None


def load(path: PathLike, shapes: Shapes | None, custom_ops: CustomOps | None = None) -> Program:
    return lower(read_operators(path, custom_ops), shapes)
