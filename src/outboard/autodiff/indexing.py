"""Rules for reading and writing by index."""

from __future__ import annotations

from collections.abc import Sequence

from outboard import prims
from outboard.autodiff.forward import tangent_of
from outboard.autodiff.rules import Pull, Push, Tangent, jvp, linear, transpose
from outboard.ir import Value, dims
from outboard.ir.types import BOOL, INT64

jvp.register(prims.Gather, linear)


@transpose.register
def _gather(primitive: prims.Gather, at: Pull) -> Value:
    zeros = prims.full_like(at.x, 0)
    return prims.scatter("add", zeros, at.cotangent, *at.operands[1:], axis=primitive.axis)


def _last_writes(x: Value, axis: int, indices: Sequence[Value], among: Value) -> Value:
    """For each index, whether it is the last of those `among` that address its place."""
    serial = prims.reshape(prims.iota(among.size), among.shape)
    nobody = prims.full(x.shape[axis : axis + len(indices)], -1, INT64)
    last = prims.scatter("maximum", nobody, prims.select(among, serial, -1), *indices)
    return prims.equal(prims.gather(last, *indices), serial)


def _for_updates(mask: Value, updates: Value, axis: int) -> Value:
    return prims.reshape(mask, mask.shape + (1,) * (updates.rank - axis - mask.rank))


def _multiplied(axis: int, x: Value, updates: Value, *indices: Value) -> Value:
    """In rounds that touch each place once, so that every derivative is right at zeros too."""

    def any_of(mask: Value) -> Value:
        return prims.reduce("maximum", mask, range(mask.rank))

    def scattered(values: Value | int, mask: Value) -> Value:
        chosen = prims.select(mask, values, prims.constant(0, x.dtype))
        return prims.scatter("add", prims.full_like(x, 0), chosen, *indices, axis=axis)

    def one_round(waiting: Value, product: Value) -> Sequence[Value]:
        last = _last_writes(x, axis, indices, waiting)
        mask = _for_updates(last, updates, axis)
        factors = prims.select(scattered(1, mask) > 0, scattered(updates, mask), 1)
        return any_of(waiting & ~last), waiting & ~last, product * factors

    everyone = prims.full(indices[0].shape, True, BOOL)
    return prims.while_loop(any_of(everyone), [everyone, x], one_round)[1]


@jvp.register
def _scatter(primitive: prims.Scatter, at: Push) -> Tangent:
    (x, updates, *indices), axis = at.operands, primitive.axis
    if primitive.combiner in ("add", "set"):
        return linear(primitive, at)
    if primitive.combiner == "multiply":
        return tangent_of(lambda *operands: _multiplied(axis, *operands), at)
    kept = prims.equal(x, at.result)
    taken = prims.equal(updates, prims.gather(at.result, *indices, axis=axis))

    def over_extremes(old: Value, new: Value) -> Value:
        old, new = prims.select(kept, old, 0), prims.select(taken, new, 0)
        return prims.scatter("add", old, new, *indices, axis=axis)

    count = over_extremes(prims.full_like(x, 1), prims.full_like(updates, 1))
    return over_extremes(at.tangent(0), at.tangent(1)) / prims.maximum(count, 1)


@transpose.register
def _transpose_scatter(primitive: prims.Scatter, at: Pull) -> Sequence[Tangent]:
    (x, _, *indices), axis, cotangent = at.operands, primitive.axis, at.cotangent
    written = prims.gather(cotangent, *indices, axis=axis)
    if primitive.combiner == "add":
        return cotangent, written
    assert primitive.combiner == "set"
    if not dims.proven(indices[0].size <= 1):
        last = _last_writes(x, axis, indices, prims.full(indices[0].shape, True, BOOL))
        written = prims.select(_for_updates(last, written, axis), written, 0)
    return prims.scatter("set", cotangent, prims.constant(0, x.dtype), *indices, axis=axis), written
