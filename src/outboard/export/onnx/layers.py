"""Gives each layer the ONNX operator that it has, and takes the others apart."""

from __future__ import annotations

import math

import numpy as np

from outboard import prims
from outboard.export.onnx import conv_pool, raised
from outboard.export.onnx.primitives import attributes_of, operands_of, operator
from outboard.export.onnx.resize import resize
from outboard.export.softmax import floored, is_only_weights
from outboard.ir import Dim, DType, Graph, Node, Primitive, Shape, Value, current_builder, dims
from outboard.ir.types import BOOL, FLOAT16, FLOAT32, FLOAT64, INT64, replaced
from outboard.passes.patterns import unbroadcast, uniform_value
from outboard.prims.composites import LOGIT_RANGE
from outboard.prims.macro_ops import MacroOp
from outboard.prims.reduction import identity


def express_layers(graph: Graph, opset: int) -> Graph:
    """Expects channels first."""
    return _Layers(opset).run(graph)


class _Layers(prims.Rewriter):
    def __init__(self, opset: int) -> None:
        super().__init__()
        self._opset = opset

    def rewrite(self, node: Node, primitive: Primitive, operands: list[Value]) -> Value | None:
        match primitive:
            case MacroOp():
                return raised.express(primitive, self._opset, *operands)
            case prims.Conv():
                return conv_pool.convolve(primitive, *operands)
            case prims.Pool():
                return conv_pool.pool(primitive, *operands)
            case prims.Resize():
                return resize(primitive, *operands)
            case prims.Normalize():
                return _normalize(primitive, *operands)
            case prims.Gelu():
                return _gelu(primitive, self._opset, *operands)
            case prims.Sigmoid() if node.result.dtype != FLOAT64 and self._is_gate(node.result):
                return None
            case prims.Softmax(axis) if dims.product(node.result.shape[axis + 1 :]) != 1:
                return _inner_softmax(axis, *operands)
            case prims.Softmax(axis) if not is_only_weights(node.result, self.users):
                return floored(prims.emit(primitive, *operands), axis)
            case prims.Softmax() | prims.ArgExtreme():
                return None
            case prims.Composite():
                return primitive.decompose(*operands)
            case prims.Apply("divide"):
                return _mean(*operands)
            case prims.Apply("multiply"):
                return _window_mean(*operands)
            case prims.Accumulate(combiner, axis) if combiner != "add":
                return _running(combiner, axis, *operands)
            case prims.Reduce("add" | "multiply") if _may_be_large(node.operands[0]):
                return _integer_total(primitive, *operands)
        return None

    def _is_gate(self, sigmoid: Value) -> bool:
        """ONNX Runtime's Sigmoid is off by up to 1e-7, even near 0. Only a gate can afford that."""
        return all(
            user
            and (
                self._is_gate(user.result)
                if isinstance(user.primitive, prims.Broadcast | prims.Reshape)
                else user.primitive == prims.Apply("multiply")
            )
            for user in self.users[sigmoid]
        )


def _inner_softmax(axis: int, x: Value) -> Value:
    """ONNX Runtime's Softmax would move the axis to the end and back, which takes far longer."""
    if x.dtype == FLOAT16:
        return prims.cast(_inner_softmax(axis, prims.cast(x, FLOAT32)), FLOAT16)
    # The maximum may skip a NaN, as the sum will not.
    top = operator("ReduceMax", x.type.with_shape(replaced(x.shape, axis, 1)), x, axes=(axis,))
    powers = prims.apply("exp", prims.maximum(x - top, -LOGIT_RANGE))
    return powers / prims.reduce("add", powers, [axis], keep=True)


def _may_be_large(x: Value) -> bool:
    """Whether it holds integers other than the 0 and 1 of a mask."""
    is_mask = isinstance(x.primitive, prims.Cast) and x.operands[0].dtype == BOOL
    return x.dtype.kind in "iu" and not is_mask


def _integer_total(reduction: prims.Reduce, x: Value) -> Value:
    """The last running total: ONNX Runtime reduces in float64, which rounds and saturates."""
    combiner = reduction.combiner
    for axis in reduction.axes:
        if not dims.proven(x.shape[axis] > 0):
            widths = [(int(a == axis), 0) for a in range(x.rank)]
            x = prims.pad(x, widths, identity(combiner, x.dtype))
        x = prims.accumulate("add", x, axis) if combiner == "add" else _running(combiner, axis, x)
        x = prims.narrow(x, axis, x.shape[axis] - 1, 1)
    return x


