"""The Paddle operator for each primitive of a legalised graph."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import numpy as np

from outboard import prims
from outboard.errors import OperandError
from outboard.export.convolution import TransposedConv
from outboard.export.paddle import onednn
from outboard.export.paddle.blocks import Blocks, declare, ints
from outboard.ir import Primitive, TensorType, dims
from outboard.ir.listing import Argument, Attribute, Device, Operator, Variable
from outboard.ir.types import FLOAT32, INT32, INT64

# The functions that Paddle names otherwise.
_FUNCTIONS = {
    "rint": "round",
    "power": "elementwise_pow",
    "modulo": "remainder",
    "and": "bitwise_and",
    "or": "bitwise_or",
    "xor": "bitwise_xor",
    "invert": "bitwise_not",
    "less": "less_than",
}
_REDUCTIONS = {"add": "sum", "multiply": "prod", "maximum": "max", "minimum": "min"}
_SCATTERS = {"multiply": "mul", "maximum": "amax", "minimum": "amin"}


class Site:
    """One primitive's place in the model: its operands, and the type of its result."""

    def __init__(self, blocks: Blocks, operands: Sequence[Variable], result: TensorType) -> None:
        self.blocks, self.operands, self.result = blocks, operands, result

    @property
    def x(self) -> Variable:
        return self.operands[0]

    def op(self, name: str, /, *operands: Argument, **attrs: Attribute) -> Variable:
        if name in onednn.JOINS_OPERAND:
            operands = (self._apart(self.x), *operands[1:])
        result = self.blocks.op(name, self.result, *operands, **attrs)
        return self._apart(result) if name in onednn.JOINS_READER else result

    def _apart(self, x: Variable) -> Variable:
        """An operator that does nothing, and so keeps two others from being fused."""
        return self.blocks.op("share_data", x, x)


@functools.singledispatch
def write(primitive: Primitive, at: Site) -> Variable:
    raise OperandError(f"Paddle has no operator for `{primitive.name}`. Write it another way.")


@write.register
def _sizes(primitive: prims.Sizes, at: Site) -> Variable:
    vector = at.blocks.sizes(primitive.elements)
    if len(primitive.shape) > 1:
        vector = at.blocks.reshape(vector, primitive.shape)
    return at.blocks.cast(vector, at.result.dtype)


@write.register
def _iota(primitive: prims.Iota, at: Site) -> Variable:
    bounds = map(at.blocks.size, (0, primitive.size, 1))
    return at.op("arange", *bounds, dtype=INT64, place=Device.ANY)


@write.register
def _uniform(primitive: prims.Uniform, at: Site) -> Variable:
    if not -(2**31) <= primitive.seed < 2**31:
        raise OperandError(f"the seed is {primitive.seed}, but Paddle's seeds are int32.")
    ends = (at.blocks.number(end, FLOAT32) for end in (0, 1))
    operands = at.blocks.sizes(primitive.shape or [1]), *ends
    attrs: dict[str, Attribute] = {"dtype": at.result.dtype, "seed": np.int32(primitive.seed)}
    draw = Operator("uniform", operands, (declare(at.result),), attrs | {"place": Device.ANY})
    return at.blocks.add(draw)[0]


@write.register
def _apply(primitive: prims.Apply, at: Site) -> Variable:
    name = _FUNCTIONS.get(primitive.function, primitive.function)
    return at.op(name, *at.operands, **({"decimals": np.int32(0)} if name == "round" else {}))


@write.register
def _select(primitive: prims.Select, at: Site) -> Variable:
    return at.op("where", *at.operands)


@write.register
def _cast(primitive: prims.Cast, at: Site) -> Variable:
    return at.blocks.cast(at.x, at.result.dtype)


@write.register
def _sigmoid(primitive: prims.Sigmoid, at: Site) -> Variable:
    return at.op("sigmoid", at.x)


@write.register
def _gelu(primitive: prims.Gelu, at: Site) -> Variable:
    return at.op("gelu", at.x, approximate=primitive.approximate)


@write.register
def _softmax(primitive: prims.Softmax, at: Site) -> Variable:
    return at.op("softmax", at.x, axis=np.int32(primitive.axis))


@write.register
def _normalize(primitive: prims.Normalize, at: Site) -> Variable:
    """Over the last axis. Paddle also gives the means and the variances."""
    x, moments = declare(at.result), at.result.with_shape(at.result.shape[:-1])
    attrs: dict[str, Attribute] = {
        "epsilon": np.float32(primitive.epsilon),
        "begin_norm_axis": np.int32(primitive.axes[0]),
    }
    affine = (
        at.blocks.constant(np.full(dims.static(at.result.shape[-1]), n, FLOAT32)) for n in (1, 0)
    )
    results = x, declare(moments), declare(moments)
    return at.blocks.add(Operator("layer_norm", (at.x, *affine), results, attrs))[0]


@write.register
def _broadcast(primitive: prims.Broadcast, at: Site) -> Variable:
    return at.op("expand", at.x, at.blocks.sizes(primitive.shape))


