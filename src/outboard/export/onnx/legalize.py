"""Rewrites a graph until each node means just what one ONNX operator does."""

from __future__ import annotations

import functools

import numpy as np

from outboard import passes, prims
from outboard.export.onnx import indexing, raised
from outboard.export.onnx.activations import name_activations
from outboard.export.onnx.functions import function
from outboard.export.onnx.layers import express_layers
from outboard.export.onnx.primitives import operator
from outboard.export.onnx.suppression import use_native_suppression
from outboard.export.raising import raise_macro_ops
from outboard.ir import DType, Graph, Node, Primitive, Value, dims
from outboard.ir.types import BOOL, FLOAT16, FLOAT32, INT32, INT64
from outboard.prims.reduction import identity
from outboard.prims.rewriter import copy

_REDUCTIONS = {"add": "Sum", "multiply": "Prod", "maximum": "Max", "minimum": "Min"}
_ARITHMETIC = (
    *(prims.Apply, prims.Select, prims.Matmul, prims.Pad, prims.Scatter),
    *(prims.Reduce, prims.Accumulate, prims.Argsort, prims.ArgExtreme),
)


def legalize(graph: Graph, opset: int) -> Graph:
    simplify = functools.partial(passes.simplify, keeps_levels=True)
    graph = raise_macro_ops(use_native_suppression(graph), raised.accepts)
    graph = simplify(passes.drop_dead_results(graph))
    primitives = (node.primitive for node in graph.walk())
    if any(isinstance(p, prims.Windowed) and p.channels_last for p in primitives):
        graph = simplify(passes.put_channels_first(graph))
    # Activations go first, or the weights would absorb the slope of a hard sigmoid.
    graph = express_layers(passes.absorb_affine(name_activations(graph)), opset)
    return simplify(_Legalizer().run(graph))


def _working_dtype(primitive: Primitive, dtype: DType) -> DType:
    """A dtype that holds all of `dtype`'s values, and that runtimes have a kernel for."""
    if not isinstance(primitive, _ARITHMETIC):
        return dtype
    if isinstance(primitive, prims.Scatter) and primitive.combiner == "set":
        return dtype
    if dtype == BOOL and isinstance(primitive, prims.Apply | prims.Select):
        return dtype
    if dtype == FLOAT16:
        return FLOAT32 if isinstance(primitive, prims.Scatter | prims.Reduce) else dtype
    return INT32 if dtype.itemsize < 4 else INT64 if dtype == np.uint32 else dtype


class _Legalizer(prims.Rewriter):
    def rewrite(self, node: Node, primitive: Primitive, operands: list[Value]) -> Value | None:
        if isinstance(primitive, prims.Uniform):
            return _draw(primitive)
        if not operands:
            return None
        if node.result.size == 0:  # Some operators, such as TopK, may not be known to give nothing.
            return prims.full(map(self.sizes, node.result.shape), 0, node.result.dtype)
        dtype = operands[1 if isinstance(primitive, prims.Select) else 0].dtype
        if (wide := _working_dtype(primitive, dtype)) == dtype:
            return _legal(primitive, *operands)
        result = _legal(
            primitive, *(prims.cast(x, wide) if x.dtype == dtype else x for x in operands)
        )
        if isinstance(primitive, prims.Reduce) and primitive.combiner in ("maximum", "minimum"):
            # Of no elements, the wider dtype gives an extreme of its own.
            sizes = (operands[0].shape[axis] for axis in primitive.axes)
            if not dims.proven(dims.product(sizes) > 0):
                result = prims.apply(
                    primitive.combiner, result, identity(primitive.combiner, dtype)
                )
        return prims.cast(result, node.result.dtype)


def _legal(primitive: Primitive, x: Value, *others: Value) -> Value:
    match primitive:
        case prims.Apply(name):
            return function(name, x, *others)
        case prims.Select() if others[0].dtype == BOOL:
            return (x & others[0]) | (~x & others[1])
        case prims.Cast(dtype) if x.dtype.kind == "f" and dtype.kind in "iu":
            return prims.cast(prims.cast(x, INT64 if dtype.itemsize == 8 else INT32), dtype)
        case prims.Reduce():
            return _reduce(primitive, x)
        case prims.Gather():
            return indexing.gather(primitive, x, *others)
        case prims.Scatter():
            return indexing.scatter(primitive, x, *others)
        case prims.ArgExtreme():
            return indexing.arg_extreme(primitive, x)
        case prims.Argsort():
            return indexing.argsort(primitive, x)
        case prims.Transpose(order):
            return prims.transpose(x, order)
        case prims.Slice() if (top := indexing.first_ranks(primitive, x)) is not None:
            return top
    return copy(primitive, [x, *others])


def _reduce(reduction: prims.Reduce, x: Value) -> Value:
    type, axes = reduction.infer(x.type), reduction.axes
    result = operator(f"Reduce{_REDUCTIONS[reduction.combiner]}", type, x, axes=axes)
    if x.dtype.kind != "f" or reduction.combiner in ("add", "multiply"):
        return result
    # ONNX Runtime's extremes pass over NaN. A sum of magnitudes is NaN only if a term is.
    magnitude = operator("ReduceL1", type, x, axes=axes)
    return prims.select(prims.is_nan(magnitude), magnitude, result)


def _draw(uniform: prims.Uniform) -> Value:
    dtype = np.promote_types(uniform.dtype, FLOAT32)
    template = prims.full(uniform.shape, 0, dtype)
    draws = operator("RandomUniformLike", template.type, template)
    return (
        draws
        if dtype == uniform.dtype
        else prims.cast(prims.minimum(draws, uniform.largest), uniform.dtype)
    )
