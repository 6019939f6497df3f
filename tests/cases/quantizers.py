"""Paddle's quantisers, which have no public functions. Runs under Paddle."""

from blocks import op, parameter

TRAINED = (
    "fake_quantize_range_abs_max",
    "fake_quantize_moving_average_abs_max",
    "fake_quantize_dequantize_moving_average_abs_max",
)
MEASURED = (
    "fake_quantize_abs_max",
    "fake_quantize_dequantize_abs_max",
    "fake_channel_wise_quantize_abs_max",
    "fake_channel_wise_quantize_dequantize_abs_max",
)
# The exporter sets is_test, which makes this operator read scales that nothing has written.
MEASURE_AGAIN = {"fake_channel_wise_quantize_abs_max.is_test": None}


def trained(kind, x, scale, bits=8, rounding=1):
    """A quantiser whose scale was found in training."""
    inputs = {"X": x, "InScale": parameter([scale])}
    if "range" in kind:
        inputs["Iter"], outputs, attrs = None, "Out OutScale OutScales", {"window_size": 10}
    else:
        inputs |= {"InAccum": parameter([1]), "InState": parameter([1])}
        outputs, attrs = "Out OutScale OutState OutAccum", {"moving_rate": 0.9}
    return op(kind, inputs, outputs, **attrs, bit_length=bits, is_test=True, round_type=rounding)[0]


def measured(kind, x, axis=0, bits=8, rounding=1):
    """A quantiser that measures its scale, which is its second result."""
    attrs = {"bit_length": bits, "round_type": rounding}
    if "channel" in kind:
        attrs["quant_axis"] = axis
    return op(kind, {"X": x}, "Out OutScale", **attrs)


def dequantize_channels(x, scales, bits, axis=0, columns=1):
    kind, scales = "fake_channel_wise_dequantize_max_abs", [parameter(scale) for scale in scales]
    return op(
        kind, {"X": x, "Scales": scales}, quant_bits=bits, quant_axis=axis, x_num_col_dims=columns
    )