@write.register
def _reshape(primitive: prims.Reshape, at: Site) -> Variable:
    return at.blocks.reshape(at.x, primitive.shape)


@write.register
def _transpose(primitive: prims.Transpose, at: Site) -> Variable:
    return at.op("transpose", at.x, perm=ints(primitive.order))


@write.register
def _slice(cut: prims.Slice, at: Site) -> Variable:
    if cut.step == -1:
        return at.op("flip", at.x, axis=ints([cut.axis]))
    return at.blocks.slice(at.result, at.x, cut.axis, cut.start, cut.start + cut.size)


@write.register
def _concat(primitive: prims.Concat, at: Site) -> Variable:
    return at.blocks.concat(at.operands, primitive.axis)


def _coordinates(at: Site, indices: Sequence[Variable]) -> Variable:
    columns = Variable(INT64, (*indices[0].shape, len(indices)))
    return at.blocks.op("stack", columns, tuple(indices), axis=np.int32(1))


@write.register
def _gather(primitive: prims.Gather, at: Site) -> Variable:
    x, *indices = at.operands
    if len(indices) > 1:
        return at.op("gather_nd", x, _coordinates(at, indices))
    return at.op("index_select", x, *indices, axis=np.int32(primitive.axis))


@write.register
def _scatter(primitive: prims.Scatter, at: Site) -> Variable:
    x, updates, rows = at.operands
    if primitive.combiner == "set":
        return at.op("scatter", x, rows, updates, overwrite=True)
    column = _coordinates(at, [rows])
    if primitive.combiner == "add":
        return at.op("scatter_nd_add", x, column, updates)
    shape = at.blocks.op("shape64", Variable(INT64, (2,)), updates)
    places = at.blocks.op("expand", Variable(INT64, updates.shape), column, shape)
    reduce, axis = _SCATTERS[primitive.combiner], np.int32(0)
    return at.op("put_along_axis", x, places, updates, axis=axis, reduce=reduce, include_self=True)


@write.register
def _reduce(primitive: prims.Reduce, at: Site) -> Variable:
    name, axes = _REDUCTIONS[primitive.combiner], at.blocks.sizes(primitive.axes)
    own: dict[str, dict[str, Attribute]]
    own = {"sum": {"dtype": at.result.dtype}, "prod": {"reduce_all": False}}
    return at.op(name, at.x, axes, keepdim=True, **own.get(name, {}))


@write.register
def _accumulate(primitive: prims.Accumulate, at: Site) -> Variable:
    if primitive.combiner == "multiply":
        return at.op("cumprod", at.x, dim=np.int32(primitive.axis), exclusive=False, reverse=False)
    axis = at.blocks.constant(ints([primitive.axis]))
    return at.op("cumsum", at.x, axis, flatten=False, exclusive=False, reverse=False)


@write.register
def _argsort(primitive: prims.Argsort, at: Site) -> Variable:
    results = declare(at.x), declare(at.result)
    order: dict[str, Attribute] = {"descending": primitive.descending, "stable": True}
    return at.blocks.add(Operator("argsort", (at.x,), results, order | {"axis": np.int32(-1)}))[1]


@write.register
def _matmul(primitive: prims.Matmul, at: Site) -> Variable:
    return at.op("matmul", *at.operands, transpose_x=False, transpose_y=False)


def _sliding(window: prims.Windowed, dtype: np.dtype[np.generic] = INT32) -> dict[str, Attribute]:
    is_even = all(before == after for before, after in window.padding)
    widths = (width for pair in window.padding for width in (pair[:1] if is_even else pair))
    return {
        "strides": ints(window.strides, dtype),
        "paddings": ints(widths, dtype),
        "padding_algorithm": "EXPLICIT",
        "data_format": "NCHW" if len(window.strides) == 2 else "NCDHW",
    }


@write.register
def _conv(conv: prims.Conv | TransposedConv, at: Site) -> Variable:
    name, extra = f"conv{len(conv.strides)}d", list[Argument]()
    attrs = _sliding(conv)
    attrs["dilations"], attrs["groups"] = ints(conv.dilations), np.int32(conv.groups)
    if isinstance(conv, TransposedConv):
        name += "_transpose"
        attrs["output_padding"] = ints(conv.extension if any(conv.extension) else ())
        if len(conv.strides) == 2:
            extra.append(at.blocks.sizes(()))
        else:
            attrs["output_size"] = ints(())
    return at.op(name, *at.operands, *extra, **attrs)


@write.register
def _pool(pool: prims.Pool, at: Site) -> Variable:
    attrs = _sliding(pool, INT64) | {"pooling_type": "avg" if pool.combiner == "add" else "max"}
    attrs |= dict.fromkeys(("ceil_mode", "exclusive", "global_pooling", "adaptive"), False)
    if len(pool.window) == 2:
        pooled = at.op("pool2d", at.x, at.blocks.sizes(pool.window), **attrs)
    else:
        pooled = at.op("pool3d", at.x, kernel_size=ints(pool.window, INT64), **attrs)
    if pool.combiner == "maximum":
        return pooled
    return at.op("multiply", pooled, at.blocks.number(math.prod(pool.window), at.result.dtype))
