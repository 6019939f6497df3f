# Other layers

- op: spectral_norm
  doc: A weight divided by its largest singular value, which power iteration from u and v estimates.
  operands: {weight: Tensor, u: Tensor, v: Tensor}
  attrs:
    dim: {type: int, default: 0}
    power_iters: {type: int, default: 1}
    eps: {type: float, default: 1.0e-12}
  notes: The derivative follows the iteration too, where Paddle's takes its vectors for constants.

- op: bilinear
  doc: For each row of x and y, and each matrix W of the weight, x @ W @ y plus the bias.
  operands: {x: Tensor, y: Tensor, weight: Tensor, bias: optional Tensor}
  legacy: {op: bilinear_tensor_product}
