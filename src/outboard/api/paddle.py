"""Export to Paddle."""

from __future__ import annotations

from outboard.program import Program, graph_of, require_program
from outboard.system.files import PathLike, as_path


def to_paddle(program: Program, folder: PathLike) -> None:
    """Write `program` for Paddle 3.3, as inference.json and inference.pdiparams in `folder`.

    The folder is made if need be. An earlier export in it is replaced; any other model is not.
    """
    require_program(program, "to_paddle")
    destination = as_path(folder, "a model's folder")
    from outboard.export.paddle.model import build_listing
    from outboard.formats.writing import write_model

    inputs, outputs = ([spec.name for spec in side] for side in (program.inputs, program.outputs))
    write_model(build_listing(graph_of(program), inputs, outputs), destination)
