"""Says which resizings Relax has an operator for."""

from __future__ import annotations

from outboard import prims
from outboard.ir import Value, dims
from outboard.ir.types import FLOAT32


def fits_resize2d(resize: prims.Resize, x: Value) -> bool:
    """Whether TVM samples where Paddle does. It knows sizes but no scales, and rounds its way."""
    if x.rank != 4 or x.dtype != FLOAT32 or resize.axes not in ((2, 3), (1, 2)):
        return False
    for axis, new, scale in zip(resize.axes, resize.sizes, resize.scales, strict=True):
        old = x.shape[axis]
        if resize.method == "nearest":
            factors = (1, 2, 4, 8, 16, 32)
            exact = any(new == old * factor and scale in (None, factor) for factor in factors)
            fits = exact and resize.alignment != "corners"
        elif resize.alignment != "centres" and not isinstance(new, int):
            fits = False  # TVM's simplifier fails on these.
        elif resize.method == "cubic" and dims.can_be_one(new):
            fits = False
        elif resize.alignment == "corners":
            fits = new != 1
        else:
            fits = scale is None or (scale == int(scale) and new == old * int(scale))
        if not fits:
            return False
    return True
