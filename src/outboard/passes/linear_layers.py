"""Convolutions and matrix products with known weights, and how two of them become one."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from outboard import prims
from outboard.ir import Array, Origin, Value, current_builder, dims
from outboard.passes.patterns import channel_axis


@dataclass(frozen=True)
class Layer:
    """primitive(x, weights) * factor + offset, with a factor and an offset for each channel."""

    primitive: prims.Conv | prims.Matmul
    origin: Origin | None
    x: Value
    weights: Array
    factor: Array
    offset: Array

    @property
    def channel_axis(self) -> int:
        return channel_axis(self.primitive, self.x)

    def emit(self) -> Value:
        weights = self.weights
        if (self.factor != 1).any():
            axis = 0 if isinstance(self.primitive, prims.Conv) else 1
            others = [other for other in range(weights.ndim) if other != axis]
            # Multiplied in float64, without holding the whole product in that type.
            factor, scaled = np.expand_dims(self.factor, others), np.empty_like(weights)
            with np.errstate(over="ignore"):
                weights = np.multiply(weights, factor, out=scaled)
        with current_builder().originating(self.origin):
            result = prims.emit(self.primitive, self.x, prims.constant(weights, self.x.dtype))
        if not self.offset.any():
            return result
        offset = prims.constant(self.offset, result.dtype)
        return result + prims.along(offset, self.channel_axis, result.rank)

    @property
    def filters(self) -> Array:
        """[outputs, inputs, *window] in float64, with the factors in it."""
        filters = self.weights if isinstance(self.primitive, prims.Conv) else self.weights.T
        return np.asarray((filters.T * self.factor).T)

    def with_filters(self, filters: Array, offset: Array) -> Layer | None:
        with np.errstate(all="ignore"):
            weights = filters.astype(self.x.dtype)
        weights = weights if isinstance(self.primitive, prims.Conv) else weights.T
        is_finite = np.isfinite(weights).all() and np.isfinite(offset).all()
        return (
            replace(self, weights=weights, factor=np.ones_like(offset), offset=offset)
            if is_finite
            else None
        )


def in_parallel(first: Layer, second: Layer) -> Layer | None:
    """Their sum, if they read the same input and one's window holds the other's."""
    large, small = sorted((first, second), key=lambda layer: -layer.weights.size)
    outer, inner, place = large.primitive, small.primitive, [slice(None)] * 2
    if large.x is not small.x or type(outer) is not type(inner):
        return None
    if isinstance(outer, prims.Conv) and isinstance(inner, prims.Conv):
        if replace(inner, padding=outer.padding) != outer or {*outer.dilations, *outer.spacing} != {
            1
        }:
            return None
        axes = zip(
            outer.padding,
            inner.padding,
            large.weights.shape[2:],
            small.weights.shape[2:],
            strict=True,
        )
        for (before, after), (own_before, own_after), size, own_size in axes:
            start, rest = before - own_before, after - own_after
            if (
                not dims.is_static((start, rest))
                or min(start, rest) < 0
                or start + own_size + rest != size
            ):
                return None
            place.append(slice(start, start + own_size))
    filters = large.filters
    filters[tuple(place)] += small.filters
    return large.with_filters(filters, large.offset + small.offset)


def in_series(first: Layer, second: Layer) -> Layer | None:
    """`second` of `first`, if that is pointwise and the two take more products apart."""
    inner, outer = first.primitive, second.primitive
    if type(outer) is not type(inner):
        return None
    if isinstance(outer, prims.Conv) and isinstance(inner, prims.Conv):
        steps = {
            *second.weights.shape[2:],
            *outer.strides,
            *outer.spacing,
            outer.groups,
            inner.groups,
        }
        if (
            steps != {1}
            or set(outer.padding) != {(0, 0)}
            or outer.channels_last != inner.channels_last
        ):
            return None
    middle, outputs = len(first.factor), len(second.factor)
    if first.weights.size * outputs >= (first.weights.size + second.weights.size) * middle:
        return None
    matrix = second.filters.reshape(outputs, middle)
    with np.errstate(all="ignore"):
        return first.with_filters(
            np.tensordot(matrix, first.filters, 1), matrix @ first.offset + second.offset
        )
