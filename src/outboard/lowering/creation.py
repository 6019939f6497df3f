"""Creating tensors."""

import numpy as np

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Dim, DType, Value, dims
from outboard.ir.shapes import inverse
from outboard.ir.types import FLOAT64, INT64, replaced
from outboard.lowering.linear_algebra import with_last
from outboard.lowering.numeric import at_writers_rank, scalar
from outboard.lowering.positions import count_steps, flat, is_data
from outboard.ops.dispatch import lowers
from outboard.ops.records import creation as ops


def _tensor(value: float | Value) -> Value:
    """A number at its own precision, so that a cast converts it as Paddle does."""
    return value if isinstance(value, Value) else prims.constant(value)


@lowers(ops.Full, ops.FullWithTensor)
def full(op: ops.Full | ops.FullWithTensor) -> Value:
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
        return prims.to_sizes(prims.cast(x, INT64), "bound")[0]
    if (contents := prims.known(x)) is not None:
        return int(contents.item()) if float(contents.item()).is_integer() else None
    if isinstance(x.primitive, prims.Cast | prims.Reshape):
        return _whole(x.operands[0])
    return None


def _fractional_range(start: Value, end: Value, step: Value) -> Value:
    steps = prims.maximum(prims.apply("ceil", (end - start) / step), 0)
    (count,) = prims.to_sizes(prims.cast(steps, INT64), "count")
    prims.require(count >= 0, "the range has no end: its step is 0, or a bound is not finite.")
    return prims.accumulate("add", prims.select(prims.equal(prims.iota(count), 0), start, step), 0)


def _as_type(x: Value, dtype: DType) -> Value:
    """A scalar of `dtype`. Paddle 3 passes sizes as float64, and they must stay sizes."""
    source = x
    while isinstance(source.primitive, prims.Cast) and source.dtype == FLOAT64:
        source = source.operands[0]
    return prims.cast(prims.reshape(source, ()), dtype)


