"""Interpolation."""

import itertools
from collections.abc import Sequence

import numpy as np

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Dim, DType, Shape, Value, dims
from outboard.ir.types import FLOAT32, FLOAT64, INT64
from outboard.lowering import images
from outboard.ops.dispatch import lowers
from outboard.ops.records import interpolation as ops
from outboard.prims.resize import (
    Alignment,
    Method,
    Scale,
    effective_scales,
    require_resizable,
    resample_axes,
    sample_places,
    sample_step,
)

_MODES: dict[type[ops.Interpolation], str] = {
    ops.NearestInterp: "nearest",
    ops.LinearInterp: "linear",
    ops.BilinearInterp: "bilinear",
    ops.TrilinearInterp: "trilinear",
    ops.BicubicInterp: "bicubic",
}
# For each mode: its method, and the ranks that it takes.
_METHODS: dict[str, tuple[Method, tuple[int, ...]]] = {
    "nearest": ("nearest", (4, 5)),
    "linear": ("linear", (3,)),
    "bilinear": ("linear", (4,)),
    "trilinear": ("linear", (5,)),
    "bicubic": ("cubic", (4,)),
}
# A numerator up to this keeps the product with any size below 65536 exact in float32.
_SHORT_NUMERATOR = 256


def scaled_size(size: Dim, scale: float | Value, precision: DType) -> Dim:
    """The product in floating point, rounded down."""
    if not isinstance(scale, Value):
        numerator, denominator = scale.as_integer_ratio()
        if numerator <= _SHORT_NUMERATOR:
            return size * numerator // denominator
    factor = prims.cast(prims.as_value(scale, precision), precision)
    return prims.to_sizes(prims.cast(factor * size, INT64), "size")[0]


def _target(op: ops.Interpolation, old: Shape) -> tuple[Shape, Sequence[Scale]]:
    """The new sizes, and the scale factors that set the distance between samples."""
    count, unscaled = len(old), (None,) * len(old)
    if op.size:
        return images.per_axis(op.size, count, "size"), unscaled
    precision = FLOAT64 if op.context.writer >= (3, 3) else FLOAT32
    factors = [
        factor if isinstance(factor, Value) else float(np.asarray(factor, precision))
        for factor in images.per_axis(op.scale_factor or (0.0,), count, "scale_factor")
    ]
    is_scaled = all(isinstance(factor, Value) or factor > 0 for factor in factors)
    if op.out_size:
        sizes = images.per_axis(op.out_size, count, "out_size")
    elif is_scaled:
        sizes = tuple(
            scaled_size(n, factor, precision) for n, factor in zip(old, factors, strict=True)
        )
    elif min(fixed := (op.out_d, op.out_h, op.out_w)[-count:]) > 0:
        sizes = fixed
    else:
        raise OperandError("it has no size. Give a positive `size` or `scale_factor`.")
    return sizes, factors if is_scaled and not isinstance(op, ops.InterpV1) else unscaled


def _alignment(op: ops.Interpolation, method: Method) -> Alignment:
    if op.align_corners:
        return "corners"
    centred = method == "cubic" or (method == "linear" and op.align_mode == 0)
    return "centres" if centred else "origins"


def _linear_taps(
    op: ops.Interpolation, axis: int, new: Dim, scale: Scale, alignment: Alignment
) -> list[tuple[Value, Value]]:
    """The inputs on either side of each output, and their weights."""
    require_resizable(old := op.x.shape[axis], new)
    is_recent, is_image = op.context.writer >= (3, 3), op.x.rank == 4
    is_row = is_image and axis == images.spatial_axes(op.x, op.data_format)[0]
    precision = FLOAT64 if is_recent and is_row else FLOAT32
    places = sample_places(
        old, new, scale, alignment, precision, lone_at_start=is_image or not is_recent
    )
    below = prims.apply("floor", places := prims.maximum(places, 0))
    first, fraction = prims.cast(below, INT64), places - below
    if is_recent and op.x.rank == 3:  # There the weights are bytes too.
        fraction = prims.full_like(fraction, 0)
    return [(prims.clip(first + k, 0, old - 1), w) for k, w in enumerate((1 - fraction, fraction))]