def _gelu(layer: prims.Gelu, opset: int, x: Value) -> Value:
    if x.dtype != FLOAT64 and opset >= 20:
        return operator("Gelu", x.type, x, approximate="tanh" if layer.approximate else "none")
    if layer.approximate:
        return layer.decompose(x)
    return x * (prims.apply("erf", x / math.sqrt(2)) + 1) * 0.5  # The form that runtimes fuse.


def _filled(shape: Shape, fill: int, dtype: DType) -> Value:
    """A constant if it can be: TensorRT takes no other parameter for a norm."""
    if dims.is_static(shape):
        return prims.constant(np.full(dims.static_shape(shape), fill, dtype))
    return prims.full(shape, fill, dtype)


def _normalize(layer: prims.Normalize, x: Value) -> Value:
    """With a scale of 1 and no shift. The real ones are merged in later."""
    first, epsilon = x.rank - len(layer.axes), float(layer.epsilon)
    if x.dtype == FLOAT64 or not layer.axes or layer.axes != tuple(range(first, x.rank)):
        return layer.decompose(x)
    is_fixed = dims.is_static(x.shape[first:])
    if first == 2 and (x.rank > 3 or not is_fixed):
        scale, shift = (_filled(x.shape[1:2], fill, x.dtype) for fill in (1, 0))
        return operator("InstanceNormalization", x.type, x, scale, shift, epsilon=epsilon)
    scale = _filled(x.shape[first:], 1, x.dtype)
    return operator("LayerNormalization", x.type, x, scale, axis=first - x.rank, epsilon=epsilon)


def _is_count(divisor: Value, count: Dim) -> bool:
    if isinstance(count, int):
        return uniform_value(divisor) == count
    divisor = unbroadcast(divisor)
    while isinstance(divisor.primitive, prims.Reshape | prims.Cast):
        divisor = divisor.operands[0]
    return divisor.primitive == prims.Sizes((count,), (), INT64)


def _mean(total: Value, divisor: Value) -> Value | None:
    kept = total.operands[0] if isinstance(total.primitive, prims.Reshape) else total
    summing = kept.primitive
    if not isinstance(summing, prims.Reduce) or summing.combiner != "add" or kept.dtype.kind != "f":
        return None
    (x,) = kept.operands
    sizes = [x.shape[axis] for axis in summing.axes]
    if not _is_count(divisor, dims.product(sizes)):
        return None
    # The mean of nothing is NaN. ONNX Runtime gives 0, or fails.
    if not all(dims.proven(n > 0) or (n > 0) in current_builder().guarded for n in sizes):
        return None
    if x.dtype != FLOAT64 and x.rank > 3 and summing.axes[0] >= 2 and set(kept.shape[2:]) == {1}:
        return prims.reshape(operator("GlobalAveragePool", kept.type, x), total.shape)
    return prims.reshape(operator("ReduceMean", kept.type, x, axes=summing.axes), total.shape)


def _window_mean(total: Value, factor: Value) -> Value | None:
    """Cancels the window's size, by which `conv_pool.pool` multiplied an average."""
    mean, size = operands_of(total, "multiply") or (None, None)
    if mean and size and attributes_of(mean, "AveragePool") and (count := uniform_value(size)):
        return mean if uniform_value(factor) == float(1 / mean.dtype.type(count)) else None
    return None


def _running(combiner: prims.Combiner, axis: int, x: Value) -> Value:
    """ONNX has running sums only."""
    size = x.shape[axis]
    if combiner == "multiply" and x.dtype.kind == "f":
        # One at a time: in another order a product could overflow.
        def extend(last: Value, totals: Value) -> list[Value]:
            total = prims.gather(totals, last, axis=axis) * prims.gather(x, last + 1, axis=axis)
            return [prims.scatter("set", totals, total, last + 1, axis=axis)]

        return prims.repeat(size - 1, [x], extend)[0]

    def double(reach: Value, totals: Value) -> Value:
        places = prims.iota(size) - reach
        earlier = prims.gather(totals, prims.maximum(places, 0), axis=axis)
        longer = prims.apply(combiner, totals, earlier)
        return prims.select(prims.along(places >= 0, axis, x.rank), longer, totals)

    return prims.doubling(size, x, double)
