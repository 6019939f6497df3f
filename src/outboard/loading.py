"""From a model's files to a Program. The readers and operators are imported only when needed."""

from __future__ import annotations

from outboard.program import PathLike, Program, Shapes


def load(path: PathLike, shapes: Shapes | None) -> Program:
    from outboard.formats.reading import read_model
    from outboard.lowering import lower_model

    return lower_model(read_model(path), shapes)
