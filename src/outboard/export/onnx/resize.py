"""Uses ONNX's Resize wherever it samples the places that Paddle does."""

from __future__ import annotations

from dataclasses import replace
from fractions import Fraction

import numpy as np

from outboard import prims
from outboard.export.onnx.primitives import operator
from outboard.interpreter import evaluate_primitive
from outboard.ir import Dim, Value, dims
from outboard.ir.types import FLOAT32, FLOAT64

_MODES = {"corners": "align_corners", "centres": "half_pixel", "origins": "asymmetric"}
# Where sizes vary, the rounding of places is compared up to this size.
_LONGEST = 1 << 16


def resize(layer: prims.Resize, x: Value) -> Value:
    spatial = tuple(range(2, x.rank))
    if x.rank > 2 and layer.axes == tuple(range(1, x.rank - 1)):
        return prims.move_axis(
            resize(replace(layer, axes=spatial), prims.move_axis(x, -1, 1)), 1, -1
        )
    ranks = (4,) if layer.method == "cubic" else (3, 4, 5)
    if layer.method == "cubic" and _is_transposed(x):
        return layer.decompose(x)  # ONNX Runtime would move the Resize to where it cannot run it.
    fits = layer.axes == spatial and x.rank in ranks and x.dtype.kind == "f" and x.dtype != FLOAT64
    return (_as_operator(layer, x) if fits else None) or layer.decompose(x)


def _is_transposed(x: Value) -> bool:
    while isinstance(x.primitive, prims.Elementwise):
        x = x.operands[0]
    return isinstance(x.primitive, prims.Transpose)


def _as_operator(layer: prims.Resize, x: Value) -> Value | None:
    axes = list(zip(x.shape[2:], layer.sizes, layer.scales, strict=True))
    by_corners = layer.alignment == "corners"
    factors = _factors(axes, exact=by_corners)
    if factors is None and not by_corners and any(scale is not None for scale in layer.scales):
        return None
    options = {"mode": layer.method, "coordinate_transformation_mode": _MODES[layer.alignment]}
    if layer.method == "nearest":
        if not all(
            _rounds_alike(layer, *axis, factors[index] if factors else None)
            for index, axis in enumerate(axes)
        ):
            return None
        options["nearest_mode"] = "round_prefer_ceil" if by_corners else "floor"
    elif layer.alignment == "centres" and any(map(dims.can_be_one, layer.sizes)):
        if layer.method == "cubic":
            return None
        options["coordinate_transformation_mode"] = "pytorch_half_pixel"
    result = layer.infer(x.type)
    if factors is None:
        inputs = [None, None, prims.from_sizes(result.shape)]
    else:
        inputs = [None, prims.constant([1, 1, *map(float, factors)], FLOAT32)]
    return operator("Resize", result, x, *inputs, output=0, **options)


def _factors(axes: list[tuple[Dim, Dim, float | None]], *, exact: bool) -> list[Fraction] | None:
    """Scales from which ONNX finds both the sizes and the steps. `exact` allows no rounding."""
    factors = []
    for old, new, scale in axes:
        ratio = dims.exact_quotient(new, old) if scale is None else scale
        if not isinstance(ratio, int | float):
            return None
        factor = Fraction(float(np.float32(ratio)))
        top, bottom = factor.as_integer_ratio()
        if isinstance(old, int) and new != int(np.float32(old) * np.float32(ratio)):
            return None
        if new != old * top // bottom or (exact and new * bottom != old * top):
            return None
        factors.append(factor)
    # Paddle copies the input if no size changes, whatever the scales are.
    unchanged = dims.all_of(*(dims.equal(old, new) for old, new, _ in axes))
    changes = dims.refuted(unchanged) or not all(1 <= factor < 2 for factor in factors)
    return factors if changes else None


def _rounds_alike(
    layer: prims.Resize, old: Dim, new: Dim, scale: float | None, factor: Fraction | None
) -> bool:
    """Whether ONNX picks Paddle's elements, both in exact arithmetic and in float32."""
    if not isinstance(old, int) or not isinstance(new, int):
        if factor is None or layer.alignment == "corners":
            return False
        old = int(_LONGEST / max(factor, Fraction(1)))
        new = int(old * factor)
    if max(old, new) > _LONGEST or min(old, new) < 1:
        return False
    one_axis = replace(layer, axes=(0,), sizes=(new,), scales=(scale,))
    wanted, places = evaluate_primitive(one_axis, [np.arange(old)]), np.arange(new)
    if layer.alignment == "corners":
        span = max(new - 1, 1)
        exact = (2 * places * (old - 1) + span) // (2 * span)
        rounded = np.floor(places.astype(FLOAT32) * np.float32(old - 1) / np.float32(span) + 0.5)
    else:
        factor = factor or Fraction(new, old)
        exact = places * factor.denominator // factor.numerator
        rounded = np.floor(places.astype(FLOAT32) / np.float32(float(factor)))
    return all(np.array_equal(np.minimum(found, old - 1), wanted) for found in (exact, rounded))