def _blend_bytes(x: Value, axes: Sequence[int], taps: list[list[tuple[Value, Value]]]) -> Value:
    """The result is rounded down, so every product and sum must come in Paddle's order."""
    corners = list(itertools.product(*taps))
    if len(axes) == 2:
        corners = [corners[k] for k in (0, 2, 1, 3)]
    terms = []
    for corner in corners:
        places = (prims.along(place, k, len(axes)) for k, (place, _) in enumerate(corner))
        term = prims.cast(prims.gather(x, *places, axis=axes[0]), FLOAT32)
        for axis, (_, weight) in zip(axes, corner, strict=True):
            term *= prims.along(weight, axis, x.rank)
        terms.append(term)
    return prims.cast(sum(terms[1:], terms[0]), x.dtype)


@lowers(*_MODES, ops.InterpV1)
def interpolate(op: ops.Interpolation) -> Value:
    method, ranks = _METHODS[op.mode if isinstance(op, ops.InterpV1) else _MODES[type(op)]]
    prims.require_rank(op.x, *ranks, what="the input")
    axes, alignment = tuple(images.spatial_axes(op.x, op.data_format)), _alignment(op, method)
    old = tuple(op.x.shape[axis] for axis in axes)
    sizes, scales = _target(op, old)
    if sizes == old:
        return op.x
    if method == "linear" and op.x.dtype == np.uint8:
        sampling = zip(axes, sizes, effective_scales(old, sizes, scales), strict=True)
        return _blend_bytes(op.x, axes, [_linear_taps(op, *axis, alignment) for axis in sampling])
    # Since Paddle 3.3, linear and trilinear results of size 1 are sampled like any other.
    lone_in_middle = op.context.writer >= (3, 3) and op.x.rank != 4 and alignment == "centres"
    if lone_in_middle and any(map(dims.can_be_one, sizes)):
        return resample_axes(op.x, axes, sizes, scales, method, alignment, lone_at_start=False)
    numbers = tuple(scale for scale in scales if not isinstance(scale, Value))
    if len(numbers) == len(scales):
        return prims.emit(prims.Resize(method, alignment, axes, sizes, numbers), op.x)
    return resample_axes(op.x, axes, sizes, scales, method, alignment)


def _filter(mode: str, distance: Value) -> Value:
    d = prims.apply("abs", distance)
    if mode == "bilinear":
        return prims.maximum(1 - d, 0)
    near, far = (1.5 * d - 2.5) * d * d + 1, (((d - 5) * d + 8) * d - 4) * -0.5
    return prims.select(d < 1, near, prims.select(d < 2, far, 0))


def _smoothed(op: ops.InterpAntialias, x: Value, axis: int, size: Dim, scale: Scale) -> Value:
    require_resizable(old := x.shape[axis], size)
    step = sample_step(old, size, scale, "corners" if op.align_corners else "centres")
    if op.align_corners and dims.can_be_one(size):
        step = prims.select(prims.from_sizes(size) > 1, step, 0)
    step = prims.cast(step, dtype := np.promote_types(x.dtype, FLOAT32))
    reach = (stretch := prims.maximum(step, 1)) * (1 if op.mode == "bilinear" else 2)
    most = prims.clip(prims.cast(prims.apply("ceil", reach), INT64) * 2 + 1, 1, old)
    centres = (prims.cast(prims.iota(size, 0, 2), dtype) + 0.5) * step
    first = prims.maximum(prims.cast(centres - reach + 0.5, INT64), 0)
    places = first + prims.iota(prims.to_sizes(most, "taps", counts=True)[0])
    weights = _filter(op.mode, (prims.cast(places, dtype) - centres + 0.5) / stretch)
    weights = prims.select(places < old, weights, 0)
    total = prims.reduce("add", weights, [1], keep=True)
    weights /= prims.select(prims.equal(total, 0), 1, total)
    seen = prims.cast(prims.gather(x, prims.minimum(places, old - 1), axis=axis), dtype)
    weights = prims.reshape(weights, weights.shape + (1,) * (x.rank - axis - 1))
    return prims.reduce("add", seen * weights, [axis + 1])


@lowers(ops.InterpAntialias)
def interp_antialias(op: ops.InterpAntialias) -> Value:
    prims.require_rank(op.x, 4, what="the input")
    prims.require_kind(x := op.x, "f")
    axes = images.spatial_axes(x, op.data_format)
    sizes, scales = _target(op, old := tuple(x.shape[axis] for axis in axes))
    if sizes == old:
        return x
    for axis, size, scale in zip(axes, sizes, effective_scales(old, sizes, scales), strict=True):
        x = _smoothed(op, x, axis, size, scale)
    return prims.cast(x, op.x.dtype)
