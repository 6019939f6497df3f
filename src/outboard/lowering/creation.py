"""Creating tensors."""

import numpy as np

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Dim, DType, Value, dims
from outboard.ir.types import FLOAT64, INT64, replaced
from outboard.lowering.positions import count_steps, flat
from outboard.ops.dispatch import lowers
from outboard.ops.records import creation as ops


def _tensor(value: float | Value) -> Value:
    """A number at its own precision, so that a cast converts it as Paddle does."""
    return value if isinstance(value, Value) else prims.constant(value)


@lowers(ops.Full)
def full(op: ops.Full) -> Value:
    return prims.full(op.shape, _tensor(op.value), op.dtype)


@lowers(ops.FullIntArray)
def full_int_array(op: ops.FullIntArray) -> Value:
    return prims.from_sizes(op.value, op.dtype)


@lowers(ops.FullLike)
def full_like(op: ops.FullLike) -> Value:
    return prims.full(op.x.shape, _tensor(op.value), op.dtype or op.x.dtype)


@lowers(ops.FullBatchSizeLike)
def full_batch_size_like(op: ops.FullBatchSizeLike) -> Value:
    size = op.x.shape[prims.normalize_axis(op.input_dim_idx, op.x.rank)]
    shape = replaced(op.shape, prims.normalize_axis(op.output_dim_idx, len(op.shape)), size)
    return prims.full(shape, _tensor(op.value), op.dtype)


@lowers(ops.Empty)
def empty(op: ops.Empty) -> Value:
    return prims.full(op.shape, 0, op.dtype)


@lowers(ops.EmptyLike)
def empty_like(op: ops.EmptyLike) -> Value:
    return prims.full(op.x.shape, 0, op.dtype or op.x.dtype)


@lowers(ops.AssignValue)
def assign_value(op: ops.AssignValue) -> Value:
    prims.require_equal(len(op.values), dims.product(op.shape), "the number of values")
    return prims.constant(np.reshape(op.values, op.shape), op.dtype)


def _whole(x: Value) -> Dim | None:
    """A scalar as a dim if it is a whole number, even one that was cast to floating point."""
    if x.dtype.kind != "f":
        return prims.to_sizes(x, "bound")[0]
    if (contents := prims.known(x)) is not None:
        return int(contents.item()) if float(contents.item()).is_integer() else None
    if isinstance(x.primitive, prims.Cast | prims.Reshape):
        return _whole(x.operands[0])
    return None


def _fractional_range(start: Value, end: Value, step: Value, dtype: DType) -> Value:
    steps = prims.apply("ceil", (end - start) / step)
    # A step of zero leaves the range empty, as one that points away from the end does.
    steps = prims.select(prims.equal(step, 0) | ~(steps > 0), 0, steps)
    (count,) = prims.to_sizes(prims.cast(steps, INT64), "count")
    start, step = prims.cast(start, dtype), prims.cast(step, dtype)
    return prims.accumulate("add", prims.select(prims.equal(prims.iota(count), 0), start, step), 0)


@lowers(ops.Arange)
def arange(op: ops.Arange) -> Value:
    given = (0, op.start) if op.end is None else (op.start, op.end)
    bounds = [prims.reshape(_tensor(x), ()) for x in (*given, op.step or 1)]
    floats = [x.dtype for x in bounds if x.dtype.kind == "f"]
    dtype = op.dtype or (floats[0] if floats else op.start.dtype)
    start, end, step = map(_whole, bounds)
    if step == 0:
        raise OperandError("`step` is 0, so the range has no end.")
    if start is None or end is None or step is None:
        start_at, end_at, stride = (prims.cast(x, np.result_type(*floats)) for x in bounds)
        return _fractional_range(start_at, end_at, stride, dtype)
    positions = prims.iota(count_steps(end - start, step))
    return prims.cast(positions * step + start, dtype)


@lowers(ops.Linspace)
def linspace(op: ops.Linspace) -> Value:
    start, stop = (prims.cast(prims.reshape(x, ()), op.dtype) for x in (op.start, op.stop))
    step = prims.cast(stop - start, FLOAT64) / dims.maximum(op.num - 1, 1)
    done = prims.cast(prims.iota(op.num), FLOAT64)
    # Each half counts from its own end, so that both ends are exact.
    rising = prims.cast(start, FLOAT64) + step * done
    falling = prims.cast(stop, FLOAT64) + step * (done - (op.num - 1))
    return prims.cast(prims.select(done < dims.maximum(op.num // 2, 1), rising, falling), op.dtype)


@lowers(ops.Eye)
def eye(op: ops.Eye) -> Value:
    columns = dims.choose(op.num_columns, op.num_columns, op.num_rows)
    return prims.cast(prims.equal(prims.iota(op.num_rows, 0, 2), prims.iota(columns)), op.dtype)


@lowers(ops.Meshgrid)
def meshgrid(op: ops.Meshgrid) -> tuple[Value, ...]:
    for x in op.x:
        prims.require_rank(x, 0, 1)
    shape = [x.size for x in op.x]
    lines = (prims.along(flat(x), axis, len(shape)) for axis, x in enumerate(op.x))
    return tuple(prims.broadcast_to(line, shape) for line in lines)


@lowers(ops.OneHot)
def one_hot(op: ops.OneHot) -> Value:
    prims.require_kind(op.x, "i")
    classes = prims.iota(op.num_classes)
    # Looking a class up checks its range.
    chosen = prims.cast(op.x, INT64) if op.allow_out_of_range else prims.gather(classes, op.x)
    return prims.cast(prims.equal(prims.unsqueeze(chosen, -1), classes), op.dtype)
