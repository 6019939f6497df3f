"""Primitives that exist only for the CPU kernels: mostly products with packed weights."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from outboard import prims
from outboard.cpu.microkernels import Microkernel
from outboard.ir import Array, Condition, Dim, DType, Primitive, Shape, TensorType, dims
from outboard.ir.types import FLOAT32, INT32, INT64

# A deeper product is summed in slices, as the rounding error grows with the count of terms.
_LONGEST_SUM = 10_000
# A paired product's panel starts with each column's factor, and the negated sum of its paired
# weights' products. Each row has a factor too, such a sum for either vector, and a largest input.
HEADER_ROWS, ROW_TERMS = 2, 4
# The float32 below 0.5. Adding it and truncating rounds ties away from zero.
ALMOST_HALF = 0.5 - 2.0**-25


def is_deep(depth: Dim, accumulator: DType) -> bool:
    return accumulator == FLOAT32 and not dims.proven(depth <= _LONGEST_SUM)


def overlaps(width: int, columns: Dim) -> bool:
    """Whether a last panel starts early, so that it is whole and needs no code of its own."""
    return isinstance(columns, int) and columns > width and columns % width != 0


@dataclass(frozen=True)
class PackColumns(Primitive):
    """[..., K, N] as panels [..., N / width, K, width]. The last overlaps, or ends in zeros."""

    width: int

    def infer(self, x: TensorType) -> TensorType:
        *leading, depth, columns = x.shape
        return x.with_shape((*leading, dims.ceildiv(columns, self.width), depth, self.width))

    def evaluate(self, x: Array) -> Array:
        if overlaps(self.width, columns := x.shape[-1]):
            x = np.concatenate(
                [x[..., : columns - columns % self.width], x[..., -self.width :]], -1
            )
        elif missing := -columns % self.width:
            x = np.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, missing)])
        return x.reshape(*x.shape[:-1], x.shape[-1] // self.width, self.width).swapaxes(-2, -3)


@dataclass(frozen=True)
class TopK(prims.Argsort):
    """The first `count` positions of the order. The axis has at least that many."""

    count: Dim

    def infer(self, x: TensorType) -> TensorType:
        return TensorType(INT64, (*x.shape[:-1], self.count))

    def evaluate(self, x: Array) -> Array:
        return super().evaluate(x)[..., : dims.static(self.count)]


@dataclass(frozen=True)
class RoundToByte(prims.Elementwise):
    """clip(round(x), *bounds) + offset, which must fit `dtype`. NaN gives any of those levels."""

    dtype: DType
    bounds: tuple[int, int]
    offset: int
    # Or else to even.
    ties_away: bool

    def infer(self, x: TensorType) -> TensorType:
        return x.with_dtype(self.dtype)

    def evaluate(self, x: Array) -> Array:
        whole = np.trunc(x + np.copysign(ALMOST_HALF, x)) if self.ties_away else np.rint(x)
        return np.asarray(np.clip(whole, *self.bounds) + self.offset).astype(self.dtype)


@dataclass(frozen=True)
class Lookup(prims.Elementwise):
    """Any function from bytes to bytes. The table is in the order of the input's bits."""

    table: bytes
    dtype: DType

    def infer(self, x: TensorType) -> TensorType:
        return x.with_dtype(self.dtype)

    def evaluate(self, x: Array) -> Array:
        return np.asarray(np.frombuffer(self.table, self.dtype)[x.view(np.uint8)])


@dataclass(frozen=True)
class Packed(Primitive):
    """The second operand holds the weights as the kernel wants them."""

    shape: Shape
    # What the operation would take if it were done directly.
    multiply_adds: Dim

    def infer(self, x: TensorType, weights: TensorType) -> TensorType:
        return x.with_shape(self.shape)


@dataclass(frozen=True)
class Product(Packed):
    """Its weights are panels of `microkernel.width` columns."""

    microkernel: Microkernel
    # Set if the input holds a quantised tensor's levels: the one that stands for zero. The result
    # is then the exact sums, in which padding counts as that level. A microkernel with outliers
    # adds each column's odd weights to them.
    zero: int | None = field(default=None, kw_only=True)

    def infer(self, x: TensorType, weights: TensorType) -> TensorType:
        return TensorType(x.dtype if self.zero is None else INT32, self.shape)


@dataclass(frozen=True)
class PackedMatmul(Product):
    """Its panels are [..., panel, depth, width]."""


@dataclass(frozen=True)
class PackedConv(Product):
    """A channels-last convolution with panels [groups, phases, panel, window * channels, width].

    A transposed convolution is an ordinary one that gives `phases` neighbouring outputs at each
    position. Along each axis, output `position * phases + phase - skipped` is kept if it exists.
    """

    window: tuple[int, ...]
    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    before: Shape
    groups: int
    phases: tuple[int, ...]
    skipped: Shape
    # If some phases lack a tap: the span and the dilation of the filter along each axis.
    holes: tuple[tuple[int, int], ...]

    def has_tap(self, phase: Shape, tap: Shape) -> Condition:
        """The zero that stands for a missing tap is skipped, since it would spread a NaN."""
        conditions = list[Condition]()
        for at, k, gap, (span, dilation) in zip(phase, tap, self.phases, self.holes, strict=True):
            distance = span % gap - at + gap * k
            conditions += [distance >= 0, distance % dilation <= 0] if gap > 1 else []
        return dims.all_of(*conditions)


@dataclass(frozen=True)
class Cell:
    """Winograd's F(m×m, taps×taps)."""

    m: int
    taps: int

    @property
    def side(self) -> int:
        """Of its inputs."""
        return self.m + self.taps - 1

    @property
    def keeps_filter(self) -> bool:
        """Whether a panel ends in the filter itself. Three taps follow from their transform."""
        return self.taps > 3


@dataclass(frozen=True)
class WinogradConv(Product):
    """A channels-last convolution with panels [panel, places, channels, width]."""

    cell: Cell
    before: Shape


@dataclass(frozen=True)
class DepthwiseConv(Packed):
    """A channels-last convolution with one filter for each channel, as [*window, channels]."""

    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    before: Shape
    # The input may be a quantised tensor's levels, of which this one stands for zero.
    zero: int

    def infer(self, x: TensorType, weights: TensorType) -> TensorType:
        return weights.with_shape(self.shape)


@dataclass(frozen=True)
class Attention(Primitive):
    """softmax(queries @ keys.T + biases) @ values. Each bias is given as [..., keys, queries]."""

    multiply_adds: Dim
    # Its columns are queries.
    microkernel: Microkernel

    def infer(self, queries: TensorType, *others: TensorType) -> TensorType:
        return queries.with_shape((*queries.shape[:-1], others[1].shape[-1]))
