"""The tensors that an ONNX model stores, in its own file or beside it."""

from __future__ import annotations

import functools
import math
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from outboard.errors import ModelFileError, printable
from outboard.formats.dtypes import DTYPES
from outboard.formats.limits import MalformedError
from outboard.formats.locate import ModelFiles
from outboard.formats.onnx_scanning import text
from outboard.ir import Array
from outboard.ir.types import MOST_AXES

_TYPE_NAMES = (
    *("undefined", "float32", "uint8", "int8", "uint16", "int16", "int32", "int64", "string"),
    *("bool", "float16", "float64", "uint32", "uint64", "complex64", "complex128", "bfloat16"),
    *("float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "uint4", "int4"),
)
# Where a tensor that has no raw bytes lists its elements. Any other type uses `int32s`.
_LISTS = {"float32": "floats", "float64": "doubles", "int64": "int64s"}
_EXTERNAL = 1


def type_name(code: int) -> str:
    return _TYPE_NAMES[code] if 0 <= code < len(_TYPE_NAMES) else f"type {code}"


class Tensors:
    def __init__(self, files: ModelFiles) -> None:
        self._files = files
        self._contents = functools.cache(files.storage.read)

    @functools.cached_property
    def _data_files(self) -> list[PurePosixPath]:
        return self._files.data_files()

    def read(self, tensor: Any) -> Array | None:
        """None if Outboard lacks its dtype."""
        name, shape = text(tensor.name), tuple(tensor.dims)
        if (dtype := DTYPES.get(type_name(tensor.dtype))) is None:
            return None
        if min(shape, default=0) < 0 or len(shape) > MOST_AXES:
            raise MalformedError(f"tensor {name!r} has the shape {list(shape)!r:.80}")
        size = math.prod(shape) * dtype.itemsize
        if tensor.location == _EXTERNAL:
            data = self._external(tensor, size)
        elif tensor.HasField("raw"):
            data = memoryview(tensor.raw)
        else:
            listed = list(getattr(tensor, _LISTS.get(dtype.name, "int32s")))
            # A float16 is listed as its bits.
            stored = np.dtype(np.uint16) if dtype == np.float16 else dtype
            data = memoryview(np.array(listed).astype(stored).tobytes())
        if len(data) != size:
            raise MalformedError(f"tensor {name!r} has {len(data)} bytes, but needs {size}")
        array: Array = np.frombuffer(data, dtype).reshape(shape)
        return np.asarray(array.view(np.uint8) != 0) if dtype.kind == "b" else array

    def _external(self, tensor: Any, size: int) -> memoryview:
        entries = {text(entry.key): text(entry.value) for entry in tensor.external}
        name = self._files.graph.parent / entries["location"]
        if name not in self._data_files:
            raise ModelFileError(
                f"{self._files.label} keeps weights in '{printable(entries['location']):.200}', "
                "which is missing or lies outside the model's folder. Put that file beside it."
            )
        data, start = self._contents(name), int(entries.get("offset", 0))
        end = start + int(entries.get("length", size))
        if not 0 <= start <= end <= len(data):
            raise ModelFileError(
                f"{self._files.storage.label(name)} ends before tensor {text(tensor.name)!r} does. "
                "It is cut short, or belongs to another model: download or export it again."
            )
        return data[start:end]
