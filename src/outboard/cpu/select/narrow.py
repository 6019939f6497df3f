"""Legalises a product into integers: exactly if it is quantised, or else if speed was asked for."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from outboard import prims
from outboard.cpu.microkernels import LARGEST_UNSATURATED, WEIGHT_OFFSETS, Microkernel
from outboard.cpu.packed import PackedConv, PackedMatmul
from outboard.cpu.select import scaled, winograd
from outboard.cpu.select.microkernel import choose_tile, panels_of
from outboard.cpu.select.quantized import Levels, grid_of, levels_of
from outboard.cpu.target import Target
from outboard.ir import Array, Value, dims
from outboard.ir.types import FLOAT32, INT16, INT32, UINT8

# With fewer channels, converting inputs and results costs more than the products gain.
_FEWEST_LEVELS, _FEWEST_SCALED, _FEWEST_COLUMNS = 16, 48, 48
# Unless the window is large, as in a network's first layer, and a step takes one instruction.
_SHORTEST_STEM = 64
# With fewer channels on either side, so does looking for outliers.
_FEWEST_WITH_OUTLIERS = 32
# Levels of 255 times weights of 255 cannot overflow int32 in a sum this long.
_LONGEST_EXACT_SUM = 1 << 15


def _unsigned(matrix: Array) -> Array:
    """Raised, with each odd row negated first. `kernels/outliers.py` has the arithmetic."""
    raised = matrix.astype(INT16)
    raised[::2], raised[1::2] = WEIGHT_OFFSETS[0] + raised[::2], WEIGHT_OFFSETS[1] - raised[1::2]
    return raised.astype(UINT8)


@dataclass(frozen=True)
class _Layer:
    target: Target
    conv: prims.Conv | None
    window: tuple[int, ...]
    x: Value
    # [taps, channels, columns]
    weights: Array

    @property
    def is_pointwise(self) -> bool:
        return not self.conv or (len(self.weights) == 1 and set(self.conv.padding) == {(0, 0)})

    def takes(self, entry: Microkernel, levels: Levels) -> bool:
        """Whether the microkernel is exact for these levels, and worth its staging."""
        taps, inputs, outputs = self.weights.shape
        if inputs < _FEWEST_LEVELS:
            return entry.is_fused and taps * inputs >= _SHORTEST_STEM
        if entry.has_outliers:
            return self.is_pointwise and min(inputs, outputs) >= _FEWEST_WITH_OUTLIERS
        low, high = levels.bounds
        return not entry.widening or 0 <= low <= high <= LARGEST_UNSATURATED

    def is_faster_by_winograd(self, entry: Microkernel) -> bool:
        """Large cells save more than any unfused instruction, and small ones more than int16."""
        filters = *self.weights.shape[:0:-1], *self.window
        if not (cell := self.conv and winograd.choose_cell(self.conv, self.x, filters)):
            return False
        return entry.packing == 2 or (cell.side > 4 and not entry.is_fused)

    def emit(self, entry: Microkernel, x: Value, weights: Array, zero: int | None) -> Value:
        conv, (taps, inputs, outputs) = self.conv, weights.shape
        spare = [(0, 0), (0, -inputs % entry.packing), (0, 0)]
        matrix = np.pad(weights, spare).reshape(-1, outputs)
        if entry.has_outliers:
            matrix = _unsigned(matrix)
        if conv and self.is_pointwise:
            for axis, stride in enumerate(conv.strides, 1):
                x = prims.narrow(x, axis, 0, dims.ceildiv(x.shape[axis], stride), stride)
            conv = None
        shape = (*x.shape[:-1], outputs)
        if conv:
            filters = self.x.type.with_shape((outputs, inputs, *self.window))
            shape = conv.infer(self.x.type, filters).shape
        rows = dims.product(shape[1:-1] if conv else shape[:-1])
        tile = choose_tile(self.target, entry, rows, *matrix.shape)
        work, panels = dims.product(shape) * taps * inputs, panels_of(prims.constant(matrix), tile)
        if not conv:
            return prims.emit(PackedMatmul(shape, work, tile, zero=zero), x, panels)
        sliding = self.window, conv.strides, conv.dilations, tuple(pair[0] for pair in conv.padding)
        one_phase = conv.spacing, (0,) * len(self.window), ()
        packed = PackedConv(shape, work, tile, *sliding, 1, *one_phase, zero=zero)
        return prims.emit(packed, x, prims.reshape(panels, (1, 1, *panels.shape)))


def _quantized(layer: _Layer, levels: Levels) -> Value | None:
    taps, inputs, outputs = layer.weights.shape
    if taps * inputs > _LONGEST_EXACT_SUM:
        return None
    for entry in layer.target.microkernels:
        if entry.accumulator != INT32 or not layer.takes(entry, levels):
            continue
        if outputs < entry.lanes or layer.is_faster_by_winograd(entry):
            return None
        # Weights with a zero point may need more than a byte.
        signed = np.dtype(f"i{entry.weight.itemsize}")
        if grid := grid_of(layer.weights.reshape(-1, outputs), signed):
            return _on_grid(layer, entry, levels, *grid)
    return None


def _on_grid(
    layer: _Layer, entry: Microkernel, levels: Levels, weights: Array, steps: Array
) -> Value:
    x, zero = levels.as_bytes(entry.input)
    excess = zero * weights.sum(0, np.int64) if zero else np.zeros(len(steps), np.int64)
    if entry.has_outliers:
        excess += weights[1::2].sum(0, np.int64)
    sums = layer.emit(entry, x, weights.reshape(layer.weights.shape), zero)
    exact = sums - prims.constant(excess, INT32) if excess.any() else sums
    return prims.cast(exact, FLOAT32) * levels.times_step(prims.constant(steps, FLOAT32))


def times_channels(x: Value, factors: Array) -> Value:
    """A concatenation stays outermost, so that it is still read in place."""
    if x.primitive != prims.Concat(x.rank - 1):
        return x * prims.constant(factors)
    ends = np.cumsum(dims.static_shape(part.shape[-1] for part in x.operands))
    return prims.concat(list(map(times_channels, x.operands, np.split(factors, ends))), -1)


def _scaled(layer: _Layer) -> Value | None:
    _, inputs, outputs = layer.weights.shape
    if not _FEWEST_SCALED <= inputs <= scaled.LARGEST_DEPTH or outputs < _FEWEST_COLUMNS:
        return None
    entry = next(m for m in layer.target.microkernels if m.input == INT16)
    if layer.is_faster_by_winograd(entry) or not np.isfinite(layer.weights).all():
        return None
    weights, channels, columns = scaled.scale_weights(layer.weights)
    sums = layer.emit(entry, times_channels(layer.x, channels), weights, None)
    return sums * prims.constant(columns)


def depthwise_operands(target: Target, x: Value, taps: Value) -> tuple[Value, Value, int]:
    """Levels come as bytes, with their zero. No instruction sums across pixels, so floats do."""
    has_integers = any(m.accumulator == INT32 for m in target.microkernels)
    if not has_integers or x.dtype != FLOAT32 or not (levels := levels_of(x)):
        return x, taps, 0
    x, zero = levels.as_bytes(INT16)
    return x, levels.times_step(taps), zero


def narrow_product(
    target: Target, product: prims.Matmul | prims.Conv, x: Value, y: Value
) -> Value | None:
    """None if it is better left in floating point."""
    if x.dtype != FLOAT32 or (array := prims.known(y)) is None or array.size == 0:
        return None
    if not (levels := levels_of(x)) and target.precision not in target.speeds_up:
        return None
    if isinstance(product, prims.Matmul) and array.ndim == 2:
        layer = _Layer(target, None, (), x, array[None])
    elif isinstance(product, prims.Conv) and {product.groups, *product.spacing} == {1}:
        layer = _Layer(target, product, array.shape[2:], x, array.reshape(*array.shape[:2], -1).T)
    else:
        return None
    # A quantised layer that stays in floating point is not made any less exact.
    return _quantized(layer, levels) if levels else _scaled(layer)
