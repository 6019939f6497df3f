"""Reading and writing at positions that are data. A position out of range is an error."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from outboard.errors import OperandError
from outboard.ir import Array, Primitive, Shape, TensorType, Value
from outboard.ir.types import INT64
from outboard.prims.core import (
    SymbolicEvaluation,
    emit,
    normalize_axis,
    require_kind,
    require_same_dtype,
)
from outboard.prims.elementwise import cast, full, select, to_sizes
from outboard.prims.macro_ops import TruePositions, offer
from outboard.prims.movement import broadcast_to, broadcast_together, iota, narrow
from outboard.prims.reduction import Combiner, accumulate, reduce

OUT_OF_RANGE = "the index {} is out of range for an axis of size {}."


def _indexed_shape(x: Shape, axis: int, indices: Sequence[TensorType | Value]) -> Shape:
    if axis + len(indices) > len(x):
        raise OperandError(f"{len(indices)} indices from axis {axis} exceed the rank, {len(x)}.")
    assert all(index.dtype == INT64 and index.shape == indices[0].shape for index in indices)
    return (*x[:axis], *indices[0].shape, *x[axis + len(indices) :])


def _numpy_index(x: Array, axis: int, indices: Sequence[Array]) -> tuple[Any, ...]:
    for size, index in zip(x.shape[axis:], indices, strict=False):
        if (outside := index[(index < 0) | (index >= size)]).size:  # NumPy would wrap negatives.
            raise OperandError(OUT_OF_RANGE.format(outside[0], size))
    return (*[slice(None)] * axis, *indices)


@dataclass(frozen=True)
class Gather(Primitive, SymbolicEvaluation):
    """x[:, ..., i, j, ...]: index tensors of one shape address adjacent axes, from `axis` on."""

    axis: int

    def infer(self, x: TensorType, *indices: TensorType) -> TensorType:
        return x.with_shape(_indexed_shape(x.shape, self.axis, indices))

    def evaluate(self, x: Array, *indices: Array) -> Any:
        return x[_numpy_index(x, self.axis, indices)]

    def evaluate_symbolic(self, *operands: Array) -> Array | None:
        x, *indices = operands
        if not all(isinstance(position, int) for index in indices for position in index.flat):
            return None
        return np.asarray(self.evaluate(x, *(index.astype(INT64) for index in indices)), object)


@dataclass(frozen=True)
class Scatter(Primitive):
    """A copy of x with updates combined in, addressed as by Gather. The last "set" wins."""

    combiner: Combiner | Literal["set"]
    axis: int

    def infer(self, x: TensorType, updates: TensorType, *indices: TensorType) -> TensorType:
        require_same_dtype(x, updates)
        assert updates.shape == _indexed_shape(x.shape, self.axis, indices)
        return x

    def evaluate(self, x: Array, updates: Array, *indices: Array) -> Array:
        result, where = x.copy(), _numpy_index(x, self.axis, indices)
        if self.combiner == "set":
            result[where] = updates
        else:
            getattr(np, self.combiner).at(result, where, updates)
        return result


def _prepare(indices: Sequence[Value]) -> list[Value]:
    for index in indices:
        require_kind(index, "i")
    return broadcast_together(*(cast(index, INT64) for index in indices))


def gather(x: Value, *indices: Value, axis: int = 0) -> Value:
    return emit(Gather(normalize_axis(axis, x.rank)), x, *_prepare(indices))


def scatter(
    combiner: Combiner | Literal["set"], x: Value, updates: Value, *indices: Value, axis: int = 0
) -> Value:
    if x.dtype.kind == "b" and combiner in ("add", "multiply"):
        combiner = "maximum" if combiner == "add" else "minimum"
    axis, prepared = normalize_axis(axis, x.rank), _prepare(indices)
    updates = broadcast_to(updates, _indexed_shape(x.shape, axis, prepared))
    return emit(Scatter(combiner, axis), x, updates, *prepared)


def indices_along(index: Value, axis: int) -> list[Value]:
    """One index per axis: `index` on `axis`, and each element's own position on the others."""
    axis = normalize_axis(axis, index.rank)
    return [index if a == axis else iota(n, a, index.rank) for a, n in enumerate(index.shape)]


def true_positions(mask: Value) -> Value:
    """The positions of a boolean vector's true elements, in order."""
    ones = cast(mask, INT64)
    (count,) = to_sizes(reduce("add", ones, [0]), "count", counts=True)
    # False elements all land in one spare place at the end.
    places = select(mask, accumulate("add", ones, 0) - 1, count)
    positions = scatter("set", full([count + 1], 0, INT64), iota(mask.size), places)
    return offer(narrow(positions, 0, 0, count), TruePositions(), mask)
