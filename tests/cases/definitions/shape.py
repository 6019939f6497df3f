"""Creating and rearranging tensors."""

import numpy as np
import paddle
from paddle import _C_ops

from blocks import (
    CUBE,
    L,
    N,
    given,
    index,
    ints,
    op,
    real,
)
from export import LEGACY, Case


def overwritten(x):
    target = x * 2
    _C_ops.full_(target, [1], 7.0, paddle.float32, paddle.CPUPlace())
    return target + x


def unseeded(x):
    return [
        paddle.bernoulli((x > 0).astype("float32")),
        paddle.randint(-3, -2, [4]),
        paddle.sort(paddle.randperm(5)),
        paddle.multinomial(paddle.eye(3), 4, replacement=True),
        paddle.sort(paddle.multinomial(paddle.assign(np.float32([0, 2, 0, 1])), 2)),
    ]


CASES = [
    Case(
        "shape.reshape",
        "reshape2/reshape",
        lambda x: [x.reshape([0, -1]), x.reshape([-1, 2, 0, 2])],
        real(N, 4, L),
    ),
    Case(
        "shape.reshape_computed",
        "reshape2/reshape shape/shape64",
        lambda x, s: [x.reshape([paddle.shape(x)[2], 3, -1]), x.reshape(s)],
        CUBE,
        ints([5, 6], [2, -1]),
    ),
    Case(
        "shape.transpose",
        "transpose2/transpose",
        lambda x: [x.transpose([0, 2, 3, 1]), x.transpose([3, 1, 0, 2])],
        real(N, 3, L, 2),
    ),
    Case(
        "shape.squeeze",
        "squeeze2/squeeze",
        lambda x: [x.squeeze(1), x.squeeze([1, -1]), x.squeeze([1, 2])],
        real(N, 1, 3, 1),
        note="An axis of another size is left alone.",
    ),
    Case(
        "shape.unsqueeze",
        "unsqueeze2/unsqueeze",
        lambda x: [x.unsqueeze(0), x.unsqueeze(-1), x.unsqueeze([1, 3])],
        real(N, L),
    ),
    Case(
        "shape.flatten",
        "flatten_contiguous_range/flatten",
        lambda x: [x.flatten(), x.flatten(1), x.flatten(1, -2)],
        real(N, 3, L, 2),
    ),
    Case(
        "shape.flatten2",
        "flatten2",
        lambda x: op("flatten2", {"X": x}, "Out XShape", axis=2)[0],
        CUBE,
        only="legacy",
    ),
    Case(
        "shape.concat",
        "concat",
        lambda x, y: [paddle.concat([x, y, x], 1), paddle.concat([x, x], -1)],
        CUBE,
        real(N, 2, L),
    ),
    Case("shape.split_sections", "split", lambda x: paddle.split(x, [1, -1, 2], 1), real(N, 6, L)),
    Case(
        "shape.split_even",
        "split/split_with_num",
        lambda x: paddle.split(x, 3, -1),
        real(N, (6, 9)),
    ),
    Case(
        "shape.stack",
        "stack",
        lambda x, y: [paddle.stack([x, y]), paddle.stack([x, y, x], -1)],
        real(N, L),
        real(N, L),
    ),
    Case("shape.unstack", "unstack", lambda x: paddle.unstack(x, 1), CUBE),
    Case("shape.unbind", "unbind", lambda x: paddle.unbind(x, -2), CUBE),
    Case(
        "shape.expand",
        "expand_v2/expand",
        lambda x, s: [x.expand([2, -1, 4]), x.expand(s)],
        real(N, 1),
        ints([2, 5], [3, 2]),
    ),
    Case(
        "shape.expand_v1",
        "expand",
        lambda x: op("expand", {"X": x}, expand_times=[2, 3]),
        real(N, 2),
        only="legacy",
    ),
    Case(
        "shape.expand_as",
        "expand_as_v2/expand_as",
        lambda x, y: paddle.expand_as(x, y) + y,
        real(3, 1),
        real(2, 3, 4),
    ),
    Case(
        "shape.tile",
        "tile",
        lambda x, times: [x.tile([2, 1, 3]), x.tile([2]), x.tile(times)],
        real(N, 2),
        ints([1, 3], [2, 2]),
    ),
    Case("shape.flip", "flip", lambda x: [x.flip([0]), x.flip([1, -1])], CUBE),
    Case("shape.reverse", "reverse", lambda x: op("reverse", {"X": x}, axis=[0, 2]), CUBE),
    Case(
        "shape.roll", "roll", lambda x: [paddle.roll(x, 2), paddle.roll(x, [1, -7], [1, 2])], CUBE
    ),
    Case("shape.shape", "shape/shape64", lambda x: paddle.shape(x), CUBE),
    Case("shape.shape32", "shape", lambda x: _C_ops.shape(x), CUBE, only="pir"),
    Case("shape.numel", "size/numel", lambda x: paddle.numel(x), CUBE),
    Case(
        "shape.full",
        "fill_constant/full",
        lambda x: [
            x + paddle.full([3, 1], 2.5),
            paddle.full([2], -7, "int64"),
            paddle.full([], True, "bool"),
        ],
        CUBE,
        constant=True,
    ),
    Case(
        "shape.full_computed",
        "fill_constant/full_with_tensor",
        lambda s, v: paddle.full(s, v, "float32"),
        ints([2, 3], [4, 1]),
        given([1.5], [-2]),
    ),
    Case(
        "shape.full_like",
        "fill_any_like/full_like",
        lambda x: [paddle.full_like(x, 2.5), paddle.ones_like(x, "int64")],
        CUBE,
        constant=True,
    ),
    Case(
        "shape.zeros_like",
        "fill_zeros_like",
        lambda x: op("fill_zeros_like", {"X": x}),
        CUBE,
        only="legacy",
        constant=True,
    ),
    Case(
        "shape.full_batch_size_like",
        "fill_constant_batch_size_like",
        lambda x: op(
            "fill_constant_batch_size_like",
            {"Input": x},
            shape=[2, -1],
            input_dim_idx=2,
            output_dim_idx=1,
            value=1.5,
            dtype=5,
        ),
        CUBE,
        only="legacy",
        constant=True,
    ),
    Case(
        "shape.empty",
        "empty",
        lambda x: (
            paddle.assign(x, paddle.empty([2, 3]))
            * paddle.numel(paddle.empty([4])).astype("float32")
        ),
        real(2, 3),
        note="Only the size of the empty tensor is read.",
    ),
    Case(
        "shape.arange",
        "range/arange/range_v2",
        lambda start, end, step: paddle.arange(start, end, step, "int64"),
        ints([1], [9], "int64"),
        ints([8], [-2], "int64"),
        ints([2], [-3], "int64"),
    ),
    Case(
        "shape.linspace",
        "linspace",
        lambda start, stop, num: paddle.linspace(start, stop, num),
        given([-1], [5]),
        given([2], [0]),
        ints([7], [4]),
    ),
    Case("shape.eye", "eye", lambda x: x + paddle.eye(3, 4), real(N, 3, 4)),
    Case("shape.meshgrid", "meshgrid", lambda x, y: paddle.meshgrid(x, y), real(N), real(L)),
    Case(
        "shape.triangles",
        "tril_triu/tril tril_triu/triu",
        lambda x: [paddle.tril(x), paddle.tril(x, -1), paddle.triu(x, 1)],
        CUBE,
    ),
    Case(
        "shape.repeat_interleave",
        "repeat_interleave",
        lambda x: paddle.repeat_interleave(x, 2, 1),
        CUBE,
    ),
    Case(
        "shape.repeat_interleave_tensor",
        "repeat_interleave/repeat_interleave_with_tensor_index",
        lambda x, times: paddle.repeat_interleave(x, times, 1),
        CUBE,
        ints([2, 1, 3], [1, 4, 1]),
    ),
    *[
        Case(
            f"shape.{kind}",
            kind,
            lambda x, y, kind=kind: op(kind, {"X": [x, y]}, start_index=1, length=3),
            real(N, 6),
            real(N, 6),
            only="legacy",
        )
        for kind in ("partial_concat", "partial_sum")
    ],
    Case(
        "shape.share_data",
        "share_data/share_data_",
        lambda x: op("share_data" if LEGACY else "share_data_", {"X": x * 2}) + x,
        CUBE,
    ),
    Case(
        "shape.other_spellings",
        "share_data assign_value",
        lambda x: (
            _C_ops.share_data(x * 2)
            + _C_ops.assign_value([3], paddle.float32, [1.5, 2.0, -3.0], paddle.CPUPlace())
        ),
        real(N, 3),
        only="pir",
        note="The forms that do not write in place.",
    ),
    Case("shape.memcpy", "memcpy", lambda x: op("memcpy", {"X": x}, dst_place_type=0) * 2, CUBE),
    Case("shape.print", "print", lambda x: paddle.static.Print(x, summarize=1) * 2, real(N)),
    Case(
        "shape.gaussian",
        "gaussian_random/gaussian",
        lambda x: x + paddle.normal(1.5, 0.0, [3, 1]),
        CUBE,
        note="Zero deviation.",
    ),
    Case(
        "shape.uniform",
        "uniform_random/uniform",
        lambda x: x + paddle.uniform([3, 1], min=2.1, max=2.9).floor(),
        CUBE,
        note="Every draw has the same floor.",
    ),
    Case(
        "shape.multinomial",
        "multinomial",
        lambda p: paddle.multinomial(p, 1),
        given(np.eye(4)[[2, 0]], np.eye(4)[[1, 3, 0]]),
        note="All the mass is on one class.",
    ),
    Case(
        "shape.seeded_uniform",
        "uniform_random/uniform",
        lambda s: [paddle.uniform(s, dtype, -0.5, 1.5, 42) for dtype in ("float32", "float64")],
        ints([2, 3], [20, 17]),
        tol=0,
        note="Bit for bit, and past the generator's first refill.",
    ),
    Case(
        "shape.seeded_gaussian",
        "gaussian_random/gaussian",
        lambda s: [
            paddle.tensor.random.gaussian(s, 0.3, 2.1, 7, dtype) for dtype in ("float32", "float64")
        ],
        ints([1, 3], [20, 17]),
    ),
    Case(
        "shape.certain_draws",
        "bernoulli randint randperm multinomial",
        unseeded,
        CUBE,
        constant=True,
        note="Each result is the same for any draw.",
    ),
    Case(
        "shape.arange_fractions",
        "range/arange",
        lambda end, x: [
            paddle.arange(0.3, end, 0.1, "float32"),
            paddle.arange(0, 2.1, 0.3, "float32"),
            paddle.arange(-1.5, 4, 1.5, "int64"),
            paddle.arange(paddle.shape(x)[0], dtype="float32"),
        ],
        given([2.05], [30.05]),
        real(L),
        note="Bounds are cast first, and steps add up in the dtype.",
    ),
    Case(
        "shape.reshape_codes",
        "reshape2/reshape expand_v2/expand",
        lambda x, s, t: [x.reshape(s), x[:, :1].expand(t)],
        CUBE,
        ints([0, -1, 1], [-1, 0, 2]),
        ints([-1, 2, 5], [3, -1, -1]),
        note="0 and -1 arrive as data.",
    ),
    Case(
        "shape.empty_operands",
        "reshape concat tile roll",
        lambda x, y: [
            x.reshape([0, -1]),
            paddle.concat([x, y], 1),
            y.reshape([0, 3]),
            y.tile([2, 1, 1]),
            paddle.roll(x, 2, 0),
        ],
        real((0, 2), 3, 2),
        real((0, 2), 0, 2),
        only="pir",
        constant=True,
    ),
    Case(
        "shape.diagonals",
        "diag_v2/diag diagonal",
        lambda x, v: [
            paddle.diagonal(x, 1, 2, 0),
            paddle.diag(x[0], -1),
            paddle.diag(v, 2, 1.5),
            paddle.diag(v, -1),
        ],
        CUBE,
        real(N),
    ),
    Case(
        "shape.broadcast_tensors",
        "broadcast_tensors",
        lambda x, y: paddle.broadcast_tensors([x, y]),
        real(2, 1, 4),
        real(3, 1),
    ),
    Case(
        "shape.sequence_mask",
        "sequence_mask",
        lambda n: [
            paddle.nn.functional.sequence_mask(n),
            paddle.nn.functional.sequence_mask(n, 3, "float32"),
        ],
        index(L, below=6),
    ),
    Case(
        "shape.empty_like",
        "empty_like",
        lambda x: paddle.shape(_C_ops.empty_like(x, paddle.int32, paddle.CPUPlace())),
        CUBE,
        only="pir",
    ),
    Case("shape.full_in_place", "full_", overwritten, real(1), only="pir", prune=False),
]
