"""Recommendation."""

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Value
from outboard.ir.types import BOOL, INT64
from outboard.lowering.checking import require_all
from outboard.ops.dispatch import lowers
from outboard.ops.records import recommendation as ops

# A node's row holds its item, its layer and its parent before its children.
_FIRST_CHILD = 3


@lowers(ops.Cvm)
def cvm(op: ops.Cvm) -> Value:
    prims.require_rank(op.x, 2)
    rest = prims.narrow(op.x, 1, 2, op.x.shape[1] - 2)
    if not op.use_cvm:
        return rest
    shows, clicks = (prims.apply("log1p", prims.narrow(op.x, 1, column, 1)) for column in range(2))
    return prims.concat([shows, clicks - shows, rest], 1)


@lowers(ops.ShardIndex)
def shard_index(op: ops.ShardIndex) -> Value:
    prims.require_kind(op.x, "i")
    if op.index_num < 1 or not 0 <= op.shard_id < op.nshards:
        raise OperandError(f"{op.index_num} indices in {op.nshards} have no shard {op.shard_id}.")
    require_all((op.x >= 0) & (op.x < op.index_num), "an index is not from 0 to `index_num` - 1.")
    size = -(-op.index_num // op.nshards)
    inner = op.x - op.shard_id * size
    return prims.select((inner >= 0) & (inner < size), inner, op.ignore_value)


@lowers(ops.TdmChild)
def tdm_child(op: ops.TdmChild) -> tuple[Value, Value]:
    prims.require_rank(op.tree_info, 2, what="`tree_info`")
    tree = prims.cast(op.tree_info, INT64)
    children = prims.gather(prims.narrow(tree, 1, _FIRST_CHILD, op.child_nums), op.x)
    is_parent = prims.cast(op.x[..., None], BOOL) & prims.cast(children[..., :1], BOOL)
    children = prims.select(is_parent, children, 0)
    is_item = is_parent & prims.cast(prims.gather(tree[:, 0], children), BOOL)
    return prims.cast(children, op.dtype), prims.cast(is_item, op.dtype)
