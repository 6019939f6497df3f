"""Activations, norms and searches that back ends may know better than their parts."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from outboard.ir import Requirement, TensorType, Value
from outboard.ir.types import INT64, replaced
from outboard.prims.core import Composite, emit, normalize_axis
from outboard.prims.elementwise import Elementwise, apply, equal, is_nan, maximum, select
from outboard.prims.movement import iota
from outboard.prims.reduction import mean, reduce

GELU_CUBIC = 0.044715
# As in Paddle's CPU kernel, no logit counts as further than this below the largest.
LOGIT_RANGE = 64


@dataclass(frozen=True)
class Sigmoid(Composite, Elementwise):
    def decompose(self, x: Value) -> Value:
        return 1 / (1 + apply("exp", -x))


@dataclass(frozen=True)
class Gelu(Composite, Elementwise):
    approximate: bool

    def decompose(self, x: Value) -> Value:
        if self.approximate:
            curve = apply("tanh", math.sqrt(2 / math.pi) * (x + GELU_CUBIC * x * x * x))
        else:
            curve = apply("erf", x * math.sqrt(0.5))
        return x * (curve * 0.5 + 0.5)


def _shifted_logits(x: Value, axis: int) -> Value:
    return maximum(x - reduce("maximum", x, [axis], keep=True), -LOGIT_RANGE)


@dataclass(frozen=True)
class Softmax(Composite):
    """It never gives 0, so the logarithm of a probability is finite."""

    axis: int

    def decompose(self, x: Value) -> Value:
        powers = apply("exp", _shifted_logits(x, self.axis))
        return powers / reduce("add", powers, [self.axis], keep=True)


@dataclass(frozen=True)
class Normalize(Composite):
    """Zero mean and unit variance over `axes`: the core of the layer, group and instance norms."""

    axes: tuple[int, ...]
    epsilon: float

    def decompose(self, x: Value) -> Value:
        centred = x - mean(x, self.axes, keep=True)
        variance = mean(centred * centred, self.axes, keep=True)
        return centred * (1 / apply("sqrt", variance + self.epsilon))


@dataclass(frozen=True)
class ArgExtreme(Composite):
    """The first position of the largest or smallest element, or of NaN. The axis stays."""

    combiner: Literal["maximum", "minimum"]
    axis: int

    def infer(self, x: TensorType) -> TensorType:
        return TensorType(INT64, replaced(x.shape, self.axis, 1))

    def requirements(self, x: TensorType) -> Iterator[Requirement]:
        yield Requirement(x.shape[self.axis] > 0, "an empty axis has no largest or smallest.")

    def decompose(self, x: Value) -> Value:
        hits = equal(x, reduce(self.combiner, x, [self.axis], keep=True))
        if x.dtype.kind == "f":
            hits |= is_nan(x)
        size = x.shape[self.axis]
        positions = select(hits, iota(size, self.axis, x.rank), size)
        return reduce("minimum", positions, [self.axis], keep=True)


def sigmoid(x: Value) -> Value:
    return emit(Sigmoid(), x)


def gelu(x: Value, *, approximate: bool = False) -> Value:
    return emit(Gelu(approximate), x)


def softmax(x: Value, axis: int) -> Value:
    return emit(Softmax(normalize_axis(axis, x.rank)), x)


def log_softmax(x: Value, axis: int) -> Value:
    shifted = _shifted_logits(x, axis)
    return shifted - apply("log", reduce("add", apply("exp", shifted), [axis], keep=True))


def normalize(x: Value, axes: Iterable[int], epsilon: float) -> Value:
    return emit(Normalize(tuple(sorted(normalize_axis(a, x.rank) for a in axes)), epsilon), x)


def arg_extreme(combiner: Literal["maximum", "minimum"], x: Value, axis: int) -> Value:
    return emit(ArgExtreme(combiner, normalize_axis(axis, x.rank)), x)
