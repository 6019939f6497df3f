"""Slicing."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Dim, Shape, Value, dims
from outboard.ir.types import MOST_ELEMENTS
from outboard.lowering.numeric import at_writers_rank
from outboard.lowering.positions import count_steps, flat, is_data
from outboard.ops.dispatch import lowers
from outboard.ops.records import slicing as ops
from outboard.prims.macro_ops import BoundedSlice, offer

# What exporters write for an open end. No axis is taken to be longer.
_OPEN_END = 2**31 - 1


class Window(NamedTuple):
    """The arguments of `prims.narrow`. An empty window may start anywhere."""

    axis: int
    start: Dim
    size: Dim
    step: Dim


def _position(bound: Dim, extent: Dim) -> Dim:
    """A bound counted from the beginning. It may lie outside the axis."""
    if isinstance(bound, int) and abs(bound) >= _OPEN_END:
        return extent if bound > 0 else -1
    return dims.choose(bound >= 0, bound, bound + extent)


def _tamed(given: Dim) -> Dim:
    """A bound or step that selects the same elements, and whose sums cannot overflow."""
    is_wild = isinstance(given, int) or is_data(given)
    return dims.clamp(given, -MOST_ELEMENTS, MOST_ELEMENTS) if is_wild else given


def _overlap(low: Dim, high: Dim, extent: Dim) -> Dim:
    """How much of [low, high) lies on the axis; negative if none. This form simplifies best."""
    return functools.reduce(dims.minimum, (high - low, extent - low, high, extent))


def _window(
    op: ops.Slice | ops.StridedSlice | ops.SetSlice, axis: int, start: Dim, end: Dim, step: Dim
) -> Window:
    extent = op.x.shape[axis]
    start, end, step = map(_tamed, (start, end, step))
    first, stop = _position(start, extent), _position(end, extent)
    back_first, back_stop = first, stop
    if op.context.writer < (3, 0):
        back_first = dims.maximum(first, 0)
        stops_short = isinstance(op, ops.StridedSlice) and op.context.writer >= (2, 3)
        lowest = dims.maximum(stop, 0) if stops_short else stop
        if isinstance(op, ops.SetSlice) and op.context.writer == (2, 2):
            lowest = dims.maximum(end, -1)
        back_stop = dims.choose(dims.equal(end, -1), -1, lowest)
    forward = _overlap(first, stop, extent)
    backward = _overlap(back_stop + 1, back_first + 1, extent)
    count = count_steps(dims.choose(step >= 0, forward, -backward), step)
    back_first = dims.minimum(back_first, extent - 1)
    if op.context.writer < (2, 2):  # It steps up from the end, and reverses what it finds.
        back_first = dims.maximum(back_stop + 1, 0) - (count - 1) * step
    return Window(axis, dims.choose(step >= 0, dims.maximum(first, 0), back_first), count, step)


def _windows(
    op: ops.Slice | ops.StridedSlice | ops.SetSlice, steps: Shape, dropped: Sequence[int]
) -> list[Window]:
    steps = steps or (1,) * len(op.axes)
    if not len(op.axes) == len(op.starts) == len(op.ends) == len(steps):
        raise OperandError(f"each of the {len(op.axes)} axes needs one start, end and step.")
    windows = {}
    for written, start, end, step in zip(op.axes, op.starts, op.ends, steps, strict=True):
        axis = prims.normalize_axis(written, op.x.rank)
        if axis in dropped:
            # This is x[i], written as i:i+1. Paddle reads -1:0 as the last, but writes nothing.
            skipped = dims.all_of(dims.equal(start, -1), dims.equal(end, 0))
            size = dims.choose(skipped, 0, 1) if isinstance(op, ops.SetSlice) else 1
            windows[axis] = Window(axis, _position(start, op.x.shape[axis]), size, 1)
        else:
            windows[axis] = _window(op, axis, start, end, step)
    return list(windows.values())


def _narrow(x: Value, window: Window) -> Value:
    return prims.narrow(x, *window)


@lowers(ops.Slice, ops.StridedSlice)
def read_slice(op: ops.Slice | ops.StridedSlice) -> Value:
    steps = op.strides if isinstance(op, ops.StridedSlice) else ()
    dropped = [prims.normalize_axis(axis, op.x.rank) for axis in op.decrease_axis]
    windows, part = _windows(op, steps, dropped), op.x
    bounds = {a % op.x.rank: ends for a, *ends in zip(op.axes, op.starts, op.ends, strict=True)}
    for window in windows:
        whole, part = part, _narrow(part, window)
        is_forward = isinstance(window.step, int) and window.step > 0
        if is_forward and window.axis not in dropped and not dims.is_static(window):
            ends = (prims.from_sizes([end]) for end in bounds[window.axis])
            offer(part, BoundedSlice(window.axis, dims.static(window.step)), whole, *ends)
    part = prims.squeeze(part, dropped)
    # In Paddle 2.5 a flag decides the rank of a single element.
    if op.context.writer == (2, 5) and part.rank == 0 and op.context.declared.get("out") == (1,):
        return flat(part)
    if isinstance(op, ops.StridedSlice) and op.context.writer < (3, 0) and part.rank == 0:
        return flat(part)
    return at_writers_rank(part, op.context)


def _replace(x: Value, windows: Sequence[Window], value: Value) -> Value:
    if not windows:
        return value
    axis, start, size, step = window = windows[0]
    inner = _replace(_narrow(x, window), windows[1:], value)
    if step != 1:
        return prims.scatter("set", x, inner, prims.iota(size) * step + start, axis=axis)
    extent = x.shape[axis]
    start = start if dims.proven(size > 0) else dims.minimum(start, extent)
    before = prims.narrow(x, axis, 0, start)
    after = prims.narrow(x, axis, start + size, extent - start - size)
    return prims.concat([part for part in (before, inner, after) if part.shape[axis] != 0], axis)


def _spread(op: ops.SetSlice, value: Value, shape: Shape, dropped: Sequence[int]) -> Value:
    """`value` in the slice's shape, after broadcasting to the shape that Python gives the slice."""
    indexed: list[Dim] = []
    for axis, size in enumerate(shape):
        indexed += [1] * op.none_axes.count(axis) + ([] if axis in dropped else [size])
    indexed += [1] * sum(axis >= len(shape) for axis in op.none_axes)
    value = prims.squeeze(value, range(value.rank - len(indexed)))
    restored = (1 if axis in dropped else size for axis, size in enumerate(shape))
    return prims.broadcast_to(prims.reshape(prims.broadcast_to(value, indexed), restored), shape)


def _new_values(op: ops.SetValue | ops.SetValueWithTensor) -> Value:
    if op.value is not None:
        return op.value
    assert isinstance(op, ops.SetValue)
    return prims.reshape(prims.constant(op.values), op.shape)


@lowers(ops.SetValue, ops.SetValueWithTensor)
def set_value(op: ops.SetValue | ops.SetValueWithTensor) -> Value:
    dropped = [prims.normalize_axis(axis, op.x.rank) for axis in op.decrease_axes]
    windows = _windows(op, op.steps, dropped)
    part = functools.reduce(_narrow, windows, op.x)
    if part.size == 0:
        return op.x
    value = _spread(op, prims.cast(_new_values(op), op.x.dtype), part.shape, dropped)
    return _replace(op.x, windows, value)
