"""Graphs and segments."""

from __future__ import annotations

from collections.abc import Mapping

from outboard import prims
from outboard.ir import Dim, Value, dims
from outboard.ir.types import INT64, MOST_ELEMENTS
from outboard.lowering.checking import require_all
from outboard.lowering.positions import flat, index_list
from outboard.lowering.repeating import repeated_positions
from outboard.lowering.searching import distinct_rows
from outboard.ops.dispatch import lowers
from outboard.ops.records import graphs as ops
from outboard.prims.reduction import identity

_COMBINERS: Mapping[str, prims.Combiner] = {
    "SUM": "add",
    "MEAN": "add",
    "MAX": "maximum",
    "MIN": "minimum",
}


def _pooled(how: str, rows: Value, targets: Value, count: Dim) -> Value:
    targets = prims.conform(flat(index_list(targets)), rows.shape[:1], "the list of destinations")
    combiner = _COMBINERS[how]
    start = prims.full((count, *rows.shape[1:]), identity(combiner, rows.dtype), rows.dtype)
    combined = prims.scatter(combiner, start, rows, targets)
    if how == "SUM":
        return combined
    arrivals = prims.scatter(
        "add", prims.full([count], 0, INT64), prims.constant(1, INT64), targets
    )
    arrivals = prims.along(arrivals, 0, rows.rank)
    if how == "MEAN":
        return combined / prims.cast(prims.maximum(arrivals, 1), rows.dtype)
    return prims.select(arrivals > 0, combined, 0)


def _rows(x: Value, index: Value) -> Value:
    return prims.gather(x, flat(index_list(index)))


def _message(how: str, x: Value, y: Value) -> Value:
    """The axes after the first broadcast."""
    prims.require_equal(y.shape[prims.normalize_axis(0, y.rank)], x.shape[0], "the number of edges")
    rank, edges = max(x.rank, y.rank), x.shape[0]
    x, y = (prims.reshape(v, (edges, *[1] * (rank - v.rank), *v.shape[1:])) for v in (x, y))
    return x + y if how == "ADD" else x * y


@lowers(ops.SendURecv, ops.SendUeRecv)
def send_and_receive(op: ops.SendURecv | ops.SendUeRecv) -> Value:
    messages = _rows(op.x, op.src_index)
    if isinstance(op, ops.SendUeRecv):
        messages = _message(op.message_op, messages, op.y)
    nodes = dims.choose(op.out_size > 0, op.out_size, op.x.shape[0])
    return _pooled(op.reduce_op, messages, op.dst_index, nodes)


@lowers(ops.SendUv)
def send_uv(op: ops.SendUv) -> Value:
    return _message(op.message_op, _rows(op.x, op.src_index), _rows(op.y, op.dst_index))


@lowers(ops.SegmentPool)
def segment_pool(op: ops.SegmentPool) -> Value:
    prims.require_kind(op.segment_ids, "i")
    ids = prims.cast(flat(op.segment_ids), INT64)
    require_all(ids[:-1] <= ids[1:], "the segment ids are not sorted. Sort the rows by them first.")
    last = prims.clip(prims.reduce("maximum", ids, [0]), -1, MOST_ELEMENTS)
    return _pooled(op.pooltype, op.x, ids, *prims.to_sizes(last + 1, "segments", counts=True))


@lowers(ops.ReindexGraph)
def reindex_graph(op: ops.ReindexGraph) -> tuple[Value, Value, Value]:
    centres, neighbours = flat(op.x), flat(op.neighbors)
    nodes = prims.concat([centres, neighbours], 0)
    firsts, groups, _ = distinct_rows(prims.unsqueeze(nodes, 1))
    order = prims.argsort(firsts)
    numbers = prims.gather(prims.argsort(order), groups)
    # With several kinds of edge, the counts go through the centres once for each.
    prims.require_kind(op.count, "i")
    owners = repeated_positions(prims.cast(flat(op.count), INT64))
    owners = prims.conform(owners, neighbours.shape, "the edges that `count` gives")
    targets = prims.gather(numbers, prims.apply("modulo", owners, dims.maximum(centres.size, 1)))
    sources = prims.narrow(numbers, 0, centres.size, neighbours.size)
    distinct = prims.gather(nodes, prims.gather(firsts, order))
    return prims.cast(sources, op.x.dtype), prims.cast(targets, op.x.dtype), distinct
