# Activations

- op: Relu
  family: Unary
  doc: x if it is positive, and otherwise 0.
  notes: NaN gives 0, as in Paddle.

- op: LeakyRelu
  family: Unary
  doc: x if it is positive, and otherwise alpha * x.
  attrs:
    alpha: {type: float, default: 0.01}

- op: PRelu
  doc: x if it is positive, and otherwise slope * x.
  operands: {x: Tensor, slope: Tensor}

- op: ThresholdedRelu
  family: Unary
  doc: x if it exceeds alpha, and otherwise 0.
  attrs:
    alpha: {type: float, default: 1.0}

- op: Elu
  family: Unary
  doc: x if it is positive, and otherwise alpha * (exp(x) - 1).
  attrs:
    alpha: {type: float, default: 1.0}

- op: Celu
  family: Unary
  doc: x if it is positive, and otherwise alpha * (exp(x / alpha) - 1).
  attrs:
    alpha: {type: float, default: 1.0}

- op: Selu
  family: Unary
  doc: gamma * Elu(x, alpha).
  attrs:
    alpha: {type: float, default: 1.6732632}
    gamma: {type: float, default: 1.050701}

- op: Gelu
  family: Unary
  doc: x times the normal distribution's function at x.
  attrs:
    approximate: {type: str, default: none, choices: [none, tanh]}

- {op: Sigmoid, family: Unary, doc: 1 / (1 + exp(-x)).}

- op: HardSigmoid
  family: Unary
  doc: alpha * x + beta, kept within 0 and 1.
  attrs:
    alpha: {type: float, default: 0.2}
    beta: {type: float, default: 0.5}

- {op: HardSwish, family: Unary, doc: "x * HardSigmoid(x, 1/6, 1/2)."}
- {op: Softplus, family: Unary, doc: log(1 + exp(x)).}
- {op: Softsign, family: Unary, doc: x / (1 + abs(x)).}
- {op: Mish, family: Unary, doc: x * tanh(Softplus(x)).}

- op: Shrink
  family: Unary
  doc: 0 within `lambd` of zero, and elsewhere x moved towards zero by `bias`.
  attrs:
    bias: {type: float, default: 0.0}
    lambd: {type: float, default: 0.5}

- family: Normalizing
  operands: {x: Tensor}
  attrs: {axis: optional int}

- op: Softmax
  family: Normalizing
  doc: Probabilities over `axis`, by default the last. Before opset 13, over all axes from `axis` on, by default 1.
  notes: As in Paddle, none is below exp(-64) times the largest.

- {op: LogSoftmax, family: Normalizing, doc: "The logarithm of Softmax, with no floor."}

- op: SoftmaxCrossEntropyLoss
  doc: The negative log-probability of each label, over axis 1.
  operands: {scores: Tensor, labels: Tensor, weights: optional Tensor}
  attrs:
    ignore_index: optional int
    reduction: {type: str, default: mean, choices: [none, sum, mean]}
  results: {loss: Tensor, log_prob: Tensor}

- op: Dropout
  doc: A copy, and a mask that is true everywhere.
  notes: "`training_mode` must be false."
  operands: {x: Tensor}
  attrs:
    training_mode: {type: int, default: 0, or_tensor: constant, choices: [0]}
  inputs: [x, _, training_mode]
  results: {out: Tensor, mask: Tensor}
  ignored: {ratio: matters to training only, seed: matters to training only}
