"""Writes an ONNX model, with its weights in a second file if protobuf cannot hold them."""

from __future__ import annotations

import math
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

import onnx
from onnx import helper

from outboard.system.files import replacing

# A protobuf message holds under 2 GiB. This leaves room for the nodes.
_MOST_BYTES = 2**31 - 2**26
# Shape inference reads small tensors, so they stay in the model.
_SMALL_BYTES = 1024
# Runtimes map a tensor into memory if it starts on a page, and Windows' pages are this large.
_ALIGNMENT = 2**16


def _bytes(tensor: onnx.TensorProto) -> int:
    return math.prod(tensor.dims) * helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize


def save(model: onnx.ModelProto, path: Path) -> None:
    """If the weights go into a file of their own, `model` refers to that from then on."""
    # Neither file takes the place of an old one until both are written.
    with replacing(path) as file, ExitStack() as second:
        if sum(map(_bytes, model.graph.initializer)) > _MOST_BYTES:
            location = f"{path.name}.data"
            data = second.enter_context(replacing(path.with_name(location)))
            for tensor in model.graph.initializer:
                if _bytes(tensor) > _SMALL_BYTES:
                    _move_out(tensor, data, location)
        file.write(model.SerializeToString())
        file.flush()


def _move_out(tensor: onnx.TensorProto, data: BinaryIO, location: str) -> None:
    data.write(bytes(-data.tell() % _ALIGNMENT))
    for key, value in (("location", location), ("offset", data.tell()), ("length", _bytes(tensor))):
        tensor.external_data.add(key=key, value=str(value))
    data.write(tensor.raw_data)
    tensor.ClearField("raw_data")
    tensor.data_location = onnx.TensorProto.EXTERNAL
