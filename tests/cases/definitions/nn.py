"""Layers."""

import paddle
import paddle.nn.functional as F
from paddle import _C_ops

from blocks import (
    CUBE,
    INF,
    D,
    H,
    L,
    N,
    W,
    batch_norm,
    filled,
    image,
    index,
    ints,
    op,
    parameter,
    positive,
    real,
    resize,
    weight,
)
from export import LEGACY, Case

VOLUME = real(N, 2, D, H, W)
CASES = [
    Case(
        "nn.matmul",
        "matmul_v2/matmul",
        lambda x, y: [x @ y, x @ weight(4, 6), paddle.matmul(y, x, True, True)],
        real(N, 3, L, 4),
        real(3, 4, 2),
    ),
    Case(
        "nn.matmul_vectors",
        "matmul_v2/matmul",
        lambda x, v: [x @ v, paddle.matmul(v, x, transpose_y=True), v @ v],
        CUBE,
        real(L),
    ),
    Case(
        "nn.matmul_alpha",
        "matmul",
        lambda x, y: op("matmul", {"X": x, "Y": y}, transpose_X=False, transpose_Y=True, alpha=0.5),
        CUBE,
        real(N, 2, L),
        only="legacy",
    ),
    Case(
        "nn.mul",
        "mul",
        lambda x: [
            op("mul", {"X": x, "Y": weight(12, 5)}, x_num_col_dims=1, y_num_col_dims=1),
            op("mul", {"X": x, "Y": weight(4, 5)}, x_num_col_dims=2, y_num_col_dims=1),
        ],
        real(N, 3, 4),
        only="legacy",
    ),
    Case(
        "nn.linear",
        "matmul_v2/matmul/linear_v2",
        lambda x: F.linear(x, weight(6, 5), weight(5)),
        real(N, L, 6),
    ),
    Case(
        "nn.linear_v2",
        "linear_v2",
        lambda x: [
            _C_ops.linear_v2(x, weight(6, 5), weight(5), False),
            _C_ops.linear_v2(x, weight(5, 6), weight(5), True),
        ],
        real(N, L, 6),
        only="pir",
    ),
    Case("nn.bmm", "bmm", lambda x, y: paddle.bmm(x, y), CUBE, real(N, L, 2)),
    Case(
        "nn.mv_dot",
        "mv dot",
        lambda x, v: [paddle.mv(x, v), paddle.dot(v, v), paddle.dot(x, x)],
        real(N, L),
        real(L),
    ),
    Case(
        "nn.addmm",
        "addmm",
        lambda c, x: paddle.addmm(c, x, weight(4, 5), beta=0.5, alpha=-2.0),
        real(N, 5),
        real(N, 4),
    ),
    Case(
        "nn.einsum",
        "einsum",
        lambda x, y: [paddle.einsum("bik,bjk->bij", x, y), paddle.einsum("bik->kb", x)],
        CUBE,
        real(N, 2, L),
    ),
    Case(
        "nn.softmax",
        "softmax",
        lambda x: [F.softmax(x), F.softmax(x, 1), F.softmax(x + 100, 0)],
        CUBE,
        tol=2e-5,
    ),
    Case(
        "nn.log_softmax",
        "log_softmax",
        lambda x: [F.log_softmax(x), F.log_softmax(x, 1)],
        real(N, 3, L, low=-20, high=20),
    ),
    Case(
        "nn.logsumexp",
        "logsumexp",
        lambda x: [
            paddle.logsumexp(x, 1),
            paddle.logsumexp(x * 60, [0, 2], True),
            paddle.logsumexp(x),
        ],
        CUBE,
    ),
    Case(
        "nn.cross_entropy",
        "softmax_with_cross_entropy/cross_entropy_with_softmax",
        lambda x, label: F.softmax_with_cross_entropy(
            x, label, ignore_index=2, return_softmax=True
        ),
        real(L, 4),
        ints([[0], [2], [3], [1], [2]], [[3], [3], [2], [0]], "int64"),
    ),
    Case(
        "nn.batch_norm",
        "batch_norm/batch_norm_",
        lambda x: batch_norm(x, 3, epsilon=0.001),
        image(3),
    ),
    Case(
        "nn.batch_norm_nhwc",
        "batch_norm/batch_norm_",
        lambda x: batch_norm(x, 3, data_format="NHWC"),
        image(3, "NHWC"),
    ),
    Case(
        "nn.batch_norm_pure",
        "batch_norm",
        lambda x: _C_ops.batch_norm(
            x,
            weight(3),
            weight(3, low=0.1),
            weight(3),
            weight(3),
            True,
            0.9,
            1e-5,
            "NCHW",
            True,
            False,
        )[0],
        image(3),
        only="pir",
        note="The form that does not write in place.",
    ),
    Case(
        "nn.layer_norm",
        "layer_norm",
        lambda x: [
            F.layer_norm(x, [6], weight(6), weight(6)),
            F.layer_norm(x, [3, 6], epsilon=0.001),
        ],
        real(N, 3, 6),
    ),
    Case(
        "nn.group_norm",
        "group_norm",
        lambda x: paddle.nn.GroupNorm(
            2, 6, epsilon=0.01, weight_attr=filled(6), bias_attr=filled(6)
        )(x),
        image(6),
    ),
    Case(
        "nn.instance_norm",
        "instance_norm",
        lambda x: F.instance_norm(x, weight=weight(3), bias=weight(3), eps=0.01),
        image(3),
    ),
    Case(
        "nn.affine_channel",
        "affine_channel",
        lambda x: op(
            "affine_channel", {"X": x, "Scale": weight(3), "Bias": weight(3)}, data_layout="NCHW"
        ),
        image(3),
    ),
    Case(
        "nn.data_norm",
        "data_norm",
        lambda x: op(
            "data_norm",
            {
                "X": x,
                "BatchSize": parameter([10] * 4),
                "BatchSum": weight(4),
                "BatchSquareSum": weight(4, low=5, high=20),
            },
            "Y Means Scales",
            epsilon=1e-4,
            data_layout="NCHW",
        )[0],
        real(N, 4),
        only="legacy",
    ),
    Case(
        "nn.norm",
        "norm",
        lambda x: op("norm", {"X": x}, "Out Norm", axis=1, epsilon=0.01, is_test=True)[0],
        CUBE,
    ),
    Case(
        "nn.p_norm",
        "p_norm",
        lambda x: [
            paddle.norm(x, 2, 1),
            paddle.norm(x, 1, -1, True),
            paddle.norm(x, 3, 0),
            paddle.norm(x, INF, 1),
        ],
        CUBE,
    ),
    Case(
        "nn.dist",
        "dist",
        lambda x, y: [paddle.dist(x, y, p) for p in (2, 1, INF)],
        CUBE,
        real(3, L),
    ),
    Case(
        "nn.mean_all",
        "mean/mean_all",
        lambda x: op("mean" if LEGACY else "mean_all", {"X": x}),
        positive(N, L),
    ),
    Case("nn.add_n", "sum/add_n", lambda x, y: paddle.add_n([x, y, x]), CUBE, CUBE),
    Case("nn.prelu", "prelu", lambda x: [F.prelu(x, weight(1)), F.prelu(x, weight(3))], image(3)),
    Case(
        "nn.dropout",
        "dropout",
        lambda x: [
            F.dropout(x, 0.25, training=False, mode=m)
            for m in ("upscale_in_train", "downscale_in_infer")
        ],
        CUBE,
    ),
    Case(
        "nn.embedding",
        "lookup_table_v2/embedding",
        lambda ids: [F.embedding(ids, weight(5, 4)), F.embedding(ids, weight(5, 4), 2)],
        index(N, L, below=5),
    ),
    Case(
        "nn.lookup_table",
        "lookup_table",
        lambda ids: op("lookup_table", {"W": weight(5, 4), "Ids": ids}, padding_idx=-1),
        index(L, 1, below=5),
        only="legacy",
    ),
    Case(
        "nn.conv1d",
        "conv2d",
        lambda x: F.conv1d(x, weight(4, 3, 3), weight(4), stride=2, padding=1),
        real(N, 3, W),
    ),
    Case(
        "nn.conv3d",
        "conv3d",
        lambda x: F.conv3d(x, weight(3, 2, 2, 3, 3), stride=[1, 2, 2], padding=[0, 1, 1]),
        VOLUME,
    ),
    Case(
        "nn.conv3d_transpose",
        "conv3d_transpose",
        lambda x: F.conv3d_transpose(x, weight(2, 2, 2, 3, 3), stride=[1, 2, 1], padding=[0, 1, 1]),
        real(N, 2, 3, L, D),
    ),
    Case(
        "nn.max_pool2d",
        "pool2d",
        lambda x: [
            F.max_pool2d(x, 2),
            F.max_pool2d(x, 3, 2, 1),
            F.max_pool2d(x, [3, 2], 2, "SAME"),
        ],
        real(N, 2, H, W, high=0.5),
    ),
    Case(
        "nn.avg_pool2d",
        "pool2d",
        lambda x: [F.avg_pool2d(x, 3, 2, 1), F.avg_pool2d(x, 3, 2, 1, exclusive=False)],
        image(2),
    ),
    Case(
        "nn.pool2d_ceil",
        "pool2d",
        lambda x: [F.max_pool2d(x, 3, 2, ceil_mode=True), F.avg_pool2d(x, 3, 2, ceil_mode=True)],
        image(2),
    ),
    Case(
        "nn.pool2d_nhwc",
        "pool2d",
        lambda x: [f(x, 3, 2, 1, data_format="NHWC") for f in (F.max_pool2d, F.avg_pool2d)],
        image(2, "NHWC"),
    ),
    Case(
        "nn.pool2d_adaptive",
        "pool2d",
        lambda x: [F.adaptive_avg_pool2d(x, 1), F.adaptive_avg_pool2d(x, [2, 3])],
        real(N, 3, 6, 6),
    ),
    Case(
        "nn.pool3d", "pool3d", lambda x: [F.max_pool3d(x, 2, 2), F.avg_pool3d(x, 3, 2, 1)], VOLUME
    ),
    Case(
        "nn.max_pool2d_index",
        "max_pool2d_with_index",
        lambda x: F.max_pool2d(x, 3, 2, 1, return_mask=True),
        image(2),
    ),
    Case(
        "nn.max_pool3d_index",
        "max_pool3d_with_index",
        lambda x: F.max_pool3d(x, 2, 2, return_mask=True),
        VOLUME,
    ),
    resize("nn.nearest", "nearest", image(2), [10, 4], 2.0),
    resize("nn.bilinear", "bilinear", image(2), [10, 4], 1.5),
    resize("nn.bilinear_corners", "bilinear", image(2), [10, 4], 2.0, align_corners=True),
    resize("nn.bilinear_mode1", "bilinear", image(2), [10, 4], 2.0, align_mode=1),
    resize("nn.bicubic", "bicubic", image(2), [10, 4], 2.0),
    resize("nn.linear_interp", "linear", real(N, 2, W), [13], 2.0, data_format="NCW"),
    resize("nn.trilinear", "trilinear", real(N, 1, D, L, 3), [3, 7, 4], 2.0, data_format="NCDHW"),
    Case(
        "nn.interp_tensor_size",
        "bilinear_interp_v2/bilinear_interp",
        lambda x, size: F.interpolate(x, size, mode="bilinear"),
        image(2),
        ints([4, 11], [9, 3]),
    ),
    *[
        Case(
            f"nn.{mode}_interp_v1",
            f"{mode}_interp",
            lambda x, mode=mode: op(
                f"{mode}_interp",
                {"X": x},
                out_h=10,
                out_w=5,
                scale=0.0,
                interp_method=mode,
                align_corners=False,
                align_mode=1,
                data_layout="NCHW",
            ),
            image(2),
            only="legacy",
        )
        for mode in ("nearest", "bilinear")
    ],
    Case(
        "nn.pad3d",
        "pad3d",
        lambda x: [
            F.pad(x, [1, 2, 0, 3], mode, 1.5) for mode in ("constant", "reflect", "replicate")
        ],
        image(2),
    ),
    Case(
        "nn.pad3d_circular",
        "pad3d",
        lambda x: F.pad(x, [1, 2, 0, 1, 2, 0], "circular", data_format="NCDHW"),
        real(N, 1, D, L, 3),
    ),
    Case("nn.pad", "pad", lambda x: F.pad(x, [0, 1, 2, 0, 1, 3], value=-1.5), CUBE),
    Case("nn.pixel_shuffle", "pixel_shuffle", lambda x: F.pixel_shuffle(x, 2), real(N, 8, L, D)),
    Case("nn.unfold", "unfold", lambda x: F.unfold(x, [2, 3], 2, 1), image(2)),
    Case(
        "nn.temporal_shift",
        "temporal_shift",
        lambda x: F.temporal_shift(x, 3, 0.25),
        real((3, 6), 8, 2, 2),
    ),
    Case(
        "nn.fft_r2c",
        "fft_r2c",
        lambda x: [paddle.real(y := paddle.fft.rfft(x)), paddle.imag(y)],
        real(N, 8),
    ),
]
