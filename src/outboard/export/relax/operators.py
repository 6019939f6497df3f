"""The Relax call for each legalised primitive."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
from tvm import relax
from tvm.relax import op

from outboard import prims
from outboard.errors import UnsupportedError
from outboard.export.convolution import TransposedConv
from outboard.export.relax import kernels
from outboard.export.relax.sizes import Sizes
from outboard.ir import Array, Node, Shape, Value, dims
from outboard.ir.types import BOOL, INT64
from outboard.passes.patterns import uniform_value
from outboard.prims.random import ALL_BITS

_RENAMED = {"rint": "round", "modulo": "floor_mod"}
_BITWISE = {"and": "and", "or": "or", "xor": "xor", "invert": "not"}
_LOGICAL = _BITWISE | {"maximum": "or", "minimum": "and"}
_REDUCTIONS = {"add": "sum", "multiply": "prod", "maximum": "max", "minimum": "min"}
_COORDINATES = {
    "corners": "align_corners",
    "centres": "pytorch_half_pixel",
    "origins": "asymmetric",
}


def constant(array: Array) -> Any:
    return relax.const(np.array(array, order="C"), array.dtype.name)


def broadcasts_itself(node: Node) -> bool:
    """Whether the operator that `node` becomes repeats axes of size 1 as NumPy does."""
    if isinstance(node.primitive, prims.Apply):
        return node.primitive.function != "modulo"
    return isinstance(node.primitive, prims.Select)


def _window_attributes(window: prims.Windowed) -> dict[str, Any]:
    before, after = zip(*window.padding, strict=True)
    return {"strides": window.strides, "padding": before + after, "dilation": window.dilations}


def _layouts(window: prims.Windowed) -> tuple[int, str]:
    rank = len(window.strides)
    if rank > 3:
        raise UnsupportedError(f"Relax has no window over {rank} axes.")
    spatial = "DHW"[-rank:]
    return rank, f"N{spatial}C" if window.channels_last else f"NC{spatial}"


class Operators:
    def __init__(self, builder: Any, sizes: Sizes, draws: itertools.count[int]) -> None:
        self._builder, self._sizes, self._draws = builder, sizes, draws

    def _kernel(self, function: Any, *arguments: Any) -> Any:
        return self._builder.call_te(function, *arguments)

    def call(self, node: Node, *operands: Any) -> Any:
        primitive, result = node.primitive, node.result
        shape, dtype = self._sizes.shape(result.shape), result.dtype.name
        if result.size == 0:
            return op.zeros(shape, dtype)
        x = operands[0] if operands else None
        match primitive:
            case prims.Sizes(elements):
                vector = op.shape_to_tensor(self._sizes.shape(elements))
                vector = vector if result.rank == 1 else op.reshape(vector, shape)
                return vector if result.dtype == INT64 else op.astype(vector, dtype)
            case prims.Iota(size):
                return op.arange(self._sizes(0), self._sizes(size), self._sizes(1), dtype)
            case prims.Uniform():
                return op.reshape(self._uniform(primitive), shape)
            case prims.Apply(function):
                return self._apply(function, node, *operands)
            case prims.Select():
                return op.where(*operands)
            case prims.Cast():
                return op.astype(x, dtype)
            case prims.Broadcast():
                return self._broadcast(x, node.operands[0].shape, result.shape)
            case prims.Reshape():
                return op.reshape(x, shape)
            case prims.Transpose(order):
                return op.permute_dims(x, order)
            case prims.Slice():
                return self._slice(primitive, x, node.operands[0], shape)
            case prims.Concat(axis):
                return op.concat(list(operands), axis)
            case prims.Pad():
                return self._pad(primitive, node.operands[1], shape, *operands)
            case prims.Gather(axis):
                return op.take(*operands, axis=axis, mode="clip")
            case prims.Scatter(combiner):
                return self._kernel(kernels.scatter, *operands, combiner)
            case prims.Reduce("maximum" | "minimum" as combiner, axes) if result.dtype.kind == "f":
                return self._kernel(kernels.extreme, x, combiner, axes)
            case prims.Reduce(combiner, axes):
                return getattr(op, _REDUCTIONS[combiner])(x, list(axes), keepdims=True)
            case prims.Accumulate("add" | "multiply" as combiner, axis):
                return getattr(op, f"cum{_REDUCTIONS[combiner]}")(x, axis, dtype)
            case prims.Accumulate(combiner, axis):
                return self._kernel(kernels.running_extreme, x, combiner, axis)
            case prims.Argsort(descending):
                return op.argsort(x, -1, descending, dtype)
            case prims.Matmul():
                return op.matmul(*operands)
            case prims.Windowed():
                return self._window(primitive, dtype, *operands)
            case prims.Composite():
                return self._composite(primitive, result, x)
        raise UnsupportedError(f"{node.origin or 'the model'}: Relax has no {primitive.name}.")

    def _apply(self, function: str, node: Node, *operands: Any) -> Any:
        dtype = node.operands[0].dtype
        if dtype == BOOL and function in _LOGICAL:
            return getattr(op, f"logical_{_LOGICAL[function]}")(*operands)
        if function in _BITWISE:
            return getattr(op, f"bitwise_{_BITWISE[function]}")(*operands)
        if dtype.kind == "f":
            if function in ("expm1", "log1p"):
                return self._kernel(kernels.c_function, *operands, function)
            if function == "modulo":
                return self._kernel(kernels.float_modulo, *operands)
            if function == "equal" and node.operands[0] is node.operands[1]:
                return op.logical_not(op.isnan(operands[0]))  # TVM may simplify x == x.
        call = getattr(op, _RENAMED.get(function, function))
        if node.result.rank == 0 and any(uniform_value(x) == 0 for x in node.operands):
            # TVM writes a scalar constant into the kernel, then folds NaN * 0 and refuses x / 0.
            return op.reshape(call(*(op.reshape(x, [1]) for x in operands)), relax.ShapeExpr([]))
        return call(*operands)

    def _broadcast(self, x: Any, old: Shape, new: Shape) -> Any:
        changed = [axis for axis, size in enumerate(old) if size != new[axis]]
        if all(old[axis] == 1 for axis in changed):
            return op.broadcast_to(x, self._sizes.shape(new))
        return self._kernel(kernels.broadcast, x, self._sizes.shape(new), changed)

    def _slice(self, cut: prims.Slice, x: Any, source: Value, shape: Any) -> Any:
        extent, sizes = source.shape[cut.axis], self._sizes
        if (cut.start, cut.size, cut.step) == (extent - 1, extent, -1):
            return op.flip(x, cut.axis)
        if isinstance(cut.step, int) and cut.step > 0 and dims.proven(cut.start >= 0):
            begin, end = sizes(cut.start), sizes(cut.start + cut.size * cut.step)
            return op.strided_slice(x, [cut.axis], [begin], [end], [cut.step], assume_inbound=True)
        return self._kernel(
            kernels.slice_axis, x, shape, cut.axis, sizes(cut.start), sizes(cut.step)
        )

    def _pad(self, pad: prims.Pad, scalar: Value, shape: Any, x: Any, fill: Any) -> Any:
        widths, number = [width for pair in pad.widths for width in pair], uniform_value(scalar)
        if dims.is_static(widths) and number is not None and scalar.dtype.kind == "f":
            return op.nn.pad(x, widths, "constant", number)
        return self._kernel(kernels.pad, x, fill, shape, self._sizes.shape(widths[::2]))

    def _window(self, window: prims.Windowed, dtype: str, *operands: Any) -> Any:
        (rank, layout), attributes = _layouts(window), _window_attributes(window)
        if isinstance(window, TransposedConv):
            return getattr(op.nn, f"conv{rank}d_transpose")(
                *operands, output_padding=window.extension, groups=window.groups, **attributes
            )
        if isinstance(window, prims.Conv):
            return getattr(op.nn, f"conv{rank}d")(
                *operands, groups=window.groups, data_layout=layout, **attributes
            )
        assert isinstance(window, prims.Pool)
        attributes |= {"pool_size": window.window, "layout": layout}
        if window.combiner == "maximum":
            return getattr(op.nn, f"max_pool{rank}d")(*operands, **attributes)
        mean = getattr(op.nn, f"avg_pool{rank}d")(*operands, count_include_pad=True, **attributes)
        return op.multiply(mean, relax.const(dims.product(window.window), dtype))

    def _composite(self, composite: prims.Composite, result: Value, x: Any) -> Any:
        match composite:
            case prims.Sigmoid():
                return op.sigmoid(x)
            case prims.Gelu(approximate):
                return op.nn.gelu_tanh(x) if approximate else op.nn.gelu(x)
            case prims.Softmax(axis):
                return op.nn.softmax(x, axis)
            case prims.Normalize(axes, epsilon):
                shape = self._sizes.shape(result.shape[axis] for axis in axes)
                scale, shift = (fill(shape, result.dtype.name) for fill in (op.ones, op.zeros))
                return op.nn.layer_norm(x, scale, shift, list(axes), epsilon)
            case prims.ArgExtreme(combiner, axis):
                return getattr(op, f"arg{_REDUCTIONS[combiner]}")(x, axis, keepdims=True)
        assert isinstance(composite, prims.Resize)
        nearest = composite.method == "nearest"
        return op.image.resize2d(
            x,
            self._sizes.shape(composite.sizes),
            layout="NCHW" if composite.axes == (2, 3) else "NHWC",
            method="nearest_neighbor" if nearest else composite.method,
            coordinate_transformation_mode=_COORDINATES[
                "origins" if nearest else composite.alignment
            ],
            rounding_method="floor",
        )

    def _uniform(self, uniform: prims.Uniform) -> Any:
        if uniform.seed:
            seed = constant(np.array([uniform.seed & ALL_BITS], np.uint64).view(INT64))
        else:
            # Each draw has its own lower limit, so that no pass takes two of them for one.
            limits = self._sizes(next(self._draws)), self._sizes(2**31 - 1)
            type = relax.TensorType([1], "int32")
            seed = relax.call_dps_packed("tvm.contrib.random.randint", limits, type)
        count = self._sizes(dims.product(uniform.shape))
        words = self._builder.emit_te(kernels.twister_words, self._builder.emit(seed), count)
        return self._kernel(kernels.fractions, words, count, uniform.dtype.name, uniform.largest)
