"""Export to ONNX."""

from __future__ import annotations

import importlib
from collections.abc import Mapping
from typing import TYPE_CHECKING

from outboard.errors import UnsupportedError
from outboard.program import Program, require_program
from outboard.system.files import PathLike, as_path, check_destination

if TYPE_CHECKING:
    import onnx


def to_onnx(
    program: Program, path: PathLike | None = None, *, opset: int | None = None
) -> onnx.ModelProto:
    """`program` in standard ONNX operators, with its own input and output names.

    With `path`, the model is also saved there. Weights of 2 GB or more then go into a second file,
    `path` + ".data". `opset` is from 17 to 21; by default it is the oldest of those that will do.
    """
    require_program(program, "to_onnx")
    return export_onnx(program, path, opset, {})


def export_onnx(
    program: Program, path: PathLike | None, opset: int | None, metadata: Mapping[str, str]
) -> onnx.ModelProto:
    destination = None if path is None else as_path(path, "an ONNX file")
    if destination:
        check_destination(destination)
    try:
        importlib.import_module("onnx")
    except ImportError as error:
        raise UnsupportedError(
            f"exporting to ONNX needs the onnx package ({error}). "
            "Install it with: pip install 'outboard[onnx]'"
        ) from None
    from outboard.export.onnx.model import build_model
    from outboard.export.onnx.saving import save

    model = build_model(program, opset)
    for key, value in metadata.items():
        model.metadata_props.add(key=key, value=value)
    if destination:
        save(model, destination)
    return model
