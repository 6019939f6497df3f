# Losses

- op: cross_entropy_with_softmax
  doc: The softmax along an axis, and its cross entropy with class numbers or soft labels.
  operands: {logits: Tensor, label: Tensor}
  attrs:
    soft_label: {type: bool, default: false}
    use_softmax: {type: bool, default: true}
    ignore_index: {type: int, default: -100}
    axis: {type: int, default: -1}
  results: {softmax: Tensor, loss: Tensor}
  legacy: {op: softmax_with_cross_entropy}
  ignored: {numeric_stable_mode: Paddle's CPU kernel is always stable}
  notes: >-
    A logit counts as at most 64 below the largest, which caps the loss. Without use_softmax the
    inputs are probabilities, and the logarithm of 0 counts as -1e20.
