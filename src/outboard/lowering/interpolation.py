"""Interpolation."""

from collections.abc import Sequence

import numpy as np

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Dim, DType, Shape, Value, dims
from outboard.ir.types import FLOAT32, FLOAT64, INT64
from outboard.lowering import images
from outboard.ops.dispatch import lowers
from outboard.ops.records import interpolation as ops
from outboard.prims.resize import Alignment, Method, Scale, resample_axes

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


@lowers(*_MODES, ops.InterpV1)
def interpolate(op: ops.Interpolation) -> Value:
    method, ranks = _METHODS[op.mode if isinstance(op, ops.InterpV1) else _MODES[type(op)]]
    prims.require_rank(op.x, *ranks, what="the input")
    axes, alignment = tuple(images.spatial_axes(op.x, op.data_format)), _alignment(op, method)
    old = tuple(op.x.shape[axis] for axis in axes)
    sizes, scales = _target(op, old)
    if sizes == old:
        return op.x
    # Since Paddle 3.3, linear and trilinear results of size 1 are sampled like any other.
    lone_in_middle = op.context.writer >= (3, 3) and op.x.rank != 4 and alignment == "centres"
    if lone_in_middle and any(map(dims.can_be_one, sizes)):
        return resample_axes(op.x, axes, sizes, scales, method, alignment, lone_at_start=False)
    numbers = tuple(scale for scale in scales if not isinstance(scale, Value))
    if len(numbers) == len(scales):
        return prims.emit(prims.Resize(method, alignment, axes, sizes, numbers), op.x)
    return resample_axes(op.x, axes, sizes, scales, method, alignment)
