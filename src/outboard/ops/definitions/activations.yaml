# Activations

- op: relu
  family: Unary
  doc: x where it is positive, otherwise 0. NaN gives 0.

- op: relu6
  family: Unary
  doc: x clipped to [0, threshold].
  attrs:
    threshold: {type: float, default: 6.0}
  notes: A file from Paddle 2.6 on uses 6, whatever threshold it holds.

- op: leaky_relu
  family: Unary
  doc: x where it is positive, otherwise negative_slope * x.
  attrs:
    negative_slope: {type: float, default: 0.01}
  legacy: {negative_slope: alpha, defaults: {negative_slope: 0.02}}
  notes: A file from Paddle 1 gives the larger of the two, which differs for a slope above 1.

- op: prelu
  doc: A leaky ReLU with one slope for all elements, for each channel or for each element.
  operands: {x: Tensor, alpha: Tensor}
  attrs:
    data_format:
      {type: str, default: NCHW, choices: [NC, NCL, NCHW, NCDHW, NLC, NHWC, NDHWC]}
    mode: {type: str, default: all, choices: [all, channel, element]}

- op: rrelu
  family: Unary
  doc: A leaky ReLU whose slope is the mean of lower and upper.
  attrs:
    lower: {type: float, default: 0.125}
    upper: {type: float, default: 0.3333333333333333}

- op: thresholded_relu
  family: Unary
  doc: x where it exceeds the threshold, otherwise value.
  attrs:
    threshold: {type: float, default: 1.0}
    value: {type: float, default: 0.0}

- op: elu
  family: Unary
  doc: x where it is positive, otherwise alpha * (exp(x) - 1).
  attrs:
    alpha: {type: float, default: 1.0}
  notes: A file from Paddle 1 adds the curve to relu(x) where it is negative, which differs for a negative alpha.

- op: celu
  family: Unary
  doc: x where it is positive, otherwise alpha * (exp(x / alpha) - 1).
  attrs:
    alpha: {type: float, default: 1.0}

- op: selu
  family: Unary
  doc: scale * elu(x, alpha).
  attrs:
    scale: {type: float, default: 1.0507009873554805}
    alpha: {type: float, default: 1.6732632423543772}

- op: gelu
  family: Unary
  doc: x times the normal distribution function of x, or its approximation by tanh.
  attrs:
    approximate: {type: bool, default: false}

- op: sigmoid
  family: Unary
  doc: 1 / (1 + exp(-x)).

- op: logsigmoid
  family: Unary
  doc: log(sigmoid(x)).

- op: silu
  family: Unary
  doc: x * sigmoid(x).

- op: swish
  family: Unary
  doc: x * sigmoid(beta * x).
  attrs:
    beta: {type: float, default: 1.0}
  notes: A file from Paddle 2.6 on uses 1, whatever beta it holds.

- op: softplus
  family: Unary
  doc: log(1 + exp(beta * x)) / beta, or x where beta * x exceeds the threshold.
  attrs:
    beta: {type: float, default: 1.0}
    threshold: {type: float, default: 20.0}
  ignored:
    fuse_activation_alpha: belongs to a fused activation, which is refused
    fuse_activation_beta: belongs to a fused activation, which is refused
    fuse_activation_scale: belongs to a fused activation, which is refused
  fixed: {fuse_activation_type: ""}

- op: soft_relu
  family: Unary
  doc: log(1 + exp(x)), after clipping x to [-threshold, threshold].
  attrs:
    threshold: {type: float, default: 40.0}
  pir: false

- op: mish
  family: Unary
  doc: x * tanh(softplus(x)).
  attrs:
    threshold: {type: float, default: 20.0}
  pir: {threshold: lambda}
  notes: Below -threshold, a file from before Paddle 2.2 takes exp(x) for softplus(x).

- op: softsign
  family: Unary
  doc: x / (1 + abs(x)).

- op: stanh
  family: Unary
  doc: scale_b * tanh(scale_a * x).
  attrs:
    scale_a: {type: float, default: 0.67}
    scale_b: {type: float, default: 1.7159}

- op: tanh_shrink
  family: Unary
  doc: x - tanh(x).

- op: hardshrink
  family: Unary
  doc: 0 where abs(x) is below the threshold, otherwise x.
  attrs:
    threshold: {type: float, default: 0.5}
  legacy: {op: hard_shrink}
  notes: >-
    At the threshold itself, a file from before Paddle 3.2 gives 0 and a later one gives x. Paddle
    3.1.1 gives x already, but its files cannot be told from those of 3.1.0.

- op: softshrink
  family: Unary
  doc: x moved towards 0 by the threshold, stopping at 0.
  attrs:
    threshold: {type: float, default: 0.5}
  legacy: {threshold: lambda}
  notes: As in Paddle, an infinity gives NaN. So does -inf in `logsigmoid` and `thresholded_relu`.

- op: hardsigmoid
  family: Unary
  doc: slope * x + offset, clipped to [0, 1].
  attrs:
    slope: {type: float, default: 0.1666667}
    offset: {type: float, default: 0.5}
  legacy: {op: hard_sigmoid, defaults: {slope: 0.2}}

- op: hardswish
  family: Unary
  doc: x * clip(x + offset, 0, threshold) / scale.
  attrs:
    threshold: {type: float, default: 6.0}
    scale: {type: float, default: 6.0}
    offset: {type: float, default: 3.0}
  legacy: {op: hard_swish}
  notes: A file from Paddle 2.5 on uses the defaults, whatever values it holds.

- op: hardtanh
  family: Unary
  doc: x clipped to [min, max].
  attrs:
    min: {type: float, default: -1.0}
    max: {type: float, default: 1.0}
  legacy: {op: brelu, min: t_min, max: t_max, defaults: {min: 0.0, max: 24.0}}
  pir: {min: t_min, max: t_max}

- op: maxout
  family: Unary
  doc: The largest of each run of `groups` channels.
  attrs:
    groups: int
    axis: {type: int, default: 1}

- op: softmax
  family: Unary
  doc: exp(x) divided by its sum along an axis.
  attrs:
    axis: {type: int, default: -1}
  ignored: {data_format: selects a device or kernel only}
  notes: As in Paddle's CPU kernel, no element counts as more than 64 below the largest.

- op: log_softmax
  family: Unary
  doc: log(softmax(x)).
  attrs:
    axis: {type: int, default: -1}
  notes: As in Paddle's CPU kernel, no element counts as more than 64 below the largest.
