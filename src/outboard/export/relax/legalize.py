"""Rewrites a graph until each primitive means just what a Relax operator does."""

from __future__ import annotations

import numpy as np

from outboard import passes, prims
from outboard.export import convolution
from outboard.export.hoist_random import hoist_random
from outboard.export.relax import indexing
from outboard.export.relax.primitives import Checked
from outboard.export.relax.resize2d import fits_resize2d
from outboard.export.softmax import floored, is_only_weights
from outboard.ir import Dim, DType, Graph, Node, Primitive, Value, dims
from outboard.ir.types import BOOL, FLOAT16, FLOAT32, FLOAT64, INT32, INT64
from outboard.passes.patterns import constant_of
from outboard.prims.elementwise import DIVISION_BY_ZERO
from outboard.prims.reduction import Combiner, identity

# TVM adds from left to right. Beyond this many terms, float32 keeps under five digits.
_LONG_SUM = 1 << 14
# Below this, TVM's tanh and atanh cancel, and six terms of the series are exact in float32.
_SERIES_LIMIT = {FLOAT32: 0.25, FLOAT64: 0.04}
_SERIES = {
    "tanh": (-1 / 3, 2 / 15, -17 / 315, 62 / 2835, -1382 / 155925),
    "atanh": (1 / 3, 1 / 5, 1 / 7, 1 / 9, 1 / 11),
}


def legalize(graph: Graph) -> Graph:
    graph = hoist_random(graph)
    graph = passes.widen_halves(passes.absorb_affine(passes.simplify(graph)))
    graph = passes.simplify(_Decomposer().run(graph))
    return passes.simplify(_Legalizer().run(graph))


class _Decomposer(prims.Rewriter):
    def rewrite(self, node: Node, primitive: Primitive, operands: list[Value]) -> Value | None:
        match primitive:
            case prims.Resize() if fits_resize2d(primitive, operands[0]):
                return None
            case prims.Normalize() if operands[0].dtype == FLOAT32:
                return None
            case prims.Softmax(axis) if not is_only_weights(node.result, self.users):
                return floored(prims.emit(primitive, *operands), axis)
            case prims.Sigmoid() | prims.Gelu() | prims.Softmax() | prims.ArgExtreme():
                return None
            case prims.Composite():
                return primitive.decompose(*operands)
        return None


class _Legalizer(prims.Rewriter):
    def rewrite(self, node: Node, primitive: Primitive, operands: list[Value]) -> Value | None:
        match primitive:
            case prims.Apply(function):
                return _apply(function, *operands)
            case prims.Cast(dtype):
                return _cast(operands[0], dtype)
            case prims.Conv():
                return convolution.convolve(primitive, *operands)
            case prims.Pool():
                return convolution.with_plain_padding(primitive, *operands)
            case prims.Gather():
                return indexing.gather(primitive, *operands)
            case prims.Scatter():
                return indexing.scatter(primitive, *operands)
            case prims.Reduce(combiner, axes):
                count = dims.product(operands[0].shape[axis] for axis in axes)
                return _unless_empty(_reduce(combiner, operands[0], axes), count, combiner)
            case prims.Matmul():
                return _unless_empty(prims.emit(primitive, *operands), operands[0].shape[-1], "add")
            case prims.Accumulate():
                return _accumulate(primitive, operands[0])
            case prims.Argsort():
                return _argsort(primitive, operands[0])
            case prims.ArgExtreme():
                return _arg_extreme(primitive, operands[0])
        return None


def _apply(function: str, *operands: Value) -> Value | None:
    x, y = operands[0], operands[-1]
    if function in _SERIES:
        square, tail = x * x, prims.as_value(_SERIES[function][-1], x.dtype)
        for coefficient in reversed(_SERIES[function][:-1]):
            tail = tail * square + coefficient
        small = prims.apply("abs", x) < _SERIES_LIMIT[x.dtype]
        return prims.select(small, x * (tail * square + 1), prims.apply(function, x))
    if function in ("maximum", "minimum") and x.dtype.kind == "f":
        # TVM gives the second operand if either is NaN.
        for bound, other in ((x, y), (y, x)):
            if (array := constant_of(bound)) is not None and not np.isnan(array).any():
                return prims.apply(function, bound, other)
        return prims.select(prims.equal(x, x), prims.apply(function, x, y), x)
    if function == "equal" and x.dtype == BOOL:
        return ~(x ^ y)  # TVM compares booleans as if they were floats.
    if function == "negative" and x.dtype.kind == "u":
        return 0 - x
    if function in ("less", "less_equal") and x.dtype == BOOL:
        return ~x & y if function == "less" else ~x | y
    if function in ("divide", "floor_divide", "modulo") and x.dtype.kind != "f":
        return _divide_integers(function, x, y)
    return None


