"""Elementwise operators, reductions and convolutions."""

import numpy as np
import paddle
import paddle.nn.functional as F

from blocks import (
    CUBE,
    HALVES,
    HUGE,
    INF,
    LARGE,
    LOGS,
    NAN,
    NONFINITE,
    ORDINARY,
    SHRINK,
    SMALL,
    UNIT,
    WIDE,
    L,
    N,
    among,
    binary,
    conv,
    deconv,
    divisor,
    edges,
    flags,
    given,
    int_divisor,
    op,
    positive,
    real,
    reduction,
    signed,
    tied,
    unary,
    weight,
    whole,
)
from export import Case


def assign_into(x, y):
    target = paddle.zeros_like(x)
    paddle.assign(x * y, output=target)
    return target + y


def assign_overwrites(x, y):
    target = x * 2
    before = target + y
    paddle.assign(y, output=target)
    return before, target * x


CASES = [
    unary("core.ceil", "ceil", paddle.ceil, HALVES, HUGE),
    unary("core.floor", "floor", paddle.floor, HALVES, HUGE),
    unary(
        "core.round",
        "round",
        paddle.round,
        HALVES,
        HUGE,
        note="Ties: Paddle 2.6 rounds away from zero, 3.3 to even.",
    ),
    Case(
        "core.round_decimals",
        "round",
        lambda x: [paddle.round(x, 1), paddle.round(x, -1)],
        signed(0.12, 0.25, 1.77, 5, 14.96, 25),
        only="pir",
    ),
    unary(
        "core.expm1",
        "expm1",
        paddle.expm1,
        signed(0, 0.1, 0.5, 1, 2),
        SMALL,
        edges(-200, -30, 79, 80, 100),
    ),
    unary("core.hardshrink", "hard_shrink/hardshrink", F.hardshrink, HALVES, LARGE, note=SHRINK),
    Case(
        "core.hardshrink_threshold",
        "hard_shrink/hardshrink",
        lambda x: [F.hardshrink(x, 1.5), F.hardshrink(x, 0.0)],
        ORDINARY,
        note=SHRINK,
    ),
    unary("core.hardsigmoid", "hard_sigmoid/hardsigmoid", F.hardsigmoid, ORDINARY, LARGE),
    Case(
        "core.hardsigmoid_slope",
        "hard_sigmoid/hardsigmoid",
        lambda x: [F.hardsigmoid(x, 0.2, 0.5), F.hardsigmoid(x, 0.5, 0.25)],
        ORDINARY,
    ),
    unary("core.log", "log", paddle.log, LOGS, WIDE),
    unary("core.log10", "log10", paddle.log10, LOGS, WIDE),
    unary("core.log2", "log2", paddle.log2, LOGS, WIDE),
    unary(
        "core.log1p", "log1p", paddle.log1p, edges(-2, -1, -0.99, -0.5, 0, 0.5, 1, 9), SMALL, WIDE
    ),
    unary(
        "core.logit", "logit", paddle.logit, edges(-0.5, 0, 0.001, 0.25, 0.5, 0.75, 0.999, 1, 1.5)
    ),
    Case(
        "core.logit_eps",
        "logit",
        lambda x: [paddle.logit(x, 0.01), paddle.logit(x, 0.25)],
        edges(-0.5, 0, 0.001, 0.01, 0.25, 0.5, 0.6, 0.999, 1, 1.5),
    ),
    unary("core.logsigmoid", "logsigmoid", F.log_sigmoid, ORDINARY, LARGE),
    unary(
        "core.reciprocal", "reciprocal", paddle.reciprocal, signed(0.0, 0.25, 1, 3, 7), SMALL, HUGE
    ),
    unary("core.silu", "silu", F.silu, ORDINARY, SMALL, LARGE),
    unary(
        "core.sigmoid",
        "sigmoid",
        F.sigmoid,
        ORDINARY,
        LARGE,
        edges(-20, -19, -18, -17),
        note="The last output needs relative accuracy in the tail.",
    ),
    Case(
        "core.nonfinite",
        "ceil floor round expm1 log2 log10 log1p reciprocal sigmoid",
        lambda x: [
            f(x)
            for f in (
                paddle.ceil,
                paddle.floor,
                paddle.round,
                paddle.expm1,
                paddle.log2,
                paddle.log10,
                paddle.log1p,
                paddle.reciprocal,
                F.sigmoid,
            )
        ],
        edges(INF, -INF, NAN, 0, 1, -2.25),
    ),
    *[
        unary(f"core.{name}", name, getattr(paddle, name), *inputs)
        for name, *inputs in [
            ("abs", ORDINARY, whole(N, L)),
            ("sign", ORDINARY, SMALL),
            ("square", ORDINARY, HUGE),
            ("sqrt", LOGS, HUGE),
            ("rsqrt", LOGS, SMALL),
            ("exp", signed(0, 0.1, 1, 2), edges(-200, 79, 80, 100)),
            ("sin", ORDINARY, LARGE, SMALL),
            ("cos", ORDINARY, LARGE),
            ("tan", signed(0, 0.5, 1, 1.4, 2, 3), SMALL),
            ("asin", UNIT),
            ("acos", UNIT),
            ("atan", ORDINARY, HUGE),
            ("sinh", UNIT, SMALL),
            ("cosh", UNIT),
            ("tanh", ORDINARY, SMALL, LARGE),
            ("erf", ORDINARY, SMALL, LARGE),
        ]
    ],
    Case(
        "core.inverse_hyperbolic",
        "asinh acosh atanh",
        lambda x: [paddle.asinh(x), paddle.acosh(x + 1), paddle.atanh(x)],
        UNIT,
    ),
    Case(
        "core.classify",
        "isnan_v2/isnan isinf_v2/isinf isfinite_v2/isfinite",
        lambda x: [paddle.isnan(x), paddle.isinf(x), paddle.isfinite(x)],
        NONFINITE,
    ),
    *[
        unary(f"core.{ops.split('/')[-1]}", ops, function, ORDINARY, LARGE)
        for ops, function in [
            ("relu", F.relu),
            ("relu6", F.relu6),
            ("hard_swish/hardswish", F.hardswish),
            ("swish", F.swish),
            ("mish", F.mish),
            ("softplus", F.softplus),
            ("softsign", F.softsign),
            ("tanh_shrink", F.tanhshrink),
        ]
    ],
    *[
        Case(
            f"core.{ops.split('/')[-1]}",
            ops,
            lambda x, f=function, a=attrs: [f(x), f(x, *a)],
            ORDINARY,
        )
        for ops, function, *attrs in [
            ("leaky_relu", F.leaky_relu, 0.3),
            ("elu", F.elu, 0.4),
            ("celu", F.celu, 2.0),
            ("selu", F.selu, 1.5, 0.7),
            ("gelu", F.gelu, True),
            ("brelu/hardtanh", F.hardtanh, -0.5, 2.5),
            ("softshrink", F.softshrink, 1.5),
            ("thresholded_relu", F.thresholded_relu, 2.5),
        ]
    ],
    Case(
        "core.clip",
        "clip",
        lambda x: [paddle.clip(x, -1, 2.5), paddle.clip(x, min=0.5), paddle.clip(x, max=-0.5)],
        ORDINARY,
    ),
    Case(
        "core.clip_tensor",
        "clip",
        lambda x, low, high: paddle.clip(x, low, high),
        CUBE,
        given([-1], [0]),
        given([0.5], [1.5]),
    ),
    Case(
        "core.pow_scalar", "pow", lambda x: [paddle.pow(x, e) for e in (2, 3, 0.5, -1.0)], ORDINARY
    ),
    Case(
        "core.cast",
        "cast",
        lambda x, i, b: [
            x.astype("int32"),
            x.astype("int64"),
            x.astype("bool"),
            x.astype("float64"),
            i.astype("float32"),
            i.astype("int32"),
            i.astype("bool"),
            b.astype("float32"),
        ],
        HALVES,
        whole(N, L, low=-2, high=3),
        flags(N, L),
    ),
    binary("core.add", "elementwise_add/add", paddle.add),
    binary("core.subtract", "elementwise_sub/subtract", paddle.subtract),
    binary("core.multiply", "elementwise_mul/multiply", paddle.multiply),
    binary("core.divide", "elementwise_div/divide", paddle.divide, right=divisor),
    Case(
        "core.divide_by_zero",
        "elementwise_div/divide",
        lambda x, y: x / y,
        edges(1, -1, 0, 3, 2),
        edges(0, 0, 0, -0.0, 4),
    ),
    binary(
        "core.remainder",
        "elementwise_mod/remainder",
        paddle.remainder,
        lambda *s: whole(*s, dtype="float32"),
        divisor,
    ),
    binary("core.remainder_int", "elementwise_mod/remainder", paddle.remainder, whole, int_divisor),
    binary(
        "core.floor_divide",
        "elementwise_floordiv/floor_divide",
        paddle.floor_divide,
        whole,
        int_divisor,
    ),
    binary("core.power", "elementwise_pow", paddle.pow, positive),
    Case(
        "core.power_edges",
        "elementwise_pow",
        lambda x, y: paddle.pow(x, y),
        edges(-2, -2, -2, 0, 0, 0, 4, 1),
        edges(2, 3, 0.5, 0, 2, -1, -0.5, 9),
    ),
    binary("core.minimum", "elementwise_min/minimum", paddle.minimum, tied, tied),
    binary("core.maximum", "elementwise_max/maximum", paddle.maximum, tied, tied),
    Case(
        "core.zero_rank_operand",
        "elementwise_add/add elementwise_mul/multiply",
        lambda x, s: [x + s, s * x, s * s],
        CUBE,
        real(),
    ),
    *[
        Case(
            f"core.axis_{name}",
            f"elementwise_{name}",
            lambda x, c, plane, name=name: [
                op(f"elementwise_{name}", {"X": x, "Y": y}, axis=axis)
                for y, axis in [(c, 1), (plane, 1), (c, -1)]
            ],
            positive(N, 3, L, 3),
            positive(3),
            positive(3, L),
            only="legacy",
            note="The axis attribute aligns Y inside X.",
        )
        for name in ("add", "sub", "mul", "div", "max", "pow")
    ],
    *[
        binary(f"core.{name}", name, getattr(paddle, name), tied, tied)
        for name in (
            "equal",
            "not_equal",
            "less_than",
            "less_equal",
            "greater_than",
            "greater_equal",
        )
    ],
    *[
        binary(
            f"core.logical_{name}",
            f"logical_{name}",
            getattr(paddle, f"logical_{name}"),
            flags,
            flags,
        )
        for name in ("and", "or", "xor")
    ],
    unary("core.logical_not", "logical_not", paddle.logical_not, flags(N, L)),
    Case(
        "core.bitwise",
        "bitwise_and bitwise_or bitwise_xor bitwise_not",
        lambda x, y: [x & y, x | y, x ^ y, ~x],
        whole(N, L),
        whole(L),
    ),
    reduction("core.sum", "reduce_sum/sum", paddle.sum, real(N, 3, L, low=-1)),
    reduction("core.mean", "reduce_mean/mean", paddle.mean, real(N, 3, L, low=-1)),
    reduction("core.max", "reduce_max/max", paddle.max, real(N, 3, L, low=-5, high=-1)),
    reduction("core.min", "reduce_min/min", paddle.min, positive(N, 3, L)),
    reduction(
        "core.prod", "reduce_prod/prod", paddle.prod, among([-1.5, -0.75, 0.5, 1, 1.25], N, 3, L)
    ),
    reduction(
        "core.all",
        "reduce_all/all",
        paddle.all,
        given(np.arange(24).reshape(2, 3, 4) % 13, np.ones((3, 3, 2)), "bool"),
    ),
    reduction(
        "core.any",
        "reduce_any/any",
        paddle.any,
        given(np.arange(24).reshape(2, 3, 4) == 13, np.zeros((3, 3, 2)), "bool"),
    ),
    Case(
        "core.sum_dtypes",
        "reduce_sum/sum",
        lambda i, b: [i.sum(0), b.sum(-1), i.sum(1, dtype="float32")],
        whole(N, L, dtype="int32"),
        flags(N, L),
    ),
    Case(
        "core.assign", "assign", lambda x, i: [paddle.assign(x), paddle.assign(i)], CUBE, whole(N)
    ),
    Case("core.assign_output", "assign/assign_out_", assign_into, CUBE, CUBE, prune=False),
    Case(
        "core.assign_overwrites",
        "assign/assign_out_",
        assign_overwrites,
        CUBE,
        CUBE,
        prune=False,
        note="The target is read before and after.",
    ),
    Case(
        "core.assign_value",
        "assign_value/assign_value_",
        lambda x, i: [
            x + paddle.assign(np.float32([1.5, -2, 0.1])),
            i + paddle.assign(np.int64([3, -4, 5])),
        ],
        real(N, 3),
        whole(N, 3),
    ),
    *[
        make(f"core.{kind}_{name}_{layout.lower()}", filters, layout, **attrs)
        for layout in ("NCHW", "NHWC")
        for make, kind, name, filters, attrs in [
            (conv, "conv2d", "padded", (4, 3, 3, 3), {"padding": 1, "bias": True}),
            (
                conv,
                "conv2d",
                "groups_dilation",
                (6, 2, 3, 2),
                {"groups": 2, "dilation": [2, 3], "padding": [2, 1]},
            ),
            (conv, "conv2d", "same", (4, 3, 4, 3), {"padding": "SAME", "stride": 2}),
            (
                conv,
                "conv2d",
                "same_dilation",
                (4, 3, 3, 3),
                {"padding": "SAME", "dilation": 2, "note": "SAME resets the dilation to 1."},
            ),
            (conv, "conv2d", "valid", (4, 3, 3, 2), {"padding": "VALID", "stride": [2, 3]}),
            (
                conv,
                "conv2d",
                "asymmetric",
                (4, 3, 3, 3),
                {"padding": [0, 2, 3, 1], "stride": [1, 2]},
            ),
            (
                conv,
                "conv2d",
                "depthwise",
                (8, 1, 3, 3),
                {"groups": 4, "padding": 1, "stride": 2, "ops": "depthwise_conv2d/conv2d"},
            ),
            (deconv, "conv2d_transpose", "strided", (3, 4, 2, 2), {"stride": 2, "bias": True}),
            (
                deconv,
                "conv2d_transpose",
                "groups_dilation",
                (4, 3, 3, 2),
                {"groups": 2, "dilation": [2, 3], "padding": [2, 1]},
            ),
            (
                deconv,
                "conv2d_transpose",
                "same",
                (3, 2, 3, 4),
                {
                    "padding": "SAME",
                    "stride": 2,
                    "note": "The output is not input size times stride.",
                },
            ),
            (
                deconv,
                "conv2d_transpose",
                "valid",
                (3, 2, 3, 2),
                {"padding": "VALID", "stride": [2, 3]},
            ),
            (
                deconv,
                "conv2d_transpose",
                "asymmetric",
                (3, 2, 3, 3),
                {"padding": [0, 2, 1, 0], "stride": 2},
            ),
            (
                deconv,
                "conv2d_transpose",
                "output_padding",
                (3, 2, 3, 3),
                {"padding": 1, "stride": [2, 3], "output_padding": [1, 2]},
            ),
            (
                deconv,
                "conv2d_transpose",
                "depthwise",
                (4, 1, 3, 3),
                {"groups": 4, "stride": 2, "padding": 1, "ops": "depthwise_conv2d_transpose"},
            ),
        ]
    ],
    *[
        Case(
            f"core.conv2d_transpose_output_size_{layout.lower()}",
            "conv2d_transpose",
            lambda x, layout=layout: F.conv2d_transpose(
                x, weight(4, 2, 3, 3), stride=2, output_size=[10, 9], data_format=layout
            ),
            real(N, 4, 4, 4),
        )
        for layout in ("NCHW", "NHWC")
    ],
    Case(
        "core.scale_bias_after",
        "scale",
        lambda x: [paddle.scale(x, 2.5, -1.0), paddle.scale(x, 1.0, 3.0)],
        CUBE,
    ),
    Case(
        "core.scale_bias_before",
        "scale",
        lambda x: paddle.scale(x, -2.5, 0.75, bias_after_scale=False),
        CUBE,
    ),
    Case(
        "core.scale_tensor",
        "scale",
        lambda x, s: [paddle.scale(x, s, 1.0), paddle.scale(x, s, 1.0, False)],
        CUBE,
        given([3], [-0.5]),
    ),
    Case(
        "core.scale_int",
        "scale",
        lambda x: [paddle.scale(x, 3.0, -2.0), paddle.scale(x, -2.0, 5.0, False)],
        whole(N, L),
    ),
    *[
        Case(
            f"core.scale_{act}",
            f"scale {act}",
            lambda x, act=act: [paddle.scale(x, 1.5, -0.5, after, act) for after in (True, False)],
            CUBE,
        )
        for act in ("relu", "tanh")
    ],
]
