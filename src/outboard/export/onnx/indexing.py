"""Gathering, scattering, searching and sorting."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from outboard import prims
from outboard.export.onnx.primitives import attributes_of, operands_of, operator
from outboard.ir import Dim, Value, dims
from outboard.ir.types import INT64, replaced
from outboard.passes.patterns import unbroadcast, uniform_value

_REDUCTIONS = {"set": "none", "add": "add", "multiply": "mul", "maximum": "max", "minimum": "min"}


def _is_size(value: Value, size: Dim) -> bool:
    contents = prims.known(unbroadcast(value))
    return contents is not None and contents.size == 1 and contents.item() == size


def _as_given(index: Value, size: Dim) -> Value:
    """Without the arithmetic that makes negative indices count from the end, as ONNX's do."""
    source = unbroadcast(index)
    if isinstance(source.primitive, prims.Select):
        condition, wrapped, given = source.operands
        both, added = operands_of(condition, "and"), operands_of(wrapped, "add")
        compared = operands_of(both[0], "less") if both else ()
        is_negative = compared[:1] == (given,) and uniform_value(compared[1]) == 0
        if is_negative and added[:1] == (given,) and _is_size(added[1], size):
            return prims.broadcast_to(given, index.shape)
    return index


def _counts_along(index: Value, axis: int) -> bool:
    """Whether each element is its own position on `axis`."""
    source, size = unbroadcast(index), index.shape[axis]
    if source.shape != replaced((1,) * index.rank, axis, size):
        return False
    if isinstance(source.primitive, prims.Constant):
        return np.array_equal(source.primitive.array.ravel(), np.arange(dims.static(size)))
    vector = source.operands[0] if isinstance(source.primitive, prims.Reshape) else source
    return isinstance(vector.primitive, prims.Iota)


def _only_axis(x: Value, indices: Sequence[Value]) -> int | None:
    """The axis, if elements are addressed along just one."""
    if not len(indices) == x.rank == indices[0].rank > 1:
        return None
    others = [axis for axis, index in enumerate(indices) if not _counts_along(index, axis)]
    return others[0] if len(others) == 1 else None


def gather(primitive: prims.Gather, x: Value, *indices: Value) -> Value:
    axis, result = primitive.axis, primitive.infer(x.type, *(index.type for index in indices))
    given = list(map(_as_given, indices, x.shape[axis:]))
    if len(given) == 1:
        return operator("Gather", result, x, given[0], axis=axis)
    if (only := _only_axis(x, indices)) is not None:
        return operator("GatherElements", result, x, given[only], axis=only)
    if axis == 0:
        return operator("GatherND", result, x, prims.stack(given, -1))
    return operator("Gather", result, *_merged(x, axis, indices), axis=axis)


def _merged(x: Value, axis: int, indices: Sequence[Value]) -> tuple[Value, Value]:
    """`x` with its indexed axes as one, and the positions along that."""
    end, position = axis + len(indices), indices[0]
    for index, size in zip(indices[1:], x.shape[axis + 1 : end], strict=True):
        position = position * size + index
    shape = (*x.shape[:axis], dims.product(x.shape[axis:end]), *x.shape[end:])
    return prims.reshape(x, shape), position


def scatter(primitive: prims.Scatter, x: Value, updates: Value, *indices: Value) -> Value:
    """Mostly ScatterElements: ONNX Runtime's ScatterND lets threads race on repeated indices."""
    axis, reduction = primitive.axis, _REDUCTIONS[primitive.combiner]
    if axis == 0 and indices[0].size == 1:
        given = prims.stack(list(map(_as_given, indices, x.shape)), -1)
        return operator("ScatterND", x.type, x, given, updates, reduction=reduction)
    if (only := _only_axis(x, indices)) is not None:
        table, axis, places = x, only, _as_given(indices[only], x.shape[only])
    else:
        table, places = _merged(x, axis, indices)
        places = _as_given(places, table.shape[axis])
        updates = prims.reshape(updates, replaced(table.shape, axis, places.size))
        places = prims.broadcast_to(prims.along(places, axis, table.rank), updates.shape)
    options = {"axis": axis, "reduction": reduction}
    changed = operator("ScatterElements", table.type, table, places, updates, output=0, **options)
    return prims.reshape(changed, x.shape)


def _has_no_nan(x: Value) -> bool:
    if not isinstance(x.primitive, prims.Select):
        return False
    condition, substitute, source = x.operands
    tests = [operands_of(inner, "equal") for inner in operands_of(condition, "invert")]
    number = uniform_value(substitute)
    return tests == [(source, source)] and number is not None and not math.isnan(number)


def _ordered(x: Value, sign: int) -> Value:
    """Keys with NaN beyond all else on one side. ONNX leaves its place open.

    Infinity makes room, and so ties with the last finite number.
    """
    if x.dtype.kind != "f" or _has_no_nan(x):
        return x
    finite = prims.apply(
        "minimum" if sign > 0 else "maximum", x, sign * float(np.finfo(x.dtype).max)
    )
    return prims.select(prims.is_nan(x), sign * math.inf, finite)


def arg_extreme(search: prims.ArgExtreme, x: Value) -> Value:
    op_type, sign = ("ArgMax", 1) if search.combiner == "maximum" else ("ArgMin", -1)
    return operator(op_type, search.infer(x.type), _ordered(x, sign), axis=search.axis)


def argsort(sort: prims.Argsort, x: Value) -> Value:
    """On the axis that was moved to the end, if one was."""
    order = x.primitive.order if isinstance(x.primitive, prims.Transpose) else range(x.rank)
    keys = _ordered(x.operands[0] if isinstance(x.primitive, prims.Transpose) else x, 1)
    return prims.transpose(_top(keys, x.shape[-1], order[-1], int(sort.descending)), order)


def _top(keys: Value, count: Dim, axis: int, largest: int) -> Value:
    result = replace(keys.type, dtype=INT64, shape=replaced(keys.shape, axis, count))
    counts = prims.from_sizes([count])
    return operator("TopK", result, keys, counts, output=1, axis=axis, largest=largest)


def first_ranks(cut: prims.Slice, order: Value) -> Value | None:
    """The start of a sorted order needs no full sort."""
    sort = attributes_of(order, "TopK")
    if sort is None or (cut.axis, cut.start, cut.step) != (sort["axis"], 0, 1):
        return None
    return _top(order.operands[0], cut.size, cut.axis, sort["largest"])