def _divide_integers(function: str, x: Value, y: Value) -> Value | None:
    """The CPU traps on a divisor of 0, and on one of -1 under the lowest integer."""
    if (divisors := constant_of(y)) is not None and (divisors > 0).all():
        return None
    is_zero = prims.equal(y, 0)
    y = prims.emit(Checked(DIVISION_BY_ZERO), prims.select(is_zero, 1, y), is_zero)
    if x.dtype.kind == "u":
        return prims.apply(function, x, y)
    negates = prims.equal(y, -1)
    result = prims.apply(function, x, prims.select(negates, 1, y))
    return result if function == "modulo" else prims.select(negates, -x, result)


def _cast(x: Value, dtype: DType) -> Value:
    if dtype == BOOL:
        return ~prims.equal(_cast(x, FLOAT32) if x.dtype == FLOAT16 else x, 0)
    if FLOAT16 in (x.dtype, dtype):
        x = prims.cast(x, FLOAT32)
    if x.dtype.kind == "f" and dtype.kind in "iu":
        # LLVM leaves the result undefined where the integer cannot hold the value.
        wide = INT64 if dtype.itemsize == 8 else INT32
        lowest = float(np.iinfo(wide).min)
        x = prims.cast(prims.select(prims.apply("abs", x) < -lowest, x, lowest), wide)
    return prims.cast(x, dtype)


def _unless_empty(result: Value, count: Dim, combiner: Combiner) -> Value:
    """TVM leaves the result of a reduction unset if it turns out to have no terms."""
    if isinstance(count, int) or dims.proven(count > 0):
        return result
    return prims.select(prims.from_sizes(count) > 0, result, identity(combiner, result.dtype))


def _reduce(combiner: Combiner, x: Value, axes: tuple[int, ...]) -> Value:
    if any(x.shape[axis] == 0 for axis in axes):
        shape = prims.Reduce(combiner, axes).infer(x.type).shape
        return prims.full(shape, identity(combiner, x.dtype), x.dtype)
    if x.dtype == BOOL:
        return prims.cast(prims.reduce(combiner, prims.cast(x, INT32), axes, keep=True), BOOL)
    if combiner != "add" or x.dtype != FLOAT32:
        return prims.reduce(combiner, x, axes, keep=True)
    for axis in reversed(axes):  # An axis at a time keeps each sum short.
        size = x.shape[axis]
        is_long = size > _LONG_SUM if isinstance(size, int) else len(axes) == 1
        wide = prims.cast(x, FLOAT64) if is_long else x
        x = prims.cast(prims.reduce("add", wide, [axis], keep=True), FLOAT32)
    return x


def _accumulate(scan: prims.Accumulate, x: Value) -> Value | None:
    """TVM's scans write a first element even on an empty axis, so one is added."""
    size = x.shape[scan.axis]
    if dims.proven(size > 0):
        return None
    longer = prims.pad(x, [(0, int(axis == scan.axis)) for axis in range(x.rank)])
    return prims.narrow(prims.emit(scan, longer), scan.axis, 0, size)


def _argsort(sort: prims.Argsort, x: Value) -> Value:
    """TVM's sort is stable, but knows few dtypes and no NaN."""
    if x.dtype.kind != "f":
        return prims.emit(sort, x if x.dtype == INT32 else prims.cast(x, INT64))
    x = prims.cast(x, np.promote_types(x.dtype, FLOAT32))
    rows, length = dims.product(x.shape[:-1]), x.shape[-1]
    starts = prims.reshape(prims.iota(rows) * length, (*x.shape[:-1], 1))

    def ordered(tensor: Value, order: Value) -> Value:
        return prims.gather(prims.reshape(tensor, (x.size,)), starts + order)

    by_value = prims.emit(sort, prims.select(prims.equal(x, x), x, 0))
    by_kind = prims.emit(sort, ordered(prims.cast(prims.is_nan(x), INT32), by_value))
    return ordered(by_value, by_kind)


def _arg_extreme(search: prims.ArgExtreme, x: Value) -> Value:
    """TVM's search passes over NaN, and gives -1 if it finds nothing but infinity."""
    x = prims.cast(x, INT32) if x.dtype == BOOL else x
    hits = prims.equal(x, prims.reduce(search.combiner, x, [search.axis], keep=True))
    if x.dtype.kind == "f":
        hits |= prims.is_nan(x)
    return prims.emit(search, prims.cast(hits if search.combiner == "maximum" else ~hits, INT32))
