# Statistics

- family: Middle
  operands: {x: Tensor}
  attrs:
    axis: {type: ints, default: []}
    keepdim: {type: bool, default: false}
    mode: {type: str, default: avg, choices: [avg, min]}
  results: {out: Tensor, indices: Tensor}

- op: median
  family: Middle
  doc: The mean of the two middle elements over some axes, or the smaller, and where they are. Any NaN gives NaN.
  legacy: false

- op: nanmedian
  family: Middle
  doc: The median of the elements that are not NaN. If there is none, its position is -1.
  legacy: {indices: MedianIndex, defaults: {keepdim: true}}

- op: mode
  doc: The smallest of the most frequent elements along an axis, and its last position.
  operands: {x: Tensor}
  attrs:
    axis: {type: int, default: -1}
    keepdim: {type: bool, default: false}
  results: {out: Tensor, indices: Tensor}
  notes: On an axis longer than 16, Paddle may give any of its positions.

- family: Spread
  operands: {x: Tensor}
  attrs:
    axis: {type: ints, default: []}
    keepdim: {type: bool, default: false}
  legacy: false

- op: var
  family: Spread
  doc: The sum of squared deviations from the mean, over their number less `correction`.
  attrs:
    correction: {type: float, default: 1.0}
  ignored: {unbiased: repeats `correction`}

- op: std
  family: Spread
  doc: The square root of `var`.
  attrs:
    correction: {type: float, default: 1.0}
  ignored: {unbiased: repeats `correction`}

- op: variance
  family: Spread
  doc: The mean of squared deviations from the mean.

- op: nansum
  doc: The sum of the elements that are not NaN.
  operands: {x: Tensor}
  attrs:
    axis: {type: ints, default: []}
    dtype: optional dtype
    keepdim: {type: bool, default: false}
  legacy: false

- op: reduce_as
  doc: x summed over the axes along which `target` would be broadcast to it.
  operands: {x: Tensor, target: Tensor}
  legacy: false

- op: l1_norm
  family: Unary
  doc: The sum of all magnitudes.

- op: squared_l2_norm
  family: Unary
  doc: The sum of all squares, in the shape [1].

- op: clip_by_norm
  family: Unary
  doc: x, scaled down if its 2-norm exceeds `max_norm`.
  attrs: {max_norm: float}

- op: renorm
  family: Unary
  doc: Scales down each slice along `axis` whose p-norm exceeds `max_norm`.
  attrs: {p: float, axis: int, max_norm: float}

- family: RunningExtreme
  operands: {x: Tensor}
  attrs:
    axis: {type: int, default: -1}
    dtype: {type: dtype, default: int64}
  results: {out: Tensor, indices: Tensor}
  legacy: {x: x, out: out, indices: indices}

- op: cummax
  family: RunningExtreme
  doc: The running maximum along an axis, and where it last occurred. NaN wins.

- op: cummin
  family: RunningExtreme
  doc: The running minimum along an axis, and where it last occurred. NaN wins.

- op: logcumsumexp
  doc: log(cumsum(exp(x))) along an axis, without overflow.
  operands: {x: Tensor}
  attrs:
    axis: {type: int, default: -1}
    flatten: {type: bool, default: false}
    exclusive: {type: bool, default: false}
    reverse: {type: bool, default: false}

- op: bincount
  doc: How often each number from 0 on occurs in x, or the sum of its `weights`.
  operands: {x: Tensor, weights: optional Tensor}
  attrs:
    minlength: {type: int, default: 0, or_tensor: true}

- op: histogram
  doc: The counts, weights or densities in equal bins from `min` to `max`, or over the range of x if those are equal.
  operands: {x: Tensor, weight: optional Tensor}
  attrs:
    bins: {type: int, default: 100}
    min: {type: float, default: 0.0}
    max: {type: float, default: 0.0}
    density: {type: bool, default: false}

- op: unique_consecutive
  doc: The first of each run of equal elements, or of slices along `axis`; the run of each; their lengths.
  operands: {x: Tensor}
  attrs:
    return_inverse: {type: bool, default: false}
    return_counts: {type: bool, default: false}
    axis: {type: ints, default: []}
    dtype: {type: dtype, default: int64}
  results: {out: Tensor, inverse: optional Tensor, counts: optional Tensor}
  legacy: {inverse: Index}
