"""Losses."""

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Value, dims
from outboard.ir.types import BOOL, INT64, replaced
from outboard.lowering.checking import require_all
from outboard.lowering.numeric import at_writers_rank, softplus
from outboard.lowering.positions import flat
from outboard.ops.dispatch import lowers
from outboard.ops.records import losses as ops

_LOG_OF_ZERO = -1e20
_LOWEST_LOG, _LARGEST_LOGIT = -100, 40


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


def _label(label: Value, x: Value) -> Value:
    prims.require_kind(x, "f")
    return prims.conform(label, x.shape, "the label")


def _total(x: Value) -> Value:
    return prims.reduce("add", x, range(x.rank))


@lowers(ops.BceLoss)
def bce_loss(op: ops.BceLoss) -> Value:
    def log(x: Value) -> Value:
        is_zero = prims.equal(x, 0)
        logs = prims.apply("log", prims.select(is_zero, 1, x))
        return prims.select(is_zero, _LOWEST_LOG, prims.maximum(logs, _LOWEST_LOG))

    label = _label(op.label, op.x)
    message = "a probability is not from 0 to 1. Apply a sigmoid first."
    require_all((op.x >= 0) & (op.x <= 1), message)
    return (label - 1) * log(1 - op.x) - label * log(op.x)


@lowers(ops.SigmoidCrossEntropyWithLogits)
def sigmoid_cross_entropy_with_logits(op: ops.SigmoidCrossEntropyWithLogits) -> Value:
    x, label = op.x, _label(op.label, op.x)
    losses = softplus(x) - x * label
    if op.pos_weight:
        losses += softplus(-abs(x) if op.context.writer < (3, 0) else -x) * (op.pos_weight - 1)
    is_ignored = prims.equal(prims.cast(label, INT64), op.ignore_index)
    losses = prims.select(is_ignored, 0, losses)
    if not op.normalize:
        return losses
    return losses / prims.maximum(_total(prims.cast(~is_ignored, x.dtype)), 1e-5)


@lowers(ops.NllLoss)
def nll_loss(op: ops.NllLoss) -> tuple[Value, Value]:
    prims.require_kind(op.label, "i")
    x, classes = op.x, op.x.shape[prims.normalize_axis(1, op.x.rank)]
    label = prims.conform(prims.cast(op.label, INT64), x.shape[:1] + x.shape[2:], "the label")
    is_ignored = prims.equal(label, op.ignore_index)
    label = prims.select(is_ignored, 0, label)
    weights = prims.cast(~is_ignored, x.dtype)
    if op.weight:
        weights *= prims.gather(prims.conform(op.weight, [classes], "`weight`"), label)
    chosen = prims.gather(x, *prims.indices_along(prims.unsqueeze(label, 1), 1))[:, 0]
    losses = prims.select(is_ignored, 0, -chosen * weights)
    if op.reduction == "none":
        return losses, at_writers_rank(prims.constant(0, x.dtype), op.context)
    loss, weight = _total(losses), _total(weights)
    if op.reduction == "mean":
        loss /= prims.select(prims.equal(weight, 0), 1, weight)
    return at_writers_rank(loss, op.context), at_writers_rank(weight, op.context)


@lowers(ops.KldivLoss)
def kldiv_loss(op: ops.KldivLoss) -> Value:
    x, label = op.x, _label(op.label, op.x)
    if op.log_target:
        losses = prims.apply("exp", label) * (label - x)
    else:
        logs = prims.apply("log", prims.select(label <= 0, 1, label))
        losses = prims.select(label <= 0, 0, label * (logs - x))
    if op.reduction == "none":
        return losses
    counts = {"sum": 1, "mean": x.size, "batchmean": dims.product(x.shape[:1])}
    return at_writers_rank(_total(losses) / counts[op.reduction], op.context)


@lowers(ops.HuberLoss)
def huber_loss(op: ops.HuberLoss) -> tuple[Value, Value]:
    size = abs(residual := _label(op.label, op.x) - op.x)
    straight = (size - 0.5 * op.delta) * op.delta
    return prims.select(size <= op.delta, residual * residual * 0.5, straight), residual


@lowers(ops.HingeLoss)
def hinge_loss(op: ops.HingeLoss) -> Value:
    return prims.maximum(1 - op.logits * (_label(op.labels, op.logits) * 2 - 1), 0)


@lowers(ops.LogLoss)
def log_loss(op: ops.LogLoss) -> Value:
    label = _label(op.label, op.x)
    hit, miss = (prims.apply("log", chance + op.epsilon) for chance in (op.x, 1 - op.x))
    return (label - 1) * miss - label * hit


def _tree_paths(op: ops.HsigmoidLoss) -> tuple[Value, Value]:
    """The inner nodes above each row's class, with -1 past the root, and the turn at each."""
    if op.path and op.code:
        nodes = prims.conform(prims.cast(op.path, INT64), (op.x.shape[0], op.path.shape[-1]))
        has_ended = prims.accumulate("minimum", nodes, 1) < 0
        turns = prims.cast(prims.conform(op.code, nodes.shape, "`code`"), BOOL)
        return prims.select(has_ended, -1, nodes), turns
    if op.path or op.code or op.num_classes < 2:
        raise OperandError("it needs both `path` and `code`, or else at least two classes.")
    label = prims.reshape(prims.cast(op.label, INT64), (op.x.shape[0], 1))
    require_all((label >= 0) & (label < op.num_classes), "a label is not one of the classes.")
    powers = prims.constant([1 << bit for bit in range((op.num_classes - 1).bit_length())], INT64)
    below = (label + op.num_classes) / powers
    return below / 2 - 1, prims.apply("modulo", below, 2) > 0


@lowers(ops.HsigmoidLoss)
def hsigmoid_loss(op: ops.HsigmoidLoss) -> Value:
    prims.require_rank(op.x, 2, what="`x`")
    prims.require_rank(op.w, 2, what="`w`")
    nodes, turns = _tree_paths(op)
    rows = prims.maximum(nodes, 0)
    logits = (prims.gather(op.w, rows) @ prims.unsqueeze(op.x, 2))[..., 0]
    if op.bias:
        logits += prims.gather(flat(op.bias), rows)
    logits = prims.select(nodes < 0, 0, prims.clip(logits, -_LARGEST_LOGIT, _LARGEST_LOGIT))
    return prims.reduce("add", softplus(logits) - prims.select(turns, logits, 0), [1], keep=True)
