"""Losses."""

from outboard import prims
from outboard.ir import Value
from outboard.ir.types import INT64, replaced
from outboard.ops.dispatch import lowers
from outboard.ops.records import losses as ops

_LOG_OF_ZERO = -1e20


@lowers(ops.CrossEntropyWithSoftmax)
def cross_entropy_with_softmax(op: ops.CrossEntropyWithSoftmax) -> tuple[Value, Value]:
    x, axis = op.logits, prims.normalize_axis(op.axis, op.logits.rank)
    if op.use_softmax:
        softmax, logs = prims.softmax(x, axis), prims.log_softmax(x, axis)
    else:
        softmax, logs = x, prims.maximum(prims.apply("log", x), _LOG_OF_ZERO)
    if op.soft_label:
        label = prims.conform(op.label, x.shape, "the label")
        return softmax, -prims.reduce("add", label * logs, [axis], keep=True)
    prims.require_kind(op.label, "i")
    label = prims.reshape(prims.cast(op.label, INT64), replaced(x.shape, axis, 1))
    ignored = prims.equal(label, op.ignore_index)
    chosen = prims.gather(logs, *prims.indices_along(prims.select(ignored, 0, label), axis))
    return softmax, prims.select(ignored, 0, -chosen)
