"""`Tensor`: a handle to one of a predictor's inputs or outputs."""

from __future__ import annotations

import operator
from collections.abc import Sequence

import numpy.typing as npt

from outboard.errors import InputError, UnsupportedError
from outboard.inference.enums import DataType
from outboard.ir import Array
from outboard.runtime.feeds import TensorSpec, convert_feed


class Tensor:
    """From `get_input_handle` or `get_output_handle`. It stays valid from run to run."""

    def __init__(self, spec: TensorSpec, when_empty: str) -> None:
        self._spec, self._when_empty = spec, when_empty
        self._array: Array | None = None
        self._shape = [0]  # As in Paddle.

    def _hold(self, array: Array) -> None:
        self._array, self._shape = array, list(array.shape)

    def _contents(self) -> Array:
        if self._array is None:
            raise InputError(self._when_empty)
        try:
            return self._array.reshape(self._shape)
        except ValueError:
            raise InputError(
                f"{self._spec.name!r} was reshaped to {self._shape}, but holds "
                f"{list(self._array.shape)}. Call copy_from_cpu after reshape."
            ) from None

    def reshape(self, shape: Sequence[int]) -> None:
        """Optional: `copy_from_cpu` takes the shape of its array."""
        try:
            self._shape = list(map(operator.index, shape))
        except TypeError:
            raise InputError(f"{shape!r} is no shape for {self._spec.name!r}.") from None

    def copy_from_cpu(self, data: npt.ArrayLike) -> None:
        self._hold(convert_feed(self._spec, data).copy())

    def share_external_data(self, data: npt.ArrayLike) -> None:
        """Use `data` itself, if it is contiguous and of the input's dtype."""
        self._hold(convert_feed(self._spec, data))

    def copy_to_cpu(self) -> Array:
        return self._contents().copy()

    def shape(self) -> list[int]:
        return list(self._shape)

    def type(self) -> DataType:
        if (name := self._spec.dtype.name.upper()) not in DataType.__members__:
            raise UnsupportedError(
                f"Paddle has no DataType for {self._spec}. Read the dtype of the array instead."
            )
        return DataType[name]

    def lod(self) -> list[list[int]]:
        return []

    def set_lod(self, levels: Sequence[Sequence[int]]) -> None:
        if len(levels):
            raise UnsupportedError(
                f"{self._spec.name!r} was given level-of-detail offsets, but Outboard takes plain "
                "tensors. Export the model with padded inputs and their lengths."
            )
