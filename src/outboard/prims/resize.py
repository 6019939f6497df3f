"""Resampling, one axis after another."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from outboard.ir import Dim, DType, Requirement, Shape, TensorType, Value, dims
from outboard.ir.types import FLOAT16, FLOAT32, FLOAT64, INT64, replaced
from outboard.prims.core import Composite, from_sizes, require, require_kind
from outboard.prims.elementwise import apply, as_value, cast, clip, maximum, select
from outboard.prims.indexing import gather
from outboard.prims.movement import along, iota

Method: TypeAlias = Literal["nearest", "linear", "cubic"]
# What lines up between input and output: the first and last samples, cell centres, or origins.
Alignment: TypeAlias = Literal["corners", "centres", "origins"]
Scale: TypeAlias = Value | float | None

_CUBIC = -0.75  # The free parameter of the cubic convolution kernel.


@dataclass(frozen=True)
class Resize(Composite):
    """`scales` are the factors that the sizes came from, or None where a size was given."""

    method: Method
    alignment: Alignment
    axes: tuple[int, ...]
    sizes: Shape
    scales: tuple[float | None, ...]

    def infer(self, x: TensorType) -> TensorType:
        require_kind(x, "fi" if self.method == "nearest" else "f")
        shape = x.shape
        for axis, size in zip(self.axes, self.sizes, strict=True):
            shape = replaced(shape, axis, size)
        return x.with_shape(shape)

    def requirements(self, x: TensorType) -> Iterator[Requirement]:
        for axis, size in zip(self.axes, self.sizes, strict=True):
            yield from _not_empty(x.shape[axis], size)

    def repeats(self, x: TensorType) -> list[int] | None:
        """How often each axis repeats its elements, if the resizing does nothing else."""
        factors = [1] * x.rank
        for axis, size, scale in zip(self.axes, self.sizes, self.scales, strict=True):
            if not (factor := _repeats(x.shape[axis], size, scale, self.method, self.alignment)):
                return None
            factors[axis] = factor
        return factors

    def decompose(self, x: Value) -> Value:
        # Cubic weights cancel, and would keep two digits in float16.
        wide = cast(x, FLOAT32) if x.dtype == FLOAT16 and self.method == "cubic" else x
        # Gathers along the last axis are the slowest, so they come first, before the image grows.
        step = -1 if x.rank - 1 in self.axes else 1
        sampling = self.axes[::step], self.sizes[::step], self.scales[::step]
        return cast(resample_axes(wide, *sampling, self.method, self.alignment), x.dtype)


def _not_empty(old: Dim, new: Dim) -> Iterator[Requirement]:
    message = "an axis cannot be resized from {} to {}: both must be positive."
    return (Requirement(end > 0, message, (old, new)) for end in (old, new))


def require_resizable(old: Dim, new: Dim) -> None:
    for needed in _not_empty(old, new):
        require(needed.condition, needed.message, *needed.sizes)


def _repeats(old: Dim, new: Dim, scale: Scale, method: Method, alignment: Alignment) -> int | None:
    """How often each element is repeated, if that is all that happens to it."""
    # The steps of powers of two are exact in float32.
    factors = (1, 2, 4, 8, 16, 32) if method == "nearest" and alignment != "corners" else (1,)
    return next((f for f in factors if new == old * f and (scale is None or scale == f)), None)


def sample_step(old: Dim, new: Dim, scale: Scale, alignment: Alignment) -> Value:
    """The distance between output samples, in float32 as Paddle has it: it decides ties."""
    if alignment == "corners":
        return as_value(old - 1, FLOAT32) / as_value(dims.maximum(new - 1, 1), FLOAT32)
    if scale is None:
        return as_value(old, FLOAT32) / as_value(new, FLOAT32)
    return cast(1 / as_value(scale, FLOAT64), FLOAT32)


def sample_places(
    old: Dim,
    new: Dim,
    scale: Scale,
    align: Alignment,
    precision: DType = FLOAT32,
    *,
    lone_at_start: bool = True,
) -> Value:
    """Where each output lies among the inputs: computed in `precision`, and rounded to float32."""
    step, outputs = cast(sample_step(old, new, scale, align), precision), cast(iota(new), precision)
    if lone_at_start and align == "centres" and dims.can_be_one(new):
        step = select(from_sizes(new) > 1, step, 0)
    return cast((outputs + 0.5) * step - 0.5 if align == "centres" else outputs * step, FLOAT32)


def _cubic_weights(t: Value) -> list[Value]:
    def near(d: Value) -> Value:
        return ((_CUBIC + 2) * d - (_CUBIC + 3)) * d * d + 1

    def far(d: Value) -> Value:
        return ((_CUBIC * d - 5 * _CUBIC) * d + 8 * _CUBIC) * d - 4 * _CUBIC

    return [far(t + 1), near(t), near(1 - t), far(2 - t)]


def resample(
    x: Value,
    axis: int,
    size: Dim,
    scale: Scale,
    method: Method,
    align: Alignment,
    *,
    lone_at_start: bool = True,
) -> Value:
    """Resize one axis with gathers. `scale` may be a scalar that is computed.

    With `lone_at_start`, a result of size 1 is sampled as if the step were 0.
    """
    old = x.shape[axis]

    def take(positions: Value) -> Value:
        return gather(x, clip(positions, 0, old - 1), axis=axis)

    require_resizable(old, size)
    if factor := _repeats(old, size, scale, method, align):
        return x if factor == 1 else gather(x, apply("floor_divide", iota(size), factor), axis=axis)
    align = "origins" if (method, align) == ("nearest", "centres") else align
    places = sample_places(old, size, scale, align, lone_at_start=lone_at_start)
    if method == "nearest":
        return take(cast(cast(places, FLOAT64) + 0.5 * (align == "corners"), INT64))
    if method == "linear":
        places = maximum(places, 0)
    below = apply("floor", places)
    first, fraction = cast(below, INT64), along(cast(places - below, x.dtype), axis, x.rank)
    if method == "linear":
        return take(first) * (1 - fraction) + take(first + 1) * fraction
    terms = [take(first + (k - 1)) * w for k, w in enumerate(_cubic_weights(fraction))]
    return sum(terms[1:], terms[0])


def effective_scales(old: Sequence[Dim], new: Shape, scales: Sequence[Scale]) -> Sequence[Scale]:
    """They count as 1 if no size changes."""
    unchanged = dims.all_of(*map(dims.equal, old, new))
    doubles = any(dims.proven(size >= 2 * n) for n, size in zip(old, new, strict=True))
    if doubles or dims.refuted(unchanged):
        return scales
    return [
        None
        if scale is None
        else select(from_sizes(unchanged.margin) >= 0, 1, as_value(scale, FLOAT64))
        for scale in scales
    ]


def resample_axes(
    x: Value,
    axes: Sequence[int],
    sizes: Shape,
    scales: Sequence[Scale],
    method: Method,
    align: Alignment,
    *,
    lone_at_start: bool = True,
) -> Value:
    """Resize several axes. If no size changes, `x` is copied whatever the scales are."""
    scales = effective_scales([x.shape[axis] for axis in axes], sizes, scales)
    for axis, size, scale in zip(axes, sizes, scales, strict=True):
        x = resample(x, axis, size, scale, method, align, lone_at_start=lone_at_start)
    return x
