"""ONNX's many ways to resample."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Dim, Value, dims
from outboard.ir.types import FLOAT32, INT64
from outboard.lowering.interpolation import scaled_size
from outboard.lowering.numeric import as_float
from outboard.lowering.onnx.lists import require_count, sizes_in
from outboard.lowering.onnx.precision import widened
from outboard.ops.onnx import sampling as ops
from outboard.prims.resize import Alignment, Method, Scale

# The coordinates that the `Resize` primitive has too, for results of two samples or more.
_ALIGNMENTS: dict[str, Alignment] = {
    "align_corners": "corners",
    "asymmetric": "origins",
    "half_pixel": "centres",
    "pytorch_half_pixel": "centres",
}


def _scales(scales: Value, count: int) -> list[float | Value]:
    scales = prims.conform(prims.cast(scales, FLOAT32), [count], "`scales`")
    if (fixed := prims.known(scales)) is not None:
        return list(fixed.tolist())
    if isinstance(scales.primitive, prims.Concat):
        return [x for part in scales.operands for x in _scales(part, dims.static(part.size))]
    return [scales[index] for index in range(count)]


def _targets(op: ops.Resize) -> list[tuple[int, Dim, Scale]]:
    """Each axis that may change, with its new size and any scale that this came from."""
    axes = [prims.normalize_axis(axis, op.x.rank) for axis in op.axes or range(op.x.rank)]
    scales: Sequence[Scale]
    if op.sizes and op.sizes.size != 0:
        sizes, scales = sizes_in(op.sizes, "sizes"), [None] * len(axes)
        require_count(sizes, len(axes), "sizes")
    elif op.scales and len(set(axes)) == len(axes):
        scales = factors = _scales(op.scales, len(axes))
        pairs = zip(axes, factors, strict=True)
        sizes = tuple(scaled_size(op.x.shape[axis], factor, FLOAT32) for axis, factor in pairs)
    else:
        raise OperandError("it needs `scales` or `sizes`, with one value for each axis.")
    return [x for x in zip(axes, sizes, scales, strict=True) if x[1] != op.x.shape[x[0]]]


def _as_primitive(op: ops.Resize, targets: list[tuple[int, Dim, Scale]]) -> prims.Resize | None:
    """Paddle's resizing, where it samples the same places."""
    mode, (axes, sizes, scales) = op.coordinate_transformation_mode, zip(*targets, strict=True)
    if mode not in _ALIGNMENTS or any(isinstance(scale, Value) for scale in scales):
        return None
    method: Method = "nearest" if op.mode == "nearest" else "linear"
    layer = prims.Resize(method, _ALIGNMENTS[mode], axes, sizes, scales)
    if op.mode == "linear":
        return None if mode == "half_pixel" and any(map(dims.can_be_one, sizes)) else layer
    # Other factors can put a sample on a boundary, where rounding decides.
    rounds_down = (mode, op.nearest_mode) == ("asymmetric", "floor")
    return layer if op.mode == "nearest" and rounds_down and layer.repeats(op.x.type) else None


def _places(op: ops.Resize, old: Dim, new: Dim, given: Scale) -> Value:
    """Where each output sample lies in the input. Like ONNX Runtime, this works in float32."""
    outputs = prims.cast(prims.iota(new), FLOAT32)
    before, after = prims.as_value(old, FLOAT32), prims.as_value(new, FLOAT32)
    scale = after / before if given is None else prims.as_value(given, FLOAT32)
    centres = (outputs + 0.5) / scale
    match op.coordinate_transformation_mode:
        case "asymmetric":
            return outputs / scale
        case "align_corners":
            return outputs * (before - 1) / prims.maximum(after - 1, 1)
        case "tf_half_pixel_for_nn":
            return centres
        case "pytorch_half_pixel":
            return prims.select(after > 1, centres - 0.5, 0)
        case "half_pixel_symmetric":
            return before / 2 * (1 - after / (scale * before)) + centres - 0.5
    return centres - 0.5


def _rounded(places: Value, mode: str) -> Value:
    if mode == "round_prefer_floor":
        return prims.apply("ceil", places - 0.5)
    if mode == "round_prefer_ceil":
        return prims.apply("floor", places + 0.5)
    return prims.apply(mode, places)


def _cubic(distance: Value, a: float, *, is_near: bool) -> Value:
    if is_near:
        return ((a + 2) * distance - (a + 3)) * distance * distance + 1
    return (((distance - 5) * distance + 8) * distance - 4) * a


def _resample(op: ops.Resize, x: Value, axis: int, new: Dim, scale: Scale) -> Value:
    def take(positions: Value) -> Value:
        return prims.gather(x, prims.clip(prims.cast(positions, INT64), 0, old - 1), axis=axis)

    old = x.shape[axis]
    message = "an axis cannot be resized from {} to {}: both must be positive."
    prims.require(
        dims.any_of(dims.equal(old, new), dims.all_of(old > 0, new > 0)), message, old, new
    )
    places = _places(op, old, new, scale)
    if op.mode == "nearest":
        return take(_rounded(places, op.nearest_mode))
    below = prims.apply("floor", places)
    fraction = places - below
    weights = {0: 1 - fraction, 1: fraction}
    if op.mode == "cubic":
        a = op.cubic_coeff_a
        weights = {k: _cubic(abs(fraction - k), a, is_near=k in (0, 1)) for k in range(-1, 3)}
    if op.exclude_outside:
        for k, weight in weights.items():
            weights[k] = prims.select((below + k >= 0) & (below + k < old), weight, 0)
        total = sum(weights.values())
        weights = {k: weight / total for k, weight in weights.items()}
    first, *others = (
        take(below + k) * prims.along(prims.cast(weight, x.dtype), axis, x.rank)
        for k, weight in weights.items()
    )
    return sum(others, first)


def resize(op: ops.Resize) -> Value:
    if not (targets := _targets(op)):
        return op.x
    x = op.x if op.mode == "nearest" else widened(as_float(op.x))
    if layer := _as_primitive(op, targets):
        return prims.cast(prims.emit(layer, x), op.x.dtype)
    for target in targets:
        x = _resample(op, x, *target)
    if op.mode == "cubic" and op.x.dtype.kind in "iu":  # It overshoots at an edge.
        x = prims.clip(x, np.iinfo(op.x.dtype).min, np.iinfo(op.x.dtype).max)
    return prims.cast(x, op.x.dtype)
