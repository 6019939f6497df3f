"""Primitives that combine or order the elements along axes."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from outboard.ir import Array, DType, Primitive, TensorType, Value, dims
from outboard.ir.types import FLOAT64, INT64
from outboard.prims.core import SymbolicEvaluation, emit, normalize_axis, require_kind
from outboard.prims.elementwise import FUNCTIONS
from outboard.prims.movement import move_axis, squeeze

Combiner: TypeAlias = Literal["add", "multiply", "maximum", "minimum"]


def identity(combiner: Combiner, dtype: DType) -> float:
    """The result of combining no elements."""
    if combiner in ("add", "multiply"):
        return int(combiner == "multiply")
    if dtype.kind == "b":
        return combiner == "minimum"
    if dtype.kind == "f":
        return np.inf if combiner == "minimum" else -np.inf
    return np.iinfo(dtype).max if combiner == "minimum" else np.iinfo(dtype).min


@dataclass(frozen=True)
class Reduce(Primitive, SymbolicEvaluation):
    """The reduced axes stay, with size 1."""

    combiner: Combiner
    axes: tuple[int, ...]

    def infer(self, x: TensorType) -> TensorType:
        require_kind(x, FUNCTIONS[self.combiner].kinds)
        return x.with_shape(1 if axis in self.axes else n for axis, n in enumerate(x.shape))

    def evaluate(self, x: Array) -> Any:
        # NumPy adds pairwise along the last axis only, so long sums need the wider type.
        dtype = FLOAT64 if self.combiner == "add" and x.dtype.kind == "f" else x.dtype
        initial = identity(self.combiner, x.dtype)
        ufunc = getattr(np, self.combiner)
        return ufunc.reduce(x, self.axes, dtype, keepdims=True, initial=initial)

    def evaluate_symbolic(self, *operands: Array) -> Array | None:
        arithmetic = self.combiner in ("add", "multiply")
        return np.asarray(self.evaluate(*operands), object) if arithmetic else None


@dataclass(frozen=True)
class Accumulate(Primitive):
    """Running totals along an axis, each including its own element."""

    combiner: Combiner
    axis: int

    def infer(self, x: TensorType) -> TensorType:
        require_kind(x, FUNCTIONS[self.combiner].kinds)
        return x

    def evaluate(self, x: Array) -> Any:
        return getattr(np, self.combiner).accumulate(x, self.axis, x.dtype)


@dataclass(frozen=True)
class Argsort(Primitive):
    """The order that sorts the last axis. Equal elements keep their order; NaN is the largest."""

    descending: bool

    def infer(self, x: TensorType) -> TensorType:
        require_kind(x, "fi")
        return x.with_dtype(INT64)

    def evaluate(self, x: Array) -> Array:
        if not self.descending:
            return np.argsort(x, kind="stable")
        return np.asarray(x.shape[-1] - 1 - np.argsort(x[..., ::-1], kind="stable")[..., ::-1])


def reduce(combiner: Combiner, x: Value, axes: Iterable[int], *, keep: bool = False) -> Value:
    axes = sorted({normalize_axis(axis, x.rank) for axis in axes})
    if wide := tuple(axis for axis in axes if x.shape[axis] != 1):
        x = emit(Reduce(combiner, wide), x)
    return x if keep else squeeze(x, axes)


def mean(x: Value, axes: Iterable[int], *, keep: bool = False) -> Value:
    axes = {normalize_axis(axis, x.rank) for axis in axes}
    return reduce("add", x, axes, keep=keep) / dims.product(x.shape[axis] for axis in axes)


def accumulate(combiner: Combiner, x: Value, axis: int) -> Value:
    return emit(Accumulate(combiner, normalize_axis(axis, x.rank)), x)


def argsort(x: Value, axis: int = -1, *, descending: bool = False) -> Value:
    return move_axis(emit(Argsort(descending), move_axis(x, axis, -1)), -1, axis)
