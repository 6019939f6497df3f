"""Operators that stay out, each with the reason and the way out."""

from __future__ import annotations

from dataclasses import dataclass
from fnmatch import fnmatchcase


@dataclass(frozen=True)
class Refusal:
    # Names in any format, in which * stands for anything.
    patterns: str
    reason: str
    way_out: str


REFUSALS = (
    Refusal(
        "sequence_* lod_* *_lod_tensor* *_seqpool_* *_seq_pool max_sequence_len "
        "beam_search beam_search_decode lstm lstmp gru attention_lstm row_conv "
        "match_matrix_tensor pyramid_hash linear_chain_crf",
        "it works on LoD sequences, whose lengths travel hidden beside a tensor",
        "Pad the sequences and use layers that take their lengths, such as paddle.nn.LSTM and "
        "paddle.nn.BeamSearchDecoder",
    ),
    Refusal(
        "graph_khop_sampler graph_sample_neighbors weighted_sample_neighbors tdm_sampler "
        "shuffle_batch",
        "it samples the data that a model is given",
        "Sample before the model, and feed it the result",
    ),
    Refusal(
        "read_file decode_jpeg",
        "a model may not open files or decode pictures",
        "Decode the picture in your program, and export the model with the pixels as its input",
    ),
    Refusal(
        "faster_tokenizer hash",
        "it turns text or raw keys into ids",
        "Do that before the model, and export the model with the ids as its input",
    ),
    Refusal(
        "fused_* fusion_* fc multihead_matmul skip_layernorm gemm_epilogue conv2d_fusion multi_gru "
        "quantize dequantize requantize onednn_* *_xpu",
        "Paddle's optimiser or a fused layer wrote it, for one back end",
        "Use the model as paddle.jit.save writes it from plain layers. Outboard fuses by itself",
    ),
    Refusal(
        "as_strided view_shape view_dtype tensor_unfold",
        "it makes a view of memory, which only Paddle's eager mode can run",
        "Use reshape, slicing or cast instead",
    ),
    Refusal(
        "margin_cross_entropy batch_fc rank_attention correlation",
        "Paddle has it for GPUs only",
        "Write it with plain operators, or export the model without it",
    ),
    Refusal(
        "gru_unit lstm_unit lookup_table_dequant",
        "it belongs to Paddle 1's fluid layers",
        "Use paddle.nn.GRUCell, paddle.nn.LSTMCell or paddle.nn.Embedding",
    ),
    Refusal(
        "QLinear* com.microsoft.QLinear* com.microsoft.QGemm",
        "it is a quantised layer in ONNX Runtime's operator format",
        "Quantise with QuantFormat.QDQ, or with outboard quantize",
    ),
    Refusal(
        "DynamicQuantizeLinear MatMulInteger ConvInteger",
        "it belongs to dynamic quantisation",
        "Use the float model, with the precision fast or with outboard quantize",
    ),
    Refusal(
        "py_func",
        "it calls a Python function, which the file does not hold",
        "Write the function with Paddle's operators, or as a custom operator",
    ),
    Refusal(
        "*_grad create_array_like",
        "it belongs to a backward pass",
        "Export the forward pass alone, and take its derivative with outboard.grad",
    ),
)


def refusal_of(operator: str) -> Refusal | None:
    names = operator, operator.removesuffix("_")
    for refusal in REFUSALS:
        if any(fnmatchcase(name, p) for p in refusal.patterns.split() for name in names):
            return refusal
    return None
