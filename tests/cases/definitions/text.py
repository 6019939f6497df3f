"""Decoding, graphs and recommendation."""

import paddle
import paddle.nn.functional as F
from paddle import geometric

from blocks import N, index, ints, op, positive, real, weight
from export import LEGACY, Case

LENGTHS = ints([[5], [3]], [[2], [5], [4]], "int64")


def decoders(ids, parents, emission, tokens, lengths):
    tags = {"Emission": emission, "Transition": weight(6, 4), "Label": None, "Length": lengths}
    rows = {"Input": tokens, "InputLength": lengths}
    pairs = {"Hyps": tokens, "Refs": tokens[:, 1:] % 2, "HypsLength": lengths[:, 0]}
    pairs["RefsLength"] = lengths[:, 0] - 1
    aligned = "Output:int64 OutputLength:int64"
    return [
        F.gather_tree(ids, parents),
        op("crf_decoding", tags, "ViterbiPath:int64"),
        op("crf_decoding", tags | {"Label": tokens}, "ViterbiPath:int64"),
        op("ctc_align", rows, aligned, blank=0, merge_repeated=True, padding_value=-1),
        op("ctc_align", rows, aligned, blank=2, merge_repeated=False, padding_value=7),
        op("edit_distance", pairs, "SequenceNum:int64 Out", normalized=True),
    ]


def attention(x, scores, prior):
    return [
        op("add_position_encoding", {"X": x}, alpha=0.5, beta=2.0),
        op("add_position_encoding", {"X": x[:, :, :2]}, alpha=1.0, beta=1.0),
        F.label_smooth(x, epsilon=0.2),
        F.label_smooth(x, prior, 0.1),
        op("cvm", {"X": x[0] + 3, "CVM": x[0, :, :2]}, "Y", use_cvm=True),
        op("cvm", {"X": x[0], "CVM": x[0, :, :2]}, "Y", use_cvm=False),
        scores * 2 if LEGACY else paddle.incubate.softmax_mask_fuse(scores, scores[:, :1] * 3),
    ]


def messages(x, edges, source, target, size):
    ends = source, target
    return [
        *(geometric.send_u_recv(x, *ends, how) for how in ("sum", "mean", "max")),
        geometric.send_u_recv(x, *ends, "min", out_size=size),
        geometric.send_ue_recv(x, edges, *ends, "mul", "max", out_size=7),
        geometric.send_ue_recv(x, edges[:, 0], *ends, "add", "mean"),
        geometric.send_uv(x, x[:, :1] * 2, *ends, "mul"),
        geometric.segment_mean(edges, ids := paddle.sort(target)),
        geometric.segment_max(edges, ids),
    ]


def numbering(nodes, neighbours, counts, tree):
    shards = {"index_num": 20, "nshards": 3, "shard_id": 1, "ignore_value": -1}
    dtype = 3 if LEGACY else paddle.base.core.DataType.INT64
    return [
        *geometric.reindex_graph(nodes, neighbours, counts),
        paddle.shard_index(neighbours.unsqueeze(1), **shards),
        op(
            "tdm_child",
            {"X": counts.unsqueeze(1), "TreeInfo": tree},
            "Child:int64 LeafMask:int64",
            child_nums=2,
            dtype=dtype,
        ),
    ]


TREE = [[0, 0, 0, 1, 2], [0, 1, 0, 3, 4], [0, 1, 0, 4, 0], [7, 2, 1, 0, 0], [9, 2, 1, 0, 0]]
CASES = [
    Case(
        "text.decoders",
        "gather_tree crf_decoding ctc_align edit_distance",
        decoders,
        index((4, 6), N, 3, below=9),
        index((4, 6), N, 3, below=3),
        real(N, 5, 4),
        index(N, 5, below=3),
        LENGTHS,
    ),
    Case(
        "text.attention",
        "add_position_encoding label_smooth cvm",
        attention,
        real(N, 3, 6),
        real(1, 2, 3, 5),
        positive(1, 6),
    ),
    Case(
        "text.messages",
        "segment_pool",
        messages,
        real(5, 2, 3),
        real((6, 9), 2, 1),
        index((6, 9), below=5),
        index((6, 9), below=5),
        ints([6], [8]),
    ),
    Case(
        "text.numbering",
        "shard_index tdm_child",
        numbering,
        ints([4, 9, 2], [7, 1], "int64"),
        ints([8, 9, 0, 4, 8, 13], [3, 7, 19, 3], "int64"),
        ints([2, 3, 1], [0, 4]),
        ints(TREE, TREE),
    ),
]
