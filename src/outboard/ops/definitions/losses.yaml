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

- op: bce_loss
  doc: The binary cross entropy of probabilities. No logarithm counts as less than -100.
  operands: {x: Tensor, label: Tensor}

- op: sigmoid_cross_entropy_with_logits
  doc: The binary cross entropy of logits; if `normalize`, over the number of labels that count.
  operands: {x: Tensor, label: Tensor, pos_weight: optional Tensor}
  attrs:
    normalize: {type: bool, default: false}
    ignore_index: {type: int, default: -100}
  legacy: {pos_weight: pos_weight}
  notes: "`pos_weight` scales the term log(1 + exp(-x)), or in a file from Paddle 2, log(1 + exp(-|x|))."

- op: nll_loss
  doc: The weighted, negated element of axis 1 at each label, reduced, and the sum of the weights.
  operands: {x: Tensor, label: Tensor, weight: optional Tensor}
  attrs:
    ignore_index: {type: int, default: -100}
    reduction: {type: str, default: mean, choices: [none, mean, sum]}
  results: {out: Tensor, total_weight: Tensor}
  legacy: {total_weight: Total_weight}

- op: kldiv_loss
  doc: label * (log(label) - x), reduced. With `log_target`, the label is given as its logarithm.
  operands: {x: Tensor, label: Tensor}
  attrs:
    reduction: {type: str, default: mean, choices: [none, mean, sum, batchmean]}
    log_target: {type: bool, default: false}
  legacy: {label: Target, out: Loss}

- op: huber_loss
  doc: Half the square of label - x, continued in a straight line beyond `delta`, and that difference.
  operands: {x: Tensor, label: Tensor}
  attrs: {delta: float}
  results: {out: Tensor, residual: Tensor}
  legacy: {label: Y}

- op: hinge_loss
  doc: max(0, 1 - logits * (2 * labels - 1)).
  operands: {logits: Tensor, labels: Tensor}
  legacy: {out: Loss}

- op: log_loss
  doc: The binary cross entropy of probabilities, with `epsilon` added inside each logarithm.
  operands: {x: Tensor, label: Tensor}
  attrs: {epsilon: float}
  legacy: {x: Predicted, label: Labels, out: Loss}

- op: hsigmoid_loss
  doc: The loss of a hierarchical sigmoid, over a complete binary tree or over each row's `path` and `code`.
  operands:
    {x: Tensor, label: Tensor, w: Tensor, bias: optional Tensor, path: optional Tensor, code: optional Tensor}
  attrs:
    num_classes: {type: int, default: 2}
  legacy: {op: hierarchical_sigmoid, path: PathTable, code: PathCode}
  ignored:
    is_sparse: matters to training only
    remote_prefetch: matters to training only
    trainer_id: matters to training only
    height_sections: matters to training only
    epmap: matters to training only
    table_names: matters to training only
  notes: As in Paddle, each step by which a path is shorter than the longest adds log 2.
