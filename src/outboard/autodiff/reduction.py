"""Rules for reductions and running totals."""

from __future__ import annotations

import functools

from outboard import prims
from outboard.autodiff.forward import tangent_of
from outboard.autodiff.rules import Pull, Push, Tangent, jvp, linear, transpose
from outboard.ir import Value
from outboard.ir.types import INT64


def _shifted(x: Value, axis: int, distance: Value | int) -> Value:
    """`x` moved `distance` places along an axis, with ones coming in."""
    source = prims.iota(x.shape[axis]) - distance
    moved = prims.gather(x, prims.maximum(source, 0), axis=axis)
    return prims.select(prims.along(source >= 0, axis, x.rank), moved, 1)


def _product_of_others(x: Value, axis: int) -> Value:
    """Dividing the whole product by each element would fail at zeros."""

    def before(x: Value) -> Value:
        return prims.accumulate("multiply", _shifted(x, axis, 1), axis)

    return before(x) * prims.flip(before(prims.flip(x, axis)), axis)


def _running_product(x: Value, axis: int) -> Value:
    """By doubling, with multiplications only, so that every derivative is right at zeros too."""
    length = x.shape[axis]
    if isinstance(length, int):
        distances = (1 << power for power in range(max(length - 1, 0).bit_length()))
        return functools.reduce(lambda x, d: x * _shifted(x, axis, d), distances, x)
    return prims.doubling(length, x, lambda distance, x: x * _shifted(x, axis, distance))


@jvp.register
def _reduce(primitive: prims.Reduce, at: Push) -> Value:
    x, tangent, axes = at.x, at.dx, primitive.axes
    if primitive.combiner == "add":
        return linear(primitive, at)
    if primitive.combiner == "multiply":
        for axis in axes:
            tangent = prims.reduce("add", tangent * _product_of_others(x, axis), [axis], keep=True)
            x = prims.reduce("multiply", x, [axis], keep=True)
        return tangent
    hits = prims.equal(x, at.result)
    count = prims.maximum(prims.reduce("add", prims.cast(hits, INT64), axes, keep=True), 1)
    chosen = prims.reduce("add", prims.select(hits, tangent, 0), axes, keep=True)
    return chosen / prims.cast(count, x.dtype)


@transpose.register
def _transpose_reduce(primitive: prims.Reduce, at: Pull) -> Value:
    assert primitive.combiner == "add"
    return prims.broadcast_to(at.cotangent, at.x.shape)


@jvp.register
def _accumulate(primitive: prims.Accumulate, at: Push) -> Tangent:
    x, axis = at.x, primitive.axis
    if primitive.combiner == "add":
        return linear(primitive, at)
    if primitive.combiner == "multiply":
        return tangent_of(lambda x: _running_product(x, axis), at)
    leads = prims.select(prims.equal(x, at.result), prims.iota(x.shape[axis], axis, x.rank), 0)
    return prims.gather(at.dx, *prims.indices_along(prims.accumulate("maximum", leads, axis), axis))


@transpose.register
def _transpose_accumulate(primitive: prims.Accumulate, at: Pull) -> Value:
    assert primitive.combiner == "add"
    axis = primitive.axis
    return prims.flip(prims.accumulate("add", prims.flip(at.cotangent, axis), axis), axis)
