"""Reading and writing by index. A negative index counts from the end."""

from typing import Literal

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Value
from outboard.lowering.positions import coordinates, unstack, wrapped, wrapped_along
from outboard.ops.dispatch import lowers
from outboard.ops.onnx import indexing as ops

_COMBINERS: dict[str, prims.Combiner | Literal["set"]] = {
    "none": "set",
    "add": "add",
    "mul": "multiply",
    "max": "maximum",
    "min": "minimum",
}


@lowers(ops.Gather)
def gather(op: ops.Gather) -> Value:
    axis = prims.normalize_axis(op.axis, op.x.rank)
    return prims.gather(op.x, wrapped(op.indices, op.x.shape[axis]), axis=axis)


@lowers(ops.GatherElements)
def gather_elements(op: ops.GatherElements) -> Value:
    return prims.gather(op.x, *wrapped_along(op.x, op.indices, op.axis))


@lowers(ops.GatherND)
def gather_nd(op: ops.GatherND) -> Value:
    x, count, rank = op.x, op.batch_dims, op.indices.rank - 1
    if not 0 <= count <= min(rank, x.rank - 1):
        raise OperandError(f"`batch_dims` is {count}, which leaves no axis to index.")
    indices = prims.conform(op.indices, x.shape[:count] + op.indices.shape[count:], "the indices")
    depth = indices.shape[-1]
    prims.require(count + depth <= x.rank, "{} coordinates exceed the rank, {}.", depth, x.rank)
    batch = (prims.iota(size, axis, rank) for axis, size in enumerate(x.shape[:count]))
    return prims.gather(x, *batch, *map(wrapped, unstack(indices, -1), x.shape[count:]))


@lowers(ops.ScatterElements, ops.Scatter)
def scatter_elements(op: ops.ScatterElements | ops.Scatter) -> Value:
    places = wrapped_along(op.x, op.indices, op.axis)
    return prims.scatter(_COMBINERS[op.reduction], op.x, op.updates, *places)


@lowers(ops.ScatterND)
def scatter_nd(op: ops.ScatterND) -> Value:
    return prims.scatter(_COMBINERS[op.reduction], op.x, op.updates, *coordinates(op.x, op.indices))
