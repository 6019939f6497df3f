# Normalisation and dropout

- op: batch_norm
  doc: Normalises each channel by its running mean and variance, then scales and shifts it.
  operands:
    x: Tensor
    running_mean: Tensor
    running_var: Tensor
    weight: optional Tensor
    bias: optional Tensor
  attrs:
    epsilon: {type: float, default: 1.0e-5}
    data_format: &layout
      {type: str, default: NCHW, choices: [NCHW, NHWC, NCDHW, NDHWC, AnyLayout]}
    use_global_stats: {type: bool, default: false}
    trainable_statistics: {type: bool, default: false}
  legacy:
    op: [batch_norm, sync_batch_norm]
    running_mean: Mean
    running_var: Variance
    weight: Scale
    data_format: data_layout
    out: Y
  # What batch_norm_ overwrites is the running statistics, not x.
  pir: {op: [batch_norm, sync_batch_norm], in_place: null}
  ignored:
    momentum: matters to training only
    MomentumTensor: matters to training only
  fixed: {fuse_with_relu: false}
  notes: >-
    With trainable_statistics and without use_global_stats, which is how a layer built with
    `use_global_stats=False` is saved, the statistics are those of the batch.

- op: layer_norm
  doc: Normalises over the axes from begin_norm_axis on, then scales and shifts each element.
  operands: {x: Tensor, weight: optional Tensor, bias: optional Tensor}
  attrs:
    epsilon: {type: float, default: 1.0e-5}
    begin_norm_axis: {type: int, default: -1}
  legacy: {weight: Scale, out: Y, defaults: {begin_norm_axis: 1}}

- op: group_norm
  doc: Normalises each sample's groups of channels, then scales and shifts each channel.
  operands: {x: Tensor, weight: optional Tensor, bias: optional Tensor}
  attrs:
    num_groups: int
    epsilon: {type: float, default: 1.0e-5}
    data_format: *layout
  legacy: {weight: Scale, num_groups: groups, data_format: data_layout, out: Y}
  pir: {num_groups: groups, data_format: [data_format, data_layout]}

- op: instance_norm
  doc: Normalises each channel of each sample, then scales and shifts it.
  operands: {x: Tensor, weight: optional Tensor, bias: optional Tensor}
  attrs:
    epsilon: {type: float, default: 1.0e-5}
  legacy: {weight: Scale, out: Y}

- op: data_norm
  doc: Normalises the columns of a matrix by accumulated counts, sums and sums of squares.
  operands:
    x: Tensor
    batch_size: Tensor
    batch_sum: Tensor
    batch_square_sum: Tensor
    weight: optional Tensor
    bias: optional Tensor
  attrs:
    slot_dim: {type: int, default: -1}
    enable_scale_and_shift: {type: bool, default: false}
  legacy: {weight: scale_w, bias: bias, out: Y}
  pir: false
  ignored:
    epsilon: matters to training only
    summary_decay_rate: matters to training only
    sync_stats: matters to training only
    data_layout: a matrix has one layout
  notes: With slot_dim, each run of that many columns is zero in the rows where it starts with zero.

- op: affine_channel
  doc: Scales and shifts each channel.
  operands: {x: Tensor, scale: Tensor, bias: Tensor}
  attrs: {data_format: *layout}
  legacy: {data_format: data_layout, defaults: {data_format: AnyLayout}}
  pir: {data_format: data_layout}
  notes: Unlike elsewhere, AnyLayout puts the channels last.

- op: local_response_norm
  doc: x / (k + alpha * s) ** beta, where s sums the squares of `size` neighbouring channels.
  operands: {x: Tensor}
  attrs:
    size: {type: int, default: 5}
    alpha: {type: float, default: 1.0e-4}
    beta: {type: float, default: 0.75}
    k: {type: float, default: 1.0}
    data_format: *layout
  legacy: {op: lrn, size: n, defaults: {k: 2.0}}
  pir: {op: lrn, size: n, results: [out, _]}

- op: dropout
  doc: "Dropout at inference: x itself, or x * (1 - p) unless the mode is upscale_in_train."
  operands: {x: Tensor}
  attrs:
    p: {type: float, default: 0.5, or_tensor: true}
    mode:
      type: str
      default: upscale_in_train
      choices: [upscale_in_train, downscale_in_infer, downgrade_in_infer]
  legacy: {p: dropout_prob, mode: dropout_implementation, defaults: {mode: downgrade_in_infer}}
  pir: {operands: [x, _, p]}
  ignored:
    Seed: matters to training only
    seed: matters to training only
    fix_seed: matters to training only
