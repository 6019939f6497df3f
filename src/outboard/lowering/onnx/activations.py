"""Activations."""

from outboard import prims
from outboard.ir import Value, dims
from outboard.ir.types import BOOL, INT64
from outboard.lowering import activations
from outboard.lowering.onnx.precision import widened
from outboard.ops.dispatch import lowers
from outboard.ops.onnx import activations as ops
from outboard.ops.records import activations as paddle

# Beyond this, Softplus is x even in float64.
_LINEAR_FROM = 40.0


@lowers(ops.Relu)
def relu(op: ops.Relu) -> Value:
    return activations.relu(paddle.Relu(op.context, op.x))


@lowers(ops.LeakyRelu, ops.PRelu)
def leaky_relu(op: ops.LeakyRelu | ops.PRelu) -> Value:
    return prims.select(
        op.x > 0, op.x, op.x * (op.slope if isinstance(op, ops.PRelu) else op.alpha)
    )


@lowers(ops.ThresholdedRelu)
def thresholded_relu(op: ops.ThresholdedRelu) -> Value:
    return prims.select(op.x > op.alpha, op.x, 0)


@lowers(ops.Elu)
def elu(op: ops.Elu) -> Value:
    return activations.elu(paddle.Elu(op.context, op.x, alpha=op.alpha))


@lowers(ops.Celu)
def celu(op: ops.Celu) -> Value:
    return activations.celu(paddle.Celu(op.context, op.x, alpha=op.alpha))


@lowers(ops.Selu)
def selu(op: ops.Selu) -> Value:
    return activations.selu(paddle.Selu(op.context, op.x, scale=op.gamma, alpha=op.alpha))


@lowers(ops.Gelu)
def gelu(op: ops.Gelu) -> Value:
    return prims.gelu(op.x, approximate=op.approximate == "tanh")


@lowers(ops.Sigmoid)
def sigmoid(op: ops.Sigmoid) -> Value:
    return prims.sigmoid(op.x)


@lowers(ops.HardSigmoid)
def hard_sigmoid(op: ops.HardSigmoid) -> Value:
    return prims.clip(op.x * op.alpha + op.beta, 0, 1)


@lowers(ops.HardSwish)
def hard_swish(op: ops.HardSwish) -> Value:
    return op.x * prims.clip(op.x * (1 / 6) + 0.5, 0, 1)


@lowers(ops.Softplus)
def softplus(op: ops.Softplus) -> Value:
    return activations.softplus(paddle.Softplus(op.context, op.x, beta=1, threshold=_LINEAR_FROM))


@lowers(ops.Softsign)
def softsign(op: ops.Softsign) -> Value:
    return op.x / (1 + abs(op.x))


@lowers(ops.Mish)
def mish(op: ops.Mish) -> Value:
    return activations.mish(paddle.Mish(op.context, op.x, threshold=_LINEAR_FROM))


@lowers(ops.Shrink)
def shrink(op: ops.Shrink) -> Value:
    above = prims.select(op.x > op.lambd, op.x - op.bias, 0)
    return prims.select(op.x < -op.lambd, op.x + op.bias, above)


def _log_softmax(x: Value, axis: int) -> Value:
    """The largest term of the sum is 1, and is kept apart so that it does not swamp the others."""
    shifted = widened(x) - widened(prims.reduce("maximum", x, [axis], keep=True))
    ones = prims.cast(prims.equal(shifted, 0), shifted.dtype)
    others, ties = (
        prims.reduce("add", terms, [axis], keep=True)
        for terms in (prims.apply("exp", shifted) - ones, ones)
    )
    return prims.cast(shifted - prims.apply("log1p", others + (ties - 1)), x.dtype)


@lowers(ops.Softmax, ops.LogSoftmax)
def softmax(op: ops.Normalizing) -> Value:
    x, flattens = op.x, op.context.opset < 13
    axis = prims.normalize_axis((1 if flattens else -1) if op.axis is None else op.axis, x.rank)
    if flattens:
        x = prims.reshape(x, (*x.shape[:axis], dims.product(x.shape[axis:])))
    function = prims.softmax if isinstance(op, ops.Softmax) else _log_softmax
    return prims.reshape(function(x, axis), op.x.shape)


@lowers(ops.SoftmaxCrossEntropyLoss)
def cross_entropy(op: ops.SoftmaxCrossEntropyLoss) -> tuple[Value, Value]:
    logs = _log_softmax(op.scores, 1)
    labels = prims.conform(op.labels, logs.shape[:1] + logs.shape[2:], "the labels")
    labels, counts = prims.cast(labels, INT64), prims.full(labels.shape, True, BOOL)
    if op.ignore_index is not None:
        counts = ~prims.equal(labels, op.ignore_index)
        labels = prims.select(counts, labels, 0)
    chosen = prims.gather(logs, *prims.indices_along(prims.unsqueeze(labels, 1), 1))
    weights = prims.gather(op.weights, labels) if op.weights else prims.constant(1, logs.dtype)
    losses = prims.select(counts, -prims.squeeze(chosen, [1]) * weights, 0)
    if op.reduction == "none":
        return losses, logs
    total, weight = (
        prims.reduce("add", x, range(x.rank)) for x in (losses, prims.select(counts, weights, 0))
    )
    return total / weight if op.reduction == "mean" else total, logs


@lowers(ops.Dropout)
def dropout(op: ops.Dropout) -> tuple[Value, Value]:
    return op.x, prims.full(op.x.shape, 1, BOOL if op.context.opset >= 10 else op.x.dtype)
