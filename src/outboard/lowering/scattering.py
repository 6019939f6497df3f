"""Writing by index."""

from collections.abc import Mapping

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Value, dims
from outboard.lowering.positions import (
    coordinates,
    flat,
    index_list,
    true_coordinates,
    wrapped,
    wrapped_along,
)
from outboard.ops.dispatch import lowers
from outboard.ops.records import scattering as ops
from outboard.prims.reduction import identity

_COMBINERS: Mapping[str, prims.Combiner] = {
    "add": "add",
    "mean": "add",
    "mul": "multiply",
    "multiply": "multiply",
    "amax": "maximum",
    "amin": "minimum",
}


@lowers(ops.Scatter)
def scatter(op: ops.Scatter) -> Value:
    rows = wrapped(flat(index_list(op.index)), op.x.shape[0])
    updates = prims.unsqueeze(op.updates, 0) if op.updates.rank < op.x.rank else op.updates
    updates = prims.narrow(updates, 0, 0, rows.size)
    if op.overwrite:
        return prims.scatter("set", op.x, updates, rows)
    cleared = prims.scatter("set", op.x, prims.constant(0, op.x.dtype), rows)
    return prims.scatter("add", cleared, updates, rows)


@lowers(ops.ScatterNdAdd)
def scatter_nd_add(op: ops.ScatterNdAdd) -> Value:
    if indices := coordinates(op.x, op.index):
        return prims.scatter("add", op.x, op.updates, *indices)
    return op.x + prims.reduce("add", op.updates, range(op.index.rank - 1))


@lowers(ops.IndexAdd)
def index_add(op: ops.IndexAdd) -> Value:
    axis = prims.normalize_axis(op.axis, op.x.rank)
    index = wrapped(index_list(op.index), op.x.shape[axis])
    return prims.scatter("add", op.x, op.value, index, axis=axis)


@lowers(ops.IndexPut)
def index_put(op: ops.IndexPut) -> Value:
    x, first = op.x, op.indices[0]
    if len(op.indices) == 1 and first.dtype.kind == "b" and op.value.size == 1:
        # One value under one mask needs no positions.
        mask = prims.conform(first, x.shape[: first.rank], "the mask")
        mask = prims.reshape(mask, mask.shape + (1,) * (x.rank - mask.rank))
        value = prims.reshape(op.value, ())
        return prims.select(mask, _sum(x, value) if op.accumulate else value, x)
    indices: list[Value] = []
    for index in op.indices:
        if not (sizes := x.shape[len(indices) :]):
            raise OperandError(f"there are more indices than the rank of x, {x.rank}.")
        if index.dtype.kind == "b":
            indices += true_coordinates(prims.conform(index, sizes[: index.rank], "a mask"))
        else:
            indices.append(wrapped(index, sizes[0]))
    rank = max(index.rank for index in indices) + x.rank - len(indices)
    value = prims.squeeze(op.value, range(op.value.rank - rank))
    if not op.accumulate:
        return prims.scatter("set", x, value, *indices)
    return prims.scatter("maximum" if x.dtype.kind == "b" else "add", x, value, *indices)


def _sum(x: Value, y: Value) -> Value:
    return x | y if x.dtype.kind == "b" else x + y


@lowers(ops.PutAlongAxis)
def put_along_axis(op: ops.PutAlongAxis) -> Value:
    x, values, places = op.x, op.values, wrapped_along(op.x, op.index, op.axis)
    if values.rank == x.rank:  # What lies beyond the index is left out.
        for axis, size in enumerate(op.index.shape):
            values = prims.narrow(values, axis, 0, dims.minimum(size, values.shape[axis]))
    if op.reduce == "assign":
        return prims.scatter("set", x, values, *places)
    combiner = _COMBINERS[op.reduce]

    def restarted(start: Value, fill: float) -> Value:
        cleared = prims.constant(fill, x.dtype)
        return start if op.include_self else prims.scatter("set", start, cleared, *places)

    combined = prims.scatter(combiner, restarted(x, identity(combiner, x.dtype)), values, *places)
    if op.reduce != "mean":
        return combined
    one = prims.constant(1, x.dtype)
    counts = prims.scatter("add", restarted(prims.full_like(x, 1), 0), one, *places)
    floors = x.dtype.kind != "f" and op.context.writer >= (3, 3)
    return prims.apply("floor_divide" if floors else "divide", combined, counts)


@lowers(ops.MaskedFill)
def masked_fill(op: ops.MaskedFill) -> Value:
    value = prims.reshape(op.value, ()) if op.value.size == 1 else op.value
    return prims.select(op.mask, prims.cast(value, op.x.dtype), op.x)
