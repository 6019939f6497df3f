"""From a model's files to a Program. The readers and operators are imported only when needed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from outboard.errors import UnsupportedError
from outboard.program import PathLike, Program, Shapes

if TYPE_CHECKING:
    from outboard.formats.operator_graph import OperatorGraph

CustomOps = Sequence[PathLike]


def read_operators(path: PathLike, custom_ops: CustomOps | None = None) -> OperatorGraph:
    from outboard.formats.reading import read_model

    if custom_ops:
        raise UnsupportedError("custom operators cannot be built yet.")
    return read_model(path)


def load(path: PathLike, shapes: Shapes | None, custom_ops: CustomOps | None = None) -> Program:
    from outboard.lowering import lower_model

    return lower_model(read_operators(path, custom_ops), shapes)
