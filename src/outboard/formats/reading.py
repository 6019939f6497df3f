"""Reads a model with the reader for its format, and words what goes wrong."""

from __future__ import annotations

import json
import os
from contextlib import closing

from google.protobuf.message import DecodeError

from outboard.errors import ModelFileError, out_of_memory, printable
from outboard.formats.custom import Supplied
from outboard.formats.legacy import read_legacy
from outboard.formats.limits import LARGEST_GRAPH_FILE, LARGEST_ONNX_FILE, MalformedError
from outboard.formats.locate import EXPECTED, ModelFiles, locate
from outboard.formats.operator_graph import OperatorGraph
from outboard.formats.pir import read_pir

# What a file of the wrong structure makes a reader raise.
_STRUCTURE_FAULTS = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


def read_model(path: str | os.PathLike[str], supplied: Supplied | None = None) -> OperatorGraph:
    files = locate(path)
    with closing(files.storage):
        graph = _read_graph(files, supplied or {})
        files.storage.require_unchanged()
    if not graph.outputs and files.is_onnx:
        raise ModelFileError(f"{files.label} has no outputs. Download or export it again.")
    if not graph.outputs:
        raise ModelFileError(
            f"{files.label} has no outputs. It is cut short, or was not saved for inference: "
            "export it with paddle.jit.save or paddle.static.save_inference_model."
        )
    return graph


def _read_graph(files: ModelFiles, supplied: Supplied) -> OperatorGraph:
    largest = LARGEST_ONNX_FILE if files.is_onnx else LARGEST_GRAPH_FILE
    try:
        if not 0 < (size := files.storage.size(files.graph)) <= largest:
            too_large = f"it is over {largest >> 20} MiB"
            raise MalformedError(too_large if size else "it is empty")
        data = bytes(files.storage.read(files.graph))
        if files.is_onnx:
            from outboard.formats.onnx.reader import read_onnx  # Its operators take a while.

            return read_onnx(files, data)
        # A legacy file starts with a line feed, so it can pass for JSON that does.
        is_json = files.graph.suffix.lower() == ".json" or data.startswith(b"{")
        return (read_pir if is_json else read_legacy)(files, data, supplied)
    except (MalformedError, json.JSONDecodeError) as error:
        cause = printable(str(error))
    except MemoryError:
        raise out_of_memory(files.label) from None
    except RecursionError:
        cause = "it is too deep"
    except DecodeError:
        cause = "it is not a whole protobuf message"
    except _STRUCTURE_FAULTS:
        cause = "its contents do not follow the format"
    if not files.is_named_as_graph and not files.is_onnx:
        raise ModelFileError(f"{files.label} is no Paddle graph. {EXPECTED}")
    kind = "ONNX model" if files.is_onnx else "Paddle graph"
    raise ModelFileError(
        f"{files.label} is damaged, or is no {kind}: {cause}. Download or export it again."
    )
