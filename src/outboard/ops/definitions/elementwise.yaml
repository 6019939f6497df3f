# Elementwise arithmetic, comparisons and logic

- op: scale
  doc: x * scale + bias, or (x + bias) * scale.
  operands: {x: Tensor}
  attrs:
    scale: {type: float, default: 1.0, or_tensor: true}
    bias: {type: float, default: 0.0}
    bias_after_scale: {type: bool, default: true}
  act: true
  legacy: {scale: [ScaleTensor, scale]}
  notes: For an integer tensor, scale and bias are truncated first.
