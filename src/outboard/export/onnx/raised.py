"""The layers that lowering offers whole, as ONNX operators."""

from __future__ import annotations

import math
from dataclasses import replace

from outboard import prims
from outboard.export.onnx import conv_pool
from outboard.export.onnx.primitives import operator
from outboard.export.onnx.recurrence import recurrence
from outboard.ir import Node, Value, dims
from outboard.ir.types import FLOAT64, INT64, TensorType
from outboard.prims import macro_ops
from outboard.prims.macro_ops import MacroOp

_BORDERS = {"reflect": "reflect", "replicate": "edge"}


def accepts(node: Node) -> bool:
    assert isinstance(node.primitive, MacroOp)
    x = node.operands[0]
    # ONNX Runtime runs none of the layers that compute in float64.
    is_single = x.dtype.kind == "f" and x.dtype != FLOAT64
    match node.primitive.layer:
        case macro_ops.GridSample(mode, padding):
            # ONNX Runtime rounds before it reflects, which moves ties.
            return is_single and x.rank == 4 and (mode, padding) != ("nearest", "reflection")
        case macro_ops.WindowMean(pool):
            return is_single and conv_pool.fits_pooling(pool)
        case macro_ops.Border(mode, widths):
            return mode in _BORDERS and x.dtype.itemsize >= 4 and min(map(min, widths)) >= 0
        case macro_ops.Recurrence():
            return is_single and dims.is_static([node.operands[1].shape[-1]])
        case macro_ops.RoiAlign():
            return is_single and dims.is_static(node.result.shape[1:3])
        case macro_ops.Suppression():
            return False  # `suppression.py` has been through the graph already.
    return True


def express(macro_op: MacroOp, opset: int, x: Value, *others: Value) -> Value:
    result = macro_op.infer()
    match layer := macro_op.layer:
        case macro_ops.Recurrence():
            return recurrence(layer, x, *others)
        case macro_ops.GridSample(mode, padding, align_corners):
            mode = "linear" if mode == "bilinear" and opset >= 20 else mode
            first = _channels_first(result)
            sampled = operator(
                "GridSample",
                first,
                x,
                *others,
                mode=mode,
                padding_mode=padding,
                align_corners=int(align_corners),
            )
            return prims.move_axis(sampled, 1, -1)
        case macro_ops.RoiAlign():
            return prims.move_axis(_roi_align(layer, _channels_first(result), x, *others), 1, -1)
        case macro_ops.WindowMean(pool):
            if pool.channels_last:
                x = prims.move_axis(x, -1, 1)
            first = replace(pool, channels_last=False).infer(x.type)
            mean = operator("AveragePool", first, x, **conv_pool.attributes(pool, pool.window))
            return prims.move_axis(mean, 1, -1) if pool.channels_last else mean
        case macro_ops.Border(mode, widths):
            pads = prims.constant([n for side in zip(*widths, strict=True) for n in side], INT64)
            return operator("Pad", result, x, pads, mode=_BORDERS[mode])
        case macro_ops.BoundedSlice(axis, step):
            return operator(
                "Slice", result, x, *others, *(prims.from_sizes([n]) for n in (axis, step))
            )
        case macro_ops.TruePositions():
            return prims.squeeze(operator("NonZero", result.with_shape((1, result.size)), x), [0])
    raise AssertionError(f"{layer} was not accepted")


def _channels_first(type: TensorType) -> TensorType:
    return type.with_shape((type.shape[0], type.shape[-1], *type.shape[1:-1]))


def _roi_align(
    layer: macro_ops.RoiAlign, result: TensorType, x: Value, boxes: Value, images: Value
) -> Value:
    pooled = operator(
        "RoiAlign",
        result,
        x,
        boxes,
        images,
        coordinate_transformation_mode="half_pixel" if layer.aligned else "output_half_pixel",
        output_height=result.shape[2],
        output_width=result.shape[3],
        sampling_ratio=max(layer.samples, 0),
        spatial_scale=float(layer.scale),
    )
    if layer.samples > 0 or not layer.aligned:
        return pooled
    # A box with no samples gives NaN in Paddle, and 0 in ONNX.
    corners = boxes * layer.scale - 0.5
    sides = prims.narrow(corners, 1, 2, 2) - prims.narrow(corners, 1, 0, 2)
    samples = prims.apply(
        "ceil", sides / prims.constant(dims.static_shape(result.shape[:1:-1]), x.dtype)
    )
    is_flat = prims.reduce("maximum", prims.equal(samples, 0), [1])
    return prims.select(prims.along(is_flat, 0, 4), math.nan, pooled)
