# Text and decoding

- op: gather_tree
  doc: The whole sequences of a beam search, from each step's ids and parent beams, all [time, batch, beams].
  operands: {ids: Tensor, parents: Tensor}

- op: top_p_sampling
  doc: Draws a token from the likeliest ones, whose chances sum to `ps`. It also gives the k likeliest.
  operands: {x: Tensor, ps: Tensor, threshold: optional Tensor, topp_seed: optional Tensor}
  attrs:
    seed: {type: int, default: -1}
    k: {type: int, default: 0}
    mode: {type: str, default: truncated}
  results: {out: Tensor, ids: Tensor, topk_scores: Tensor, topk_ids: Tensor}
  legacy: {x: x, ps: ps, threshold: threshold, out: out, ids: ids}
  notes: >-
    Paddle runs it on a GPU only, so a `seed` from 0 on repeats its draws but does not give
    Paddle's, and `topp_seed` is refused. In the mode truncated, the last token has only the part
    of its chance that lies within `ps`. No token below `threshold` is drawn, but for the likeliest.

- op: gumbel_softmax
  doc: The softmax of x with Gumbel noise, over `temperature`; if `hard`, 1 at its largest element and 0 elsewhere.
  operands: {x: Tensor}
  attrs:
    temperature: {type: float, default: 1.0}
    hard: {type: bool, default: false}
    axis: {type: int, default: -1}

- op: crf_decoding
  doc: The best tags of [batch, time, tags] under a linear CRF, padded with 0, or whether each equals `label`.
  operands: {emission: Tensor, transition: Tensor, label: optional Tensor, length: optional Tensor}
  legacy: {out: ViterbiPath}
  notes: The first two rows of `transition` are for the start and the end. `length` is required.

- op: ctc_align
  doc: Each row without its blanks and repeats, padded, and the new lengths.
  operands: {x: Tensor, input_length: optional Tensor}
  attrs:
    blank: {type: int, default: 0}
    merge_repeated: {type: bool, default: true}
    padding_value: {type: int, default: 0}
  results: {output: Tensor, output_length: Tensor}
  legacy: {x: Input}
  notes: "`input_length` is required."

- op: edit_distance
  doc: The number of pairs of rows, and the Levenshtein distance of each, perhaps over the reference's length.
  operands: {hyps: Tensor, refs: Tensor, hyps_length: optional Tensor, refs_length: optional Tensor}
  attrs:
    normalized: {type: bool, default: false}
  results: {sequence_num: Tensor, out: Tensor}
  notes: Both lengths are required.

- op: add_position_encoding
  doc: alpha * x + beta * the sines and cosines of each position, for [batch, time, features].
  operands: {x: Tensor}
  attrs:
    alpha: {type: float, default: 1.0}
    beta: {type: float, default: 1.0}

- op: label_smooth
  doc: (1 - epsilon) * label + epsilon * `prior_dist`, which by default is uniform over the last axis.
  operands: {label: Tensor, prior_dist: optional Tensor}
  attrs:
    epsilon: {type: float, default: 0.0}
  legacy: {label: X}

- op: fused_softmax_mask
  doc: softmax(x + mask) along the last axis.
  operands: {x: Tensor, mask: Tensor}

- op: fused_softmax_mask_upper_triangle
  doc: The softmax along the last axis, in which no row sees a later column.
  operands: {x: Tensor}
