"""Interpolation."""

from collections.abc import Sequence

import numpy as np

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Dim, Shape, Value
from outboard.ir.types import FLOAT32, INT64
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


def _scaled(size: Dim, scale: float | Value) -> Dim:
    """The product in float32, rounded down."""
    if not isinstance(scale, Value):
        numerator, denominator = float(np.float32(scale)).as_integer_ratio()
        if numerator <= _SHORT_NUMERATOR:
            return size * numerator // denominator
    product = prims.as_value(size, FLOAT32) * scale
    return prims.to_sizes(prims.cast(product, INT64), "size")[0]


def _target(op: ops.Interpolation, old: Shape) -> tuple[Shape, Sequence[Scale]]:
    """The new sizes, and the scale factors that set the distance between samples."""
    count, unscaled = len(old), (None,) * len(old)
    if op.size:
        return images.per_axis(op.size, count, "size"), unscaled
    factors = images.per_axis(op.scale_factor or (0.0,), count, "scale_factor")
    is_scaled = all(isinstance(factor, Value) or factor > 0 for factor in factors)
    if op.out_size:
        sizes = images.per_axis(op.out_size, count, "out_size")
    elif is_scaled:
        sizes = tuple(map(_scaled, old, factors))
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
    numbers = tuple(scale for scale in scales if not isinstance(scale, Value))
    if len(numbers) == len(scales):
        return prims.emit(prims.Resize(method, alignment, axes, sizes, numbers), op.x)
    return resample_axes(op.x, axes, sizes, scales, method, alignment)
