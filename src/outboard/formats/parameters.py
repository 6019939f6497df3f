"""Reads parameter files. The arrays are views of one private copy of the file."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Container, Mapping
from pathlib import PurePosixPath

import numpy as np
from google.protobuf.message import DecodeError

from outboard.errors import ModelFileError, UnsupportedError
from outboard.formats.dtypes import BFLOAT16, INNER_DTYPES
from outboard.formats.limits import MalformedError
from outboard.formats.locate import ModelFiles
from outboard.formats.operator_graph import Block, Declaration, Operation, Variable, walk
from outboard.formats.protos import message_class
from outboard.ir import Array

_MISMATCH = "Use the parameter file that was exported with this graph."

_Declared = Mapping[str, Declaration]


def scales_in(steps: Block) -> set[str]:
    """The variables that hold a quantiser's scales."""
    return {
        scale.name
        for step in walk(steps)
        if isinstance(step, Operation)
        and step.schema.name in ("quantize_linear", "dequantize_linear")
        and isinstance(scale := step.arguments.get("scale"), Variable)
    }


class _Records:
    """A cursor over a file of tensor records, which carry no names."""

    def __init__(self, files: ModelFiles, name: PurePosixPath, scales: Container[str]) -> None:
        self._data, self._label = files.storage.read(name), files.storage.label(name)
        self._position, self._scales = 0, scales

    def _take(self, count: int, name: str) -> memoryview:
        start, self._position = self._position, self._position + count
        if self._position > len(self._data):
            raise ModelFileError(
                f"{self._label} ends before parameter {name!r} does. It is cut short, or belongs "
                "to another model: download or export it again."
            )
        return self._data[start : self._position]

    def _number(self, size: int, name: str) -> int:
        return int.from_bytes(self._take(size, name), "little")

    def _not_a_record(self, name: str) -> ModelFileError:
        return ModelFileError(
            f"{self._label} holds no tensor where parameter {name!r} should be. It is damaged, "
            f"or is a training checkpoint. {_MISMATCH}"
        )

    def _read(self, name: str, declared: Declaration) -> Array:
        if self._number(4, name) != 0 or (levels := self._number(8, name)) > 8:
            raise self._not_a_record(name)
        for _ in range(levels):
            self._take(self._number(8, name), name)
        if self._number(4, name) != 0:
            raise self._not_a_record(name)
        try:
            header = bytes(self._take(self._number(4, name), name))
            tensor = message_class("Tensor").FromString(header)
        except DecodeError:
            raise self._not_a_record(name) from None
        dtype, shape = INNER_DTYPES.get(tensor.dtype), tuple(tensor.dims)
        if dtype is None:
            raise UnsupportedError(
                f"{self._label}: parameter {name!r} has a dtype that Outboard lacks (Paddle's "
                f"code {tensor.dtype}). Export the model in float32."
            )
        if min(shape, default=0) < 0 or len(shape) > 32:
            raise self._not_a_record(name)
        # Paddle 2.6's quantiser declares a vector of scales, but may store it as a row.
        if name in self._scales and declared.shape == (math.prod(shape),) == (max(shape or (0,)),):
            shape = declared.shape
        # Scalars were vectors before Paddle 2.5, and re-saved files mix the two.
        sizes, wanted = shape or (1,), declared.shape or (1,)
        if len(sizes) != len(wanted) or any(
            w not in (-1, n) for n, w in zip(sizes, wanted, strict=True)
        ):
            raise ModelFileError(
                f"{self._label} gives parameter {name!r} the shape {list(shape)}, but the graph "
                f"declares {list(declared.shape)}. {_MISMATCH}"
            )
        data = self._take(math.prod(shape) * dtype.itemsize, name)
        try:
            array: Array = np.frombuffer(data, dtype).reshape(shape)
        except ValueError:  # Beside a zero, other sizes can be too large for NumPy.
            raise self._not_a_record(name) from None
        if dtype == BFLOAT16:
            return np.asarray(array.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
        return array.view(np.uint8) != 0 if dtype.kind == "b" else array

    def read_all(self, declared: _Declared) -> dict[str, Array]:
        self._position = 0
        arrays = {name: self._read(name, declared[name]) for name in sorted(declared)}
        if extra := len(self._data) - self._position:
            raise ModelFileError(
                f"{self._label} has {extra} bytes more than the graph's parameters. {_MISMATCH}"
            )
        return arrays


def _read_combined(
    files: ModelFiles,
    declared: _Declared,
    records: _Records,
    stored_by: Callable[[bytes], _Declared],
) -> dict[str, Array]:
    try:
        return records.read_all(declared)
    except ModelFileError as error:
        # With `combine_params`, the file holds the parameters of all a layer's methods.
        with contextlib.suppress(ModelFileError, MalformedError, DecodeError, ValueError):
            others = [stored_by(bytes(files.storage.read(name))) for name in files.other_methods]
            arrays = records.read_all(
                {k: x for each in (*others, declared) for k, x in each.items()}
            )
            return {name: arrays[name] for name in sorted(declared)}
        if files.storage.has(files.graph.with_suffix(".meta")):
            raise ModelFileError(
                f"{error} If it was, export without combine_params, with which Paddle 3 also "
                "stores unused parameters that no graph names."
            ) from None
        raise


def read_parameters(
    files: ModelFiles,
    declared: _Declared,
    scales: Container[str],
    stored_by: Callable[[bytes], _Declared],
) -> dict[str, Array]:
    """`stored_by` lists the parameters of another graph in the same format."""
    if not declared:
        return {}
    combined = files.combined_parameters
    if files.storage.has(combined):
        return _read_combined(files, declared, _Records(files, combined, scales), stored_by)
    arrays: dict[str, Array] = {}
    for name in declared:
        path = files.storage.find(wanted := files.graph.parent / name)
        if path is None or (path != wanted and path.name in declared):
            if files.storage.has(checkpoint := combined.with_suffix(".pdparams")):
                raise ModelFileError(
                    f"{files.label} lacks {combined.name}. {checkpoint.name} is a training "
                    "checkpoint: export it for inference first, with paddle.jit.save."
                )
            missing = f"parameter {name!r}" if arrays else "its parameters"
            raise ModelFileError(
                f"{files.label} lacks {missing}: there is neither {combined.name} nor a file "
                f"named {name!r} beside it. Copy the model's whole folder."
            )
        arrays |= _Records(files, path, scales).read_all({name: declared[name]})
    return arrays
