"""Fake quantisation."""

import numpy as np
import paddle.nn.functional as F

from blocks import (
    CUBE,
    L,
    N,
    image,
    linear_quant,
    op,
    parameter,
    round_trip,
    signed,
    whole,
)
from export import Case
from quantizers import MEASURE_AGAIN, TRAINED, dequantize_channels, measured, trained

# Paddle 3.3.1 computes quantize_linear for PIR's dequantize_linear, so it is no oracle for that.
CASES = [
    Case(
        "quant.quantize",
        "quantize_linear",
        lambda x: linear_quant("quantize_linear", x, [1.5]),
        CUBE,
    ),
    Case(
        "quant.quantize_ties",
        "quantize_linear",
        lambda x: [linear_quant("quantize_linear", x, [127.0], rounding=r) for r in (0, 1)],
        signed(0, 0.5, 1.5, 2.5, 3.25, 126.5, 127.5, 200),
        note="Both rounding modes, and saturation.",
    ),
    Case(
        "quant.dequantize_channels",
        "dequantize_linear",
        lambda x: linear_quant("dequantize_linear", x, [0.5, 1, 3], axis=1),
        whole(N, 3, L, low=-127, high=128, dtype="float32"),
        only="legacy",
    ),
    Case(
        "quant.round_trip",
        "quantize_linear dequantize_linear",
        lambda x: round_trip(x, [1.5]),
        CUBE,
        only="legacy",
    ),
    Case(
        "quant.conv2d",
        "quantize_linear dequantize_linear conv2d",
        lambda x: F.conv2d(
            round_trip(x, [2.0]),
            linear_quant(
                "dequantize_linear",
                parameter(np.random.randint(-127, 128, (3, 2, 3, 3))),
                [0.5, 1, 0.25],
                axis=0,
            ),
            padding=1,
        ),
        image(2),
        only="legacy",
    ),
    Case(
        "quant.abs_max",
        "fake_quantize_dequantize_abs_max",
        lambda x: op(
            "fake_quantize_dequantize_abs_max",
            {"X": x},
            "Out OutScale",
            bit_length=8,
            round_type=1,
        ),
        CUBE,
    ),
    Case(
        "quant.abs_max_apart",
        "fake_quantize_abs_max fake_dequantize_max_abs",
        lambda x: [
            (
                q := op(
                    "fake_quantize_abs_max", {"X": x}, "Out OutScale", bit_length=8, round_type=1
                )
            )[0],
            op("fake_dequantize_max_abs", {"X": q[0], "Scale": q[1]}, max_range=127.0),
        ],
        CUBE,
    ),
    Case(
        "quant.trained",
        " ".join(TRAINED),
        lambda x: [trained(kind, x, 1.5, bits=4, rounding=i % 2) for i, kind in enumerate(TRAINED)],
        CUBE,
    ),
    Case(
        "quant.channels",
        "fake_channel_wise_quantize_abs_max fake_channel_wise_dequantize_max_abs",
        lambda x: [
            measured("fake_channel_wise_quantize_abs_max", x, axis=1),
            measured("fake_channel_wise_quantize_dequantize_abs_max", x, rounding=0),
            dequantize_channels(x, [[0.5, 1, 3]], [8], axis=1),
            dequantize_channels(x, [[0.5, 1, 3], [2]], [8, 4], axis=1),
            op("moving_average_abs_max_scale", {"X": x}, "Out OutScale", is_test=True)[0],
        ],
        CUBE,
        only="legacy",
        rewrite=MEASURE_AGAIN,
    ),
]
