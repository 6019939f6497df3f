"""x[...] on a traced tensor: NumPy's basic indexing."""

from __future__ import annotations

import numpy as np

from outboard.errors import OperandError
from outboard.ir import Dim, Value, dims
from outboard.prims.movement import narrow, squeeze, unsqueeze


def _number(item: object) -> Dim:
    if isinstance(item, bool) or not isinstance(item, int | np.integer | dims.Expr):
        raise OperandError(
            f"{item!r} cannot index a tensor. Use integers, slices, None and ..., or ops.gather."
        )
    return item if isinstance(item, dims.Expr) else int(item)


def _position(item: object, extent: Dim) -> Dim:
    return dims.choose((index := _number(item)) >= 0, index, index + extent)


def _sliced(x: Value, axis: int, item: slice) -> Value:
    extent = x.shape[axis]
    step = 1 if item.step is None else dims.static(_number(item.step), "a slice's step")
    if step == 0:
        raise OperandError("a slice's step cannot be 0.")
    low, high = (0, extent) if step > 0 else (-1, extent - 1)
    ends = (low, high) if step > 0 else (high, low)
    start, stop = (
        default if given is None else dims.clamp(_position(given, extent), low, high)
        for given, default in zip((item.start, item.stop), ends, strict=True)
    )
    distance = stop - start if step > 0 else start - stop
    return narrow(x, axis, start, dims.maximum(dims.ceildiv(distance, abs(step)), 0), step)


def subscript(x: Value, index: object) -> Value:
    items = index if isinstance(index, tuple) else (index,)
    skipped = x.rank - sum(item is not None and item is not ... for item in items)
    if skipped < 0 or sum(item is ... for item in items) > 1:
        raise OperandError(f"{index!r} is no index for a tensor of rank {x.rank}.")
    axis = 0
    for item in items:
        if item is ...:
            axis += skipped
        elif item is None or isinstance(item, slice):
            x = unsqueeze(x, axis) if item is None else _sliced(x, axis, item)
            axis += 1
        else:
            x = squeeze(narrow(x, axis, _position(item, x.shape[axis]), 1), [axis])
    return x
