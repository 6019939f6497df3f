"""Rules for primitives that rearrange elements. All are linear."""

from __future__ import annotations

from collections.abc import Sequence

from outboard import prims
from outboard.autodiff.rules import Pull, Tangent, jvp, linear, transpose
from outboard.ir import Dim, Value, dims
from outboard.ir.shapes import inverse

jvp.register(
    prims.Broadcast | prims.Reshape | prims.Transpose | prims.Slice | prims.Concat | prims.Pad,
    linear,
)


@transpose.register
def _broadcast(primitive: prims.Broadcast, at: Pull) -> Value:
    shape: list[Dim] = []
    copies: list[int] = []
    for old, new in zip(at.x.shape, primitive.shape, strict=True):
        if old != new and dims.can_be_one(old):
            # Whether a symbolic size was repeated shows only at run time.
            copies.append(len(shape))
            shape.append(new if old == 1 else dims.choose(dims.equal(old, 1), new, 1))
            shape += [old] * (old != 1)
        else:
            shape.append(old)
    return prims.reduce("add", prims.reshape(at.cotangent, shape), copies, keep=True)


@transpose.register
def _reshape(primitive: prims.Reshape, at: Pull) -> Value:
    return prims.reshape(at.cotangent, at.x.shape)


@transpose.register
def _transpose(primitive: prims.Transpose, at: Pull) -> Value:
    return prims.transpose(at.cotangent, inverse(primitive.order))


@transpose.register
def _slice(primitive: prims.Slice, at: Pull) -> Value:
    axis, start, size, step = primitive.axis, primitive.start, primitive.size, primitive.step
    cotangent, extent = at.cotangent, at.x.shape[axis]
    if step not in (1, -1) and size != 1:
        positions = prims.iota(size) * step + start
        return prims.scatter("add", prims.full_like(at.x, 0), cotangent, positions, axis=axis)
    if step == -1:
        cotangent, start = prims.flip(cotangent, axis), start - size + 1
    if not dims.proven(size > 0):  # An empty slice may start anywhere.
        start = dims.clamp(start, 0, extent - size)
    widths = [(start, extent - start - size) if a == axis else (0, 0) for a in range(at.x.rank)]
    return prims.pad(cotangent, widths)


@transpose.register
def _concat(primitive: prims.Concat, at: Pull) -> Sequence[Tangent]:
    start: Dim = 0
    parts = []
    for part in at.operands:
        parts.append(prims.narrow(at.cotangent, primitive.axis, start, part.shape[primitive.axis]))
        start += part.shape[primitive.axis]
    return parts


@transpose.register
def _pad(primitive: prims.Pad, at: Pull) -> Sequence[Tangent]:
    inner = at.cotangent
    for axis, (before, _) in enumerate(primitive.widths):
        inner = prims.narrow(inner, axis, before, at.x.shape[axis])
    if not at.linear[1]:
        return [inner]
    border = prims.pad(prims.full_like(at.x, 0), primitive.widths, 1) > 0
    return inner, prims.reduce("add", prims.select(border, at.cotangent, 0), range(inner.rank))
