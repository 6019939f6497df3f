"""Writes a model's two files, and replaces no model but an earlier export."""

from __future__ import annotations

import os
import struct
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import numpy as np

from outboard.errors import InputError, printable
from outboard.formats.dtypes import DTYPES
from outboard.formats.pir_writer import SIGNATURE, graph_bytes
from outboard.formats.protos import message_class
from outboard.ir.listing import Listing, Parameter
from outboard.system.files import replacing

_GRAPH, _PARAMETERS, _LEGACY_GRAPH = "inference.json", "inference.pdiparams", "inference.pdmodel"
_CODES = {dtype: code for code, dtype in DTYPES.items() if isinstance(code, int)}


def _write_parameters(file: BinaryIO, parameters: Iterable[Parameter]) -> None:
    for parameter in sorted(parameters, key=lambda parameter: parameter.name):
        array = parameter.array
        tensor = message_class("Tensor")(dtype=_CODES[array.dtype], dims=array.shape)
        header = tensor.SerializeToString()
        # A version, no levels of sequence offsets, and another version.
        file.write(struct.pack("<IQIi", 0, 0, 0, len(header)) + header)
        file.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)


def _is_export(graph: Path) -> bool:
    if not graph.is_file():
        return False
    with graph.open("rb") as file:
        return file.read(len(SIGNATURE)) == SIGNATURE


def written_files(folder: Path) -> list[Path]:
    return [folder / _GRAPH, folder / _PARAMETERS]


def check_folder(folder: Path, *, create: bool = False) -> None:
    try:
        if folder.exists() and not folder.is_dir():
            raise OSError("it is a file, and a Paddle model is a folder")
        # A legacy graph would share the parameter file.
        names = [_LEGACY_GRAPH, *(() if _is_export(folder / _GRAPH) else (_GRAPH, _PARAMETERS))]
        for name in names:
            if os.path.lexists(folder / name):
                raise OSError(f"it holds an {name} that is no export of Outboard's")
        if create:
            folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"{printable(str(folder))} cannot be written: {error.strerror or error}. "
            "Choose another folder."
        ) from None


def write_model(listing: Listing, folder: Path) -> None:
    """Both files are whole before either takes its place."""
    text = graph_bytes(listing)
    check_folder(folder, create=True)
    with (
        replacing(folder / _GRAPH, is_paddle_file=True) as graph,
        replacing(folder / _PARAMETERS, is_paddle_file=True) as parameters,
    ):
        graph.write(text)
        _write_parameters(parameters, listing.parameters)
        for file in (graph, parameters):
            file.flush()
        # An interruption from here on must not leave the old graph with the new parameters.
        (folder / _GRAPH).unlink(missing_ok=True)
