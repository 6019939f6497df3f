"""Reading by index."""

from outboard import prims
from outboard.ir import Value
from outboard.ir.types import INT64
from outboard.lowering.positions import (
    coordinates,
    flat,
    index_list,
    wrapped,
    wrapped_along,
)
from outboard.ops.dispatch import lowers
from outboard.ops.records import gathering as ops


@lowers(ops.Gather, ops.IndexSelect)
def gather(op: ops.Gather | ops.IndexSelect) -> Value:
    axis, index = prims.normalize_axis(op.axis, op.x.rank), index_list(op.index)
    index = flat(index) if isinstance(op, ops.IndexSelect) else index
    return prims.gather(op.x, wrapped(index, op.x.shape[axis]), axis=axis)


@lowers(ops.GatherNd)
def gather_nd(op: ops.GatherNd) -> Value:
    if indices := coordinates(op.x, op.index):
        return prims.gather(op.x, *indices)
    return prims.broadcast_to(op.x, op.index.shape[:-1] + op.x.shape)


@lowers(ops.IndexSample)
def index_sample(op: ops.IndexSample) -> Value:
    prims.require_rank(op.x, 2)
    return prims.gather(op.x, *wrapped_along(op.x, op.index, 1))


@lowers(ops.TakeAlongAxis)
def take_along_axis(op: ops.TakeAlongAxis) -> Value:
    return prims.gather(op.x, *wrapped_along(op.x, op.index, op.axis))


@lowers(ops.Embedding, ops.LookupTable)
def embedding(op: ops.Table) -> Value:
    prims.require_kind(op.x, "i")
    prims.require_rank(op.weight, 2, what="the table")
    ids = prims.cast(prims.squeeze(op.x, [-1]) if isinstance(op, ops.LookupTable) else op.x, INT64)
    if op.padding_idx == -1:
        return prims.gather(op.weight, ids)
    is_padding = prims.equal(ids, op.padding_idx)
    rows = prims.gather(op.weight, prims.select(is_padding, 0, ids))
    return prims.select(prims.unsqueeze(is_padding, -1), 0, rows)


@lowers(ops.Where)
def where(op: ops.Where) -> Value:
    return prims.select(op.condition, op.x, op.y)