@lowers(ops.Arange)
def arange(op: ops.Arange) -> Value:
    given = [x for x in (op.start, op.end, op.step) if x is not None]
    dtype = op.dtype or next((x.dtype for x in given if x.dtype.kind == "f"), op.start.dtype)
    ends = (0, op.start) if op.end is None else (op.start, op.end)
    bounds = [_as_type(_tensor(x), dtype) for x in (*ends, op.step or 1)]
    start, end, step = map(_whole, bounds)
    if start is None or end is None or step is None:
        return _fractional_range(*bounds)
    if any(map(is_data, (start, end, step))):
        for bound in start, end, step:  # Beyond these, the arithmetic on sizes would overflow.
            inside = dims.all_of(bound // 2**61 + 1 >= 0, bound // 2**61 <= 0)
            prims.require(inside, "a bound or step is {}, but must be within ±2^61.", bound)
    return prims.cast(prims.iota(count_steps(end - start, step)) * step + start, dtype)


def _spaced(start: Value, stop: Value, count: Dim) -> Value:
    step = prims.cast(stop - start, FLOAT64) / dims.maximum(count - 1, 1)
    done = prims.cast(prims.iota(count), FLOAT64)
    # Each half counts from its own end, so that both ends are exact.
    rising = prims.cast(start, FLOAT64) + step * done
    falling = prims.cast(stop, FLOAT64) + step * (done - (count - 1))
    return prims.select(done < dims.maximum(count // 2, 1), rising, falling)


@lowers(ops.Linspace)
def linspace(op: ops.Linspace) -> Value:
    dtype = op.start.dtype if op.context.writer < (2, 0) else op.dtype  # Paddle 1 stores none.
    start, stop = (prims.cast(prims.reshape(x, ()), dtype) for x in (op.start, op.stop))
    return prims.cast(_spaced(start, stop, op.num), dtype)


@lowers(ops.Eye)
def eye(op: ops.Eye) -> Value:
    columns = dims.choose(op.num_columns >= 0, op.num_columns, op.num_rows)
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


@lowers(ops.SequenceMask)
def sequence_mask(op: ops.SequenceMask) -> Value:
    lengths, width = prims.cast(op.x, INT64), op.maxlen
    if not dims.proven(width >= 0):
        longest = prims.maximum(prims.reduce("maximum", lengths, range(lengths.rank)), 0)
        width = dims.choose(width >= 0, width, *prims.to_sizes(longest, "longest", counts=True))
    return prims.cast(prims.iota(width) < prims.unsqueeze(lengths, -1), op.dtype)


@lowers(ops.RangeV2)
def range_v2(op: ops.RangeV2) -> Value:
    start, end, step = (_as_type(x, op.dtype) for x in (op.start, op.end, op.step))
    steps = prims.cast(end - start, FLOAT64) / prims.cast(step, FLOAT64)
    (last,) = prims.to_sizes(prims.cast(prims.apply("floor", steps), INT64), "count")
    message = "the range has no end: its step is 0 or leads away, or a bound is not finite."
    prims.require(last >= 0, message)
    return prims.accumulate("add", prims.select(prims.iota(last + 1) < 1, start, step), 0)


@lowers(ops.Logspace)
def logspace(op: ops.Logspace) -> Value:
    start, stop, base = (_as_type(x, op.dtype) for x in (op.start, op.stop, op.base))
    return prims.cast(prims.cast(base, FLOAT64) ** _spaced(start, stop, op.num), op.dtype)


@lowers(ops.TrilIndices, ops.TriuIndices)
def triangle_indices(op: ops.TriangleIndices) -> Value:
    """Row by row, so that the work follows the triangle and not the whole matrix."""
    if min(op.rows, op.cols) < 0:
        raise OperandError(f"a matrix cannot have {op.rows} rows and {op.cols} columns.")
    rows, offset = prims.iota(op.rows), max(min(op.offset, op.cols), -op.rows - 1)
    is_lower = isinstance(op, ops.TrilIndices)
    cuts = prims.clip(rows + (offset + is_lower), 0, op.cols)
    counts = cuts if is_lower else op.cols - cuts

    def under(reach: int) -> int:
        """The sum of clip(k, 0, cols) over all k up to `reach`."""
        rising = max(min(reach, op.cols), 0)
        return rising * (rising + 1) // 2 + max(reach - op.cols, 0) * op.cols

    before_cuts = under(op.rows - 1 + offset + is_lower) - under(offset + is_lower - 1)
    total = before_cuts if is_lower else op.rows * op.cols - before_cuts
    ends, one = prims.accumulate("add", counts, 0), prims.constant(1, INT64)
    ended = prims.scatter("add", prims.full([total + 1], 0, INT64), one, ends)
    owners = prims.accumulate("add", prims.narrow(ended, 0, 0, total), 0)
    shifts = (cuts if is_lower else op.cols) - ends
    columns = prims.iota(total) + prims.gather(shifts, owners)
    return prims.cast(prims.stack([owners, columns], 0), op.dtype)


@lowers(ops.Fill)
def fill(op: ops.Fill) -> Value:
    return prims.full(op.x.shape, _tensor(op.value), op.x.dtype)


@lowers(ops.FillDiagonal)
def fill_diagonal(op: ops.FillDiagonal) -> Value:
    """As in Paddle, the diagonal is a constant stride through the flat elements."""
    if op.x.rank < 2:
        raise OperandError(f"x has rank {op.x.rank}, but must have rank 2 or more.")
    width, stride = op.x.shape[1], sum(dims.product(op.x.shape[a + 1 :]) for a in range(op.x.rank))
    places = prims.reshape(prims.iota(op.x.size), op.x.shape)
    column = prims.apply("modulo", places, dims.maximum(width, 1)) - op.offset
    is_hit = prims.equal(prims.apply("modulo", places - op.offset, stride), 0)
    is_hit &= (column >= 0) & (column < width)
    if not op.wrap:
        is_hit &= places - op.offset < width * width
    return prims.select(is_hit, scalar(op.value, op.x.dtype), op.x)


@lowers(ops.FillDiagonalTensor)
def fill_diagonal_tensor(op: ops.FillDiagonalTensor) -> Value:
    x = prims.transpose(op.x, order := with_last(op.x.rank, op.dim1, op.dim2))
    row, column = max(-op.offset, 0), max(op.offset, 0)
    steps = prims.iota(dims.maximum(dims.minimum(x.shape[-2] - row, x.shape[-1] - column), 0))
    y = prims.reshape(op.y, (*x.shape[:-2], steps.size))
    filled = prims.scatter("set", x, y, steps + row, steps + column, axis=-2)
    return prims.transpose(filled, inverse(order))


@lowers(ops.IsEmpty)
def is_empty(op: ops.IsEmpty) -> Value:
    return at_writers_rank(prims.equal(prims.from_sizes(op.x.size), 0), op.context)


@lowers(ops.Multiplex)
def multiplex(op: ops.Multiplex) -> Value:
    choices = prims.stack(op.inputs, 0)
    index = prims.conform(flat(op.index), choices.shape[1:2], "`index`")
    return prims.gather(choices, index, prims.iota(index.size))
