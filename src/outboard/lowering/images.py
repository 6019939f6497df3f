"""What the operators on images share: layouts, values per channel, and the padding of windows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeVar

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Dim, Value, dims
from outboard.ir.shapes import window_count, window_span

Item = TypeVar("Item")

_TOO_SHORT = "an axis of size {} is too short for a window of {}. Use a larger input."
# With any input that fits in memory, this keeps the kernels' arithmetic on positions in 64 bits.
_WIDEST_SPREAD = 1 << 32


def is_channels_last(data_format: str) -> bool:
    return data_format in ("NHWC", "NDHWC")


def channel_axis(x: Value, data_format: str) -> int:
    return prims.normalize_axis(-1 if is_channels_last(data_format) else 1, x.rank)


def spatial_axes(x: Value, data_format: str) -> range:
    return range(1, x.rank - 1) if is_channels_last(data_format) else range(2, x.rank)


def per_axis(values: Sequence[Item], count: int, name: str) -> tuple[Item, ...]:
    """An attribute with one value for each spatial axis, or one for all."""
    if len(values) not in (1, count):
        raise OperandError(f"`{name}` has {len(values)} values, but must have 1 or {count}.")
    return tuple(values) * (count // len(values))


def per_channel(vector: Value, x: Value, axis: int) -> Value:
    """A parameter with one element for each channel, ready to combine with `x`."""
    prims.require_equal(x.shape[axis], vector.size, "the input's channel count")
    return prims.along(prims.cast(vector, x.dtype), axis, x.rank)


def scale_and_shift(x: Value, weight: Value | None, bias: Value | None, axis: int) -> Value:
    x = x if weight is None else x * per_channel(weight, x, axis)
    return x if bias is None else x + per_channel(bias, x, axis)


def divide_evenly(size: Dim, parts: int, what: str) -> Dim:
    if parts < 1:
        raise OperandError(f"{what} cannot be divided into {parts} parts.")
    prims.require(size % parts <= 0, what + " is {}, but must be a multiple of {}.", size, parts)
    return size // parts


@dataclass(frozen=True)
class Slide:
    """How a window moves along one axis of `size` elements."""

    size: Dim
    window: Dim
    stride: int
    dilation: int
    before: Dim
    after: Dim

    @property
    def reach(self) -> Dim:
        return window_span(self.window, self.dilation)

    @property
    def count(self) -> Dim:
        return window_count(
            self.before + self.size + self.after, self.window, self.dilation, self.stride
        )

    @property
    def spread(self) -> int:
        """How far the fixed attributes can move a position."""
        parts = self.stride, self.dilation, self.reach, self.before, self.after
        return sum(abs(part) for part in parts if isinstance(part, int))

    def require_fits(self) -> None:
        prims.require(self.count > 0, _TOO_SHORT, self.size, self.reach)

    def padded_to_same(self) -> Self:
        total = (dims.ceildiv(self.size, self.stride) - 1) * self.stride + self.window - self.size
        if self.window == 1:
            total = 0
        elif not dims.proven(self.window >= self.stride):
            total = dims.maximum(total, 0)
        return replace(self, dilation=1, before=total // 2, after=total - total // 2)

    def with_overhang(self) -> Self:
        """Paddle counts windows with C's division, so the first may overhang by under a stride."""
        shortest = self.reach - self.before - self.after
        if self.stride == 1 or dims.proven(shortest <= 1):
            return self
        overhang = dims.maximum(self.size, shortest) - self.size
        prims.require(self.size - shortest + self.stride > 0, _TOO_SHORT, self.size, self.reach)
        return replace(self, after=self.after + overhang)


def slides(
    sizes: Sequence[Dim],
    window: Sequence[Dim],
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int] = (1,),
    algorithm: str = "EXPLICIT",
) -> list[Slide]:
    """One for each spatial axis. `padding` has one value per axis, or before and after for each."""
    count = len(sizes)
    if min(*stride, *dilation) < 1:
        raise OperandError("strides and dilations must be positive.")
    padding = (0,) if algorithm == "VALID" else padding
    if len(padding) != 2 * count:
        padding = [amount for amount in per_axis(padding, count, "padding") for _ in range(2)]
    columns = zip(
        sizes,
        per_axis(window, count, "kernel_size"),
        per_axis(stride, count, "stride"),
        per_axis(dilation, count, "dilation"),
        padding[::2],
        padding[1::2],
        strict=True,
    )
    explicit = [Slide(*column) for column in columns]
    if math.prod(slide.spread for slide in explicit) > _WIDEST_SPREAD:
        raise OperandError(
            "its strides, dilations, padding or window are too large. Export the model again."
        )
    return [slide.padded_to_same() for slide in explicit] if algorithm == "SAME" else explicit
