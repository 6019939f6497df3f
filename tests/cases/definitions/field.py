"""Faults that users reported against other tools."""

import paddle
import paddle.nn.functional as F
from paddle import _C_ops
from paddle.static import setitem
from paddle.static.nn import while_loop
from paddle.vision import ops as V

from blocks import (
    CUBE,
    ORDINARY,
    TRIPS,
    D,
    L,
    N,
    count,
    edges,
    fake_channels,
    fake_moving,
    given,
    image,
    ints,
    positive,
    real,
    recurrent,
    repeat,
    weight,
)
from export import Case


def loop_with_aliases(n, x):
    start, outside = x * 2, x.exp()
    return repeat(n, lambda i, a, b, c: [a + b + c, b * 0.5, outside], start, start, x + 1)


CASES = [
    Case(
        "field.atan2_axes",
        "atan2",
        lambda y, x: paddle.atan2(y, x),
        edges(-1, -3, 2, 0, 0, 0, 1, -1),
        edges(0, 0, 0, 1, -1, 0, -1, -1),
        note="Points on the axes; (-1, 0) gives -pi/2.",
    ),
    Case(
        "field.gru_two_layers",
        "rnn",
        lambda x: recurrent(paddle.nn.GRU, 10, 20, 2)(x),
        real(N, L, 10),
    ),
    Case(
        "field.tanh_rnn_two_layers",
        "rnn",
        lambda x: recurrent(paddle.nn.SimpleRNN, 10, 20, 2)(x),
        real(N, L, 10),
    ),
    *[
        Case(
            f"field.floor_divide_signs_{dtype}",
            "elementwise_floordiv/floor_divide",
            lambda x, y: paddle.floor_divide(x, y),
            edges(-4, 4, -4, 4, -6, 0, -1, dtype=dtype),
            edges(3, -3, -3, 3, 3, -5, 7, dtype=dtype),
            note="Rounds down, as Paddle has since 2.5.",
        )
        for dtype in ("int32", "int64")
    ],
    Case(
        "field.adaptive_pool_uneven",
        "pool2d",
        lambda x, y: [F.adaptive_avg_pool2d(x, 6), F.adaptive_avg_pool2d(y, 3)],
        real(N, 2, 16, 16),
        real(1, 2, 32, 32),
        note="Windows of unequal size.",
    ),
    Case(
        "field.pool_size_tensor",
        "pool2d",
        lambda x, size: F.adaptive_avg_pool2d(x, [size, 2]),
        real(N, 2, 12, 6),
        ints([3], [4]),
        note="The window count is computed at run time.",
    ),
    Case(
        "field.absent_activation_attributes",
        "swish relu6",
        lambda x: [F.swish(x), F.relu6(x)],
        ORDINARY,
        only="legacy",
        note="No beta and no threshold in the file.",
    ),
    Case(
        "field.present_activation_attributes",
        "swish relu6",
        lambda x: [F.swish(x), F.relu6(x)],
        ORDINARY,
        only="legacy",
        rewrite={"swish.beta": 1.0, "relu6.threshold": 6.0},
        note="Beta and threshold as older files have them.",
    ),
    Case(
        "field.absent_padding_algorithm",
        "conv2d conv2d_transpose",
        lambda x: [
            F.conv2d(x, weight(2, 3, 3, 3), padding=1),
            F.conv2d_transpose(x, weight(3, 2, 3, 3), stride=2, padding=1),
        ],
        image(3),
        only="legacy",
        rewrite={"conv2d.padding_algorithm": None, "conv2d_transpose.padding_algorithm": None},
    ),
    Case(
        "field.float64_scale_attribute",
        "nearest_interp",
        lambda x: F.interpolate(x, scale_factor=[2.0, 3.0]),
        image(2),
        only="pir",
        note="An array of float64.",
    ),
    Case(
        "field.int64_strides_attribute",
        "pool2d",
        lambda x: F.max_pool2d(x, 2, [2, 1]),
        image(2),
        only="pir",
        note="Arrays of int64.",
    ),
    Case(
        "field.loop_aliases",
        "while",
        loop_with_aliases,
        TRIPS,
        real(N, 3),
        only="pir",
        note="One value enters twice, and the body yields a value from outside.",
    ),
    Case(
        "field.full_from_zero_rank",
        "full_with_tensor",
        lambda n, v: _C_ops.full_with_tensor(v, n, paddle.float32),
        ints(3, 5, "int64"),
        given(1.5, -2),
        only="pir",
        note="The shape operand has rank 0.",
    ),
    Case(
        "field.matrix_nms_decay",
        "matrix_nms",
        lambda b, s: V.matrix_nms(b, s, 0.05, 0.05, -1, -1, background_label=-1, return_index=True),
        given(
            [[[0, 0, 0.5, 0.5], [0.05, 0, 0.55, 0.5], [0.2, 0.1, 0.7, 0.6]]],
            [[[0, 0, 0.6, 0.6], [0.1, 0.1, 0.6, 0.6]]],
        ),
        given([[[0.9, 0.8, 0.7]]], [[[0.6, 0.95]]]),
        note="Overlaps lower the scores and remove nothing.",
    ),
    Case(
        "field.deformable_groups",
        "deformable_conv",
        lambda x, offset, mask: V.deform_conv2d(
            x, offset, weight(2, 4, 3, 3), padding=1, deformable_groups=2, mask=mask
        ),
        real(N, 4, L, D),
        real(N, 36, L, D),
        positive(N, 18, L, D),
    ),
    Case(
        "field.fake_quantized_conv",
        "fake_quantize_dequantize_moving_average_abs_max/"
        "fake_quantize_dequantize_moving_average_abs_max_"
        " fake_channel_wise_quantize_dequantize_abs_max",
        lambda x: F.conv2d(fake_moving(x, 1.5), fake_channels(weight(3, 2, 3, 3)), padding=1),
        image(2),
    ),
    Case(
        "field.squeeze_then_transpose",
        "squeeze2/squeeze transpose2/transpose",
        lambda x: x.squeeze(2).transpose([0, 2, 1]),
        real(1, 4, 1, (1, 6)),
        note="Other axes of size 1 must stay.",
    ),
    Case(
        "field.assign_to_empty_slice",
        "set_value/set_value_",
        lambda x: setitem(x * 2, (slice(None), slice(-1, 0)), 5.0),
        real(1, 4, N, 3, 1),
        only="pir",
        note="Paddle 2.6 raises an error.",
    ),
    Case(
        "field.empty_backward_slice",
        "strided_slice",
        lambda x: paddle.concat([paddle.strided_slice(x, [0], [0], [5], [-1]), x]),
        real((10, 7)),
        only="pir",
        note="Paddle 2.6 raises an error.",
    ),
    Case(
        "field.argmax_int32", "arg_max/argmax", lambda x: paddle.argmax(x, 1, dtype="int32"), CUBE
    ),
    Case(
        "field.scatter_repeats",
        "scatter scatter_nd_add",
        lambda x, i, v: [
            paddle.scatter(x, i, v, overwrite=False),
            paddle.scatter_nd_add(x, i.unsqueeze(1), v),
        ],
        real(L, 3),
        ints([1, 3, 1, 1], [2, 2, 0, 0, 2], "int64"),
        real(D, 3),
    ),
    Case(
        "field.viterbi_decode",
        "viterbi_decode",
        lambda x, n: [
            paddle.text.viterbi_decode(x, weight(5, 5), n, tags) for tags in (True, False)
        ],
        real(N, L, 5),
        ints([5, 3], [2, 4, 1], "int64"),
    ),
    Case(
        "field.loop_zero_rank",
        "while",
        lambda n, x: while_loop(
            lambda i, s: i < n, lambda i, s: [i + 1, s + x[i]], [count(0, []), paddle.zeros([])]
        ),
        ints(3, 4, "int64"),
        real(L),
        note="Loop values of rank 0.",
    ),
    Case(
        "field.loop_rank_changes",
        "while",
        lambda n, x: while_loop(
            lambda i, s: i < n,
            lambda i, s: [i + 1, s + x[i].unsqueeze(0)],
            [count(0, []), paddle.zeros([])],
        ),
        ints(3, 4, "int64"),
        real(L),
        note="A loop value is declared with rank 0 and comes back with shape [1].",
    ),
]
