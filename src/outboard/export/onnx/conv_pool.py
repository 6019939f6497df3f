"""Convolution and pooling, with channels first."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from outboard import prims
from outboard.export import convolution
from outboard.export.onnx.primitives import operator
from outboard.ir import Dim, Shape, Value, dims
from outboard.ir.types import FLOAT64
from outboard.passes.padding import without_padding
from outboard.prims.convolution import conv_as_product, window_contents


def attributes(sliding: prims.Windowed, window: Shape) -> dict[str, Any]:
    """Those that all such operators share. Padding that is not fixed is "same" padding."""
    found: dict[str, Any] = {"kernel_shape": window} if dims.is_static(window) else {}
    if convolution.is_plain(sliding.padding):
        found["pads"] = tuple(
            width for side in zip(*sliding.padding, strict=True) for width in side
        )
    else:
        found["auto_pad"] = "SAME_UPPER"
    if set(sliding.dilations) != {1}:
        found["dilations"] = sliding.dilations
    return found | {"strides": sliding.strides}


def _pads_to_same(sliding: prims.Windowed, x: Value, window: Shape) -> bool:
    """Whether `auto_pad` gives this padding. Runtimes disagree where windows leave gaps."""
    for size, width, stride, padding in zip(
        x.shape[2:], window, sliding.strides, sliding.padding, strict=True
    ):
        total = (dims.ceildiv(size, stride) - 1) * stride + width - size
        if not dims.proven(width >= stride) or padding != (total // 2, total - total // 2):
            return False
    return set(sliding.dilations) == {1}


def fits_pooling(pool: prims.Pool) -> bool:
    """ONNX Runtime takes no window that lies wholly in padding."""
    pairs = zip(pool.padding, pool.window, strict=True)
    return set(pool.dilations) == {1} and all(
        isinstance(width, int) and 0 <= width < size for pair, size in pairs for width in pair
    )


def convolve(conv: prims.Conv, x: Value, filters: Value) -> Value:
    if x.dtype == FLOAT64:  # ONNX Runtime has no such convolution.
        return conv_as_product(conv, x, filters)
    if set(conv.spacing) == {1} and _pads_to_same(conv, x, filters.shape[2:]):
        return prims.emit(conv, x, filters)
    return convolution.convolve(conv, x, filters)


def _most_after(size: Dim, width: int, stride: int, before: Dim, after: Dim) -> Dim:
    """A fixed bound on padding that varies only to let one window overhang a short input."""
    for fixed in range(width) if isinstance(before, int) and not isinstance(after, int) else ():
        shortest = width - dims.static(before) - fixed
        if after == fixed + dims.maximum(size, shortest) - size:
            return fixed + min(stride, shortest) - 1
    return after


def pool(sliding: prims.Pool, x: Value) -> Value:
    result, is_sum = sliding.infer(x.type), sliding.combiner == "add"
    axes = zip(x.shape[2:], sliding.window, sliding.strides, sliding.padding, strict=True)
    roomy = replace(sliding, padding=tuple((p[0], _most_after(n, k, s, *p)) for n, k, s, p in axes))
    if not is_sum and roomy != sliding and fits_pooling(roomy):
        # Cutting a spare window off the result costs less than padding the input.
        x = pool(roomy, x)
        for axis in range(2, x.rank):
            x = prims.narrow(x, axis, 0, result.shape[axis])
        return x
    fits = fits_pooling(sliding) or _pads_to_same(sliding, x, sliding.window)
    # ONNX Runtime would fold a Pad of fixed widths back into the average, and then refuse that.
    folds_back = not fits and all(map(dims.is_static, sliding.padding))
    if set(sliding.dilations) != {1} or (is_sum and (x.dtype == FLOAT64 or folds_back)):
        seen = window_contents(sliding, x, sliding.window, result.shape[2:], sliding.fill(x.dtype))
        return prims.reduce(sliding.combiner, seen, range(3, seen.rank, 2))
    if not fits:
        sliding, x = without_padding(sliding, x)
    options = attributes(sliding, sliding.window)
    if not is_sum:
        return operator("MaxPool", result, x, **options)
    mean = operator("AveragePool", result, x, count_include_pad=1, **options)
    return mean * dims.product(sliding.window)
