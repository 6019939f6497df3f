"""Indexing and searching."""

import paddle
import paddle.nn.functional as F
from paddle import _C_ops
from paddle.static import setitem

from blocks import (
    CUBE,
    INF,
    NAN,
    H,
    L,
    N,
    W,
    flags,
    given,
    index,
    ints,
    op,
    real,
    tied,
    whole,
)
from export import Case

CASES = [
    Case(
        "index.slice",
        "slice",
        lambda x: [x[:, 1:], x[1:, :, -3:-1], paddle.slice(x, [2], [-100], [100])],
        CUBE,
    ),
    Case("index.slice_drops_axes", "slice", lambda x: [x[0], x[:, -1], x[1, 2, 3]], CUBE),
    Case(
        "index.slice_tensor_bounds",
        "slice",
        lambda x, a, b: paddle.slice(x, [2], [a], [b]),
        CUBE,
        ints([1], [-3]),
        ints([3], [9]),
    ),
    Case(
        "index.strided_slice",
        "strided_slice",
        lambda x: [x[:, ::2], x[..., ::-1], x[:, :, 3:0:-2]],
        CUBE,
        note="Paddle 2.6 writes [::-1] with end -1, meaning the beginning; "
        "3.3 reads that as an empty slice.",
    ),
    Case(
        "index.gather",
        "gather",
        lambda x, i, k: [paddle.gather(x, i, 1), paddle.gather(x, k, 2)],
        CUBE,
        index(L, below=3),
        index(below=4),
    ),
    Case(
        "index.gather_nd",
        "gather_nd",
        lambda x, i, j: [paddle.gather_nd(x, i), paddle.gather_nd(x, j)],
        CUBE,
        index(L, 2, below=2),
        index(N, 2, 3, below=2),
    ),
    Case(
        "index.index_select",
        "index_select",
        lambda x, i: paddle.index_select(x, i, -1),
        CUBE,
        index(H, below=4),
    ),
    Case(
        "index.index_sample",
        "index_sample",
        lambda x, i: paddle.index_sample(x, i),
        real(N, L),
        index(N, 3, below=4),
    ),
    Case(
        "index.take_along_axis",
        "take_along_axis",
        lambda x, i: paddle.take_along_axis(x, i, 1),
        real(3, 5),
        index(3, 2, below=5),
    ),
    *[
        Case(
            f"index.put_along_axis_{how}",
            "put_along_axis",
            lambda x, i, v, how=how: paddle.put_along_axis(x, i, v, 1, how),
            real(2, 5),
            ints([[0, 3], [4, 1]], [[2, 1], [0, 4]], "int64"),
            real(2, 2),
        )
        for how in ("assign", "add")
    ],
    Case(
        "index.scatter",
        "scatter",
        lambda x, i, v: paddle.scatter(x, i, v),
        real(L, 3),
        ints([3, 0], [1, 2, 0], "int64"),
        real(N, 3),
    ),
    Case(
        "index.scatter_nd_add",
        "scatter_nd_add",
        lambda x, i, v: paddle.scatter_nd_add(x, i, v),
        real(L, 3),
        ints([[3, 0], [1, 2]], [[0, 0], [2, 1], [3, 2]], "int64"),
        real(N),
    ),
    Case(
        "index.index_put",
        "index_put",
        lambda x, i, j, v: [paddle.index_put(x, (i, j), v), paddle.index_put(x, (i, j), v, True)],
        real(L, 3),
        ints([3, 0], [1, 2, 0], "int64"),
        index(N, below=3),
        real(N),
    ),
    Case(
        "index.set_value",
        "set_value/set_value_",
        lambda x: setitem(x * 2, (slice(None), 1, slice(1, None, 2)), 7.0),
        CUBE,
    ),
    Case(
        "index.set_value_tensor",
        "set_value/set_value_with_tensor_",
        lambda x, v: setitem(x * 2, (slice(None), slice(0, 2)), v),
        CUBE,
        real(N, 2, L),
    ),
    Case(
        "index.set_value_copy",
        "set_value set_value_with_tensor",
        lambda x, v: [
            _C_ops.set_value(x, [1], [3], [1], [1], [], [], [1], [0.5]),
            _C_ops.set_value_with_tensor(x, v, [0], [3], [2], [1], [], []),
            x * 2,
        ],
        CUBE,
        real(N, 2, L),
        only="pir",
    ),
    Case("index.where", "where", lambda c, x, y: paddle.where(c, x, y), flags(N, 3, L), CUBE, CUBE),
    Case("index.nonzero", "where_index/nonzero", lambda x: paddle.nonzero(x), tied(N, L)),
    Case(
        "index.masked_select",
        "masked_select",
        lambda x, mask: paddle.masked_select(x, mask),
        CUBE,
        flags(N, 3, L),
    ),
    Case("index.one_hot", "one_hot_v2/one_hot", lambda i: F.one_hot(i, 5), index(N, L, below=5)),
    Case(
        "index.argmax",
        "arg_max/argmax",
        lambda x: [x.argmax(1), x.argmax(-1, keepdim=True), x.argmax()],
        tied(N, 3, L),
        note="The first of equal values wins.",
    ),
    Case(
        "index.argmin",
        "arg_min/argmin",
        lambda x: [x.argmin(0), x.argmin(-1, keepdim=True), x.argmin()],
        tied(N, 3, L),
        note="The first of equal values wins.",
    ),
    Case(
        "index.argsort",
        "argsort",
        lambda x: [paddle.argsort(x), paddle.argsort(x, 1, True), paddle.sort(x, 0)],
        CUBE,
    ),
    Case(
        "index.topk",
        "top_k_v2/topk",
        lambda x: [paddle.topk(x, 2), paddle.topk(x, 2, 1, largest=False)],
        CUBE,
    ),
    Case(
        "index.topk_tensor", "top_k_v2/topk", lambda x, k: paddle.topk(x, k), CUBE, ints([3], [1])
    ),
    Case(
        "index.top_k_v1",
        "top_k",
        lambda x: op("top_k", {"X": x}, "Out Indices:int64", k=2),
        real(N, L),
        only="legacy",
    ),
    Case(
        "index.unique",
        "unique",
        lambda x: paddle.unique(x, True, True, True),
        tied(W, dtype="int64"),
    ),
    Case(
        "index.cumsum",
        "cumsum",
        lambda x: [paddle.cumsum(x, 1), paddle.cumsum(x, -1), paddle.cumsum(x)],
        CUBE,
    ),
    Case(
        "index.backward_bounds",
        "strided_slice",
        lambda x: [
            paddle.strided_slice(x, [2], [start], [end], [-1])
            for start, end in [(3, -1), (9, -9), (-9, -1), (-2, 0)]
        ],
        CUBE,
        constant=True,
        note="Paddle 2.6 and 3.3 disagree on the first three.",
    ),
    Case(
        "index.computed_item",
        "slice set_value_",
        lambda x, i: [x[:, i], setitem(x * 2, (slice(None), i), 7.0)],
        CUBE,
        ints(-2, -1, "int64"),
        only="pir",
        note="At -1 Paddle writes nothing.",
    ),
    Case(
        "index.set_value_broadcast",
        "set_value/set_value_with_tensor_",
        lambda x, v: [
            setitem(x * 2, (slice(None), None, -1, slice(None, None, -2)), v[:, None, None]),
            setitem(x * 3, (slice(1, None), slice(1, 2), slice(-3, None)), v[0]),
        ],
        CUBE,
        real(N),
    ),
    Case(
        "index.negative_indices",
        "gather index_select gather_nd scatter",
        lambda x, i: [
            paddle.gather(x, i, 1),
            paddle.index_select(x, i, 2),
            paddle.gather_nd(x, i),
            paddle.scatter(x, i[:1], x[:1] * 2),
        ],
        CUBE,
        ints([-1, -3], [-2, 1]),
        only="pir",
    ),
    Case(
        "index.masked_writes",
        "index_put",
        lambda x, m, v: [
            paddle.index_put(x, (m,), v),
            paddle.index_put(x, (m,), v[:1], True),
            paddle.masked_fill(x, m.unsqueeze(2), 3.0),
        ],
        real(N, 3, 4),
        flags(N, 3),
        real(4),
    ),
    Case(
        "index.put_along_axis_reductions",
        "put_along_axis",
        lambda x, i, v: [
            paddle.put_along_axis(x, i, v, 1, how, include)
            for how in ("mul", "mean", "amax", "amin")
            for include in (True, False)
        ],
        whole(3, 5),
        index(3, 4, below=5),
        whole(3, 4),
        note="A mean of integers rounds towards zero in Paddle 2.6, and down in 3.3.",
    ),
    Case(
        "index.index_add",
        "index_add",
        lambda x, i, v: paddle.index_add(x, i, 1, v),
        CUBE,
        index(4, below=3),
        real(N, 4, L),
    ),
    Case(
        "index.extremes_edges",
        "arg_max/argmax arg_min/argmin",
        lambda x, y: [
            x.argmax(),
            x.argmin(),
            y.argmax(0, keepdim=True),
            paddle.topk(x, 1)[1],
            paddle.topk(x, 1, largest=False)[1],
        ],
        given([1, NAN, 3, 0], [NAN, 2, -INF]),
        real(),
        constant=True,
        note="argmax passes over NaN; topk takes it for the largest.",
    ),
    Case(
        "index.kthvalue",
        "kthvalue",
        lambda x: [paddle.kthvalue(x, 2), paddle.kthvalue(x, 3, 1, True)],
        CUBE,
    ),
    Case(
        "index.searchsorted",
        "searchsorted",
        lambda x, v, w: [
            paddle.searchsorted(paddle.sort(x), v),
            paddle.searchsorted(paddle.sort(x[0]), w, True, True),
        ],
        tied(N, H),
        tied(N, 3),
        given([NAN, INF, -INF, 0], [-3, 1, 2]),
    ),
    Case(
        "index.unique_slices",
        "unique",
        lambda x: paddle.unique(paddle.concat([x, x[..., :2]], 2), True, True, True, 2),
        index(3, 3, H, below=2),
    ),
    Case(
        "index.unique_unsorted",
        "unique",
        lambda x: op("unique", {"X": x}, "Out:int64 Index:int32", dtype=2),
        tied(W, dtype="int64"),
        only="legacy",
    ),
]
