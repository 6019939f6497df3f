"""Brings convolution and pooling into the forms that exporters have operators for."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import ClassVar

from outboard import prims
from outboard.ir import Shape, TensorType, Value
from outboard.passes.padding import without_padding
from outboard.prims.contraction import Padding
from outboard.prims.convolution import without_spacing


@dataclass(frozen=True)
class TransposedConv(prims.Windowed):
    """Channels first, with a filter [in, out / groups, ...]. `padding` crops the result."""

    pure: ClassVar[bool] = False  # It has no NumPy meaning to be folded by.
    groups: int
    extension: tuple[int, ...]
    shape: Shape

    def infer(self, x: TensorType, filters: TensorType) -> TensorType:
        return x.with_shape(self.shape)


def is_plain(padding: Padding) -> bool:
    return all(isinstance(width, int) and width >= 0 for pair in padding for width in pair)


def with_plain_padding(window: prims.Windowed, x: Value, *filters: Value) -> Value:
    """Other formats take padding as an attribute: fixed, and not negative."""
    if not is_plain(window.padding):
        window, x = without_padding(window, x)
    return prims.emit(window, x, *filters)


def convolve(conv: prims.Conv, x: Value, filters: Value) -> Value:
    if set(conv.spacing) == {1} or set(conv.strides) != {1}:
        return with_plain_padding(*without_spacing(conv, x), filters)
    if not conv.channels_last:
        return _transposed(conv, x, filters)
    # Neither TVM nor ONNX has a transposed convolution with channels last.
    first = _transposed(replace(conv, channels_last=False), prims.move_axis(x, -1, 1), filters)
    return prims.move_axis(first, 1, -1)


def _transposed(conv: prims.Conv, x: Value, filters: Value) -> Value:
    window = filters.shape[2:]
    spans = [(width - 1) * step for width, step in zip(window, conv.dilations, strict=True)]
    crops = tuple((span - a, span - b) for span, (a, b) in zip(spans, conv.padding, strict=True))
    extension = tuple(max(-b, 0) if isinstance(b, int) else 0 for _, b in crops)
    inner = tuple((a, b + extra) for (a, b), extra in zip(crops, extension, strict=True))
    if not is_plain(inner) or any(map(int.__ge__, extension, conv.spacing)):
        whole = _transposed(replace(conv, padding=tuple((s, s) for s in spans)), x, filters)
        return prims.pad_or_crop(whole, 2, tuple((-a, -b) for a, b in crops))
    shape = conv.infer(x.type, filters.type).shape
    filters = prims.transposed_filters(filters, conv.groups)
    form = TransposedConv(conv.spacing, inner, conv.dilations, False, conv.groups, extension, shape)
    return prims.emit(form, x, filters)
