"""From a model's files to a Program. The readers and operators are imported only when needed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, TypeAlias

from outboard.errors import InputError
from outboard.files import as_path
from outboard.program import PathLike, Program, Shapes

if TYPE_CHECKING:
    from outboard.custom.library import Library
    from outboard.formats.operator_graph import OperatorGraph
    from outboard.lowering.custom import CustomOperators

CustomOps: TypeAlias = "PathLike | CustomOperators | Sequence[PathLike | CustomOperators]"


def custom_libraries(custom_ops: CustomOps, flags: Sequence[str] = ()) -> list[Library]:
    """Builds the sources among `custom_ops`, and checks all the operators together."""
    from outboard.custom.checks import check_declarations
    from outboard.formats.custom import BUILT_IN
    from outboard.lowering.custom import CustomOperators, libraries_of
    from outboard.runtime.builds import build

    is_several = isinstance(custom_ops, Iterable) and not isinstance(custom_ops, str | bytes)
    items = list(custom_ops) if is_several else [custom_ops]  # type: ignore[arg-type]
    libraries = [
        x for item in items if isinstance(item, CustomOperators) for x in libraries_of(item)
    ]
    sources = [as_path(x, "a custom operator") for x in items if not isinstance(x, CustomOperators)]
    if not items:
        raise InputError("custom operators need at least one source. Give their .cc files.")
    libraries = list(dict.fromkeys(libraries + (build(sources, flags) if sources else [])))
    check_declarations([library.operators for library in libraries], BUILT_IN)
    return libraries


def read_operators(path: PathLike, custom_ops: CustomOps | None = None) -> OperatorGraph:
    from outboard.formats.reading import read_model

    libraries = custom_libraries(custom_ops) if custom_ops else []
    return read_model(path, {op.full_name: (x, op) for x in libraries for op in x.operators})


def load(path: PathLike, shapes: Shapes | None, custom_ops: CustomOps | None = None) -> Program:
    from outboard.lowering import lower_model

    return lower_model(read_operators(path, custom_ops), shapes)
