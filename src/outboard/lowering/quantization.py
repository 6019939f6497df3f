"""Simulated quantisation: whole numbers, held in float tensors."""

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Value
from outboard.lowering.numeric import round_half_away
from outboard.ops.dispatch import lowers
from outboard.ops.records import quantization as ops

# Paddle takes these values of qmax to mean float8_e4m3fn and float8_e5m2.
_FLOAT8_RANGES = (448, 57344)
_BY_CHANNEL = (ops.FakeChannelWiseQuantizeAbsMax, ops.FakeChannelWiseQuantizeDequantizeAbsMax)


def _top_level(bit_length: int) -> int:
    if not 1 <= bit_length <= 32:
        raise OperandError(f"the bit length is {bit_length}, but must be from 1 to 32.")
    return (1 << (bit_length - 1)) - 1


def _spread(scale: Value, x: Value, axis: int = -1) -> Value:
    """One scale for each position on `axis` of `x`; for a negative axis, one for all."""
    if axis < 0:
        return prims.reshape(prims.narrow(prims.reshape(scale, (scale.size,)), 0, 0, 1), ())
    channels = x.shape[prims.normalize_axis(axis, x.rank)]
    prims.require_equal(scale.size, channels, "the number of scales")
    return prims.along(scale, axis, x.rank)


def _quantized(x: Value, scale: Value, top: int, round_type: int) -> Value:
    # Paddle's order of operations, since another would move values across rounding boundaries.
    factor = top * (1 / prims.select(scale <= 1e-30, scale + 1e-6, scale))
    if round_type == 0:
        return prims.clip(prims.apply("rint", x * factor), -top - 1, top)
    # The outer clip changes nothing, but lets a back end see the range.
    return prims.clip(round_half_away(prims.clip(x, -scale, scale) * factor), -top, top)


def _dequantized(levels: Value, scale: Value, top: float) -> Value:
    return prims.cast(levels, scale.dtype) * (scale / top)


@lowers(ops.QuantizeLinear, ops.DequantizeLinear)
def linear_quantization(op: ops.LinearQuantization) -> Value:
    if op.only_observer:
        return op.x
    scale = _spread(op.scale, op.x, op.quant_axis)
    top = _top_level(op.bit_length) if op.qmax is None else op.qmax
    if isinstance(op, ops.DequantizeLinear):
        return _dequantized(op.x, scale, top)
    if top in _FLOAT8_RANGES:
        raise OperandError("it quantises to float8, which Outboard lacks. Quantise to integers.")
    return _quantized(op.x, scale, top, op.round_type)


@lowers(ops.FakeQuantizeAbsMax, ops.FakeQuantizeDequantizeAbsMax, *_BY_CHANNEL)
def measured_quantization(op: ops.MeasuredQuantization) -> tuple[Value, Value]:
    axes = set(range(op.x.rank))
    if isinstance(op, _BY_CHANNEL):
        axes.remove(prims.normalize_axis(op.quant_axis, op.x.rank))
    scale = prims.reduce("maximum", prims.apply("abs", op.x), axes, keep=True)
    top = _top_level(op.bit_length)
    out = _quantized(op.x, scale, top, op.round_type)
    if isinstance(
        op, ops.FakeQuantizeDequantizeAbsMax | ops.FakeChannelWiseQuantizeDequantizeAbsMax
    ):
        out = _dequantized(out, scale, top)
    return out, prims.reshape(scale, (scale.size,))


@lowers(ops.FakeQuantizeRangeAbsMax, ops.FakeQuantizeMovingAverageAbsMax)
@lowers(ops.FakeQuantizeDequantizeMovingAverageAbsMax)
def trained_quantization(op: ops.TrainedQuantization) -> Value:
    scale, top = _spread(op.in_scale, op.x), _top_level(op.bit_length)
    levels = _quantized(op.x, scale, top, op.round_type)
    restores = isinstance(op, ops.FakeQuantizeDequantizeMovingAverageAbsMax)
    return _dequantized(levels, scale, top) if restores else levels


@lowers(ops.MovingAverageAbsMaxScale)
def observer(op: ops.MovingAverageAbsMaxScale) -> Value:
    return op.x


@lowers(ops.FakeDequantizeMaxAbs)
def dequantize(op: ops.FakeDequantizeMaxAbs) -> Value:
    return _dequantized(op.x, _spread(op.scale, op.x), op.max_range)


@lowers(ops.FakeChannelWiseDequantizeMaxAbs)
def dequantize_channels(op: ops.FakeChannelWiseDequantizeMaxAbs) -> Value:
    top = _top_level(op.quant_bits[0])
    if len(op.scales) == 1:
        return _dequantized(op.x, _spread(op.scales[0], op.x, op.quant_axis), top)
    by_channel, overall = op.scales
    scale = _spread(by_channel, op.x, op.x_num_col_dims) * _spread(overall, op.x)
    return _dequantized(op.x, scale, top * _top_level(op.quant_bits[1]))
