# Normalisation

- op: BatchNormalization
  doc: Normalises each channel with stored statistics.
  operands: {x: Tensor, scale: Tensor, bias: Tensor, mean: Tensor, variance: Tensor}
  attrs:
    epsilon: {type: float, default: 1.0e-5}
  ignored: {momentum: matters to training only}
  fixed: {spatial: 1, training_mode: 0}

- op: InstanceNormalization
  doc: Normalises each channel of each sample.
  operands: {x: Tensor, scale: Tensor, bias: Tensor}
  attrs:
    epsilon: {type: float, default: 1.0e-5}

- op: GroupNormalization
  doc: Normalises groups of channels. Before opset 21, a group shares one scale and bias.
  operands: {x: Tensor, scale: Tensor, bias: Tensor}
  attrs:
    num_groups: int
    epsilon: {type: float, default: 1.0e-5}
  fixed: {stash_type: 1}

- op: LayerNormalization
  doc: Normalises over all axes from `axis` on.
  operands: {x: Tensor, scale: Tensor, bias: optional Tensor}
  attrs:
    axis: {type: int, default: -1}
    epsilon: {type: float, default: 1.0e-5}
    num_outputs: int
  results: {out: Tensor, mean: optional Tensor, inverse_deviation: optional Tensor}
  fixed: {stash_type: 1}

- op: LpNormalization
  family: Unary
  doc: Divides by the norm along `axis`, unless that is 0.
  attrs:
    axis: {type: int, default: -1}
    p: {type: int, default: 2, choices: [1, 2]}

- op: LRN
  family: Unary
  doc: Divides by a power of the mean square of `size` neighbouring channels.
  attrs:
    size: int
    alpha: {type: float, default: 0.0001}
    beta: {type: float, default: 0.75}
    bias: {type: float, default: 1.0}
