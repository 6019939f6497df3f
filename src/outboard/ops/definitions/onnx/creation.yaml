# New tensors

- op: ConstantOfShape
  doc: A tensor full of one value, by default 0 in float32.
  operands: {shape: Tensor, value: optional Tensor}
  inputs: [shape]
  or_attributes: [value]

- op: Range
  doc: The numbers from `start`, `delta` apart, that come before `limit`.
  operands: {start: Tensor, limit: Tensor, delta: Tensor}

- op: EyeLike
  family: Unary
  doc: A matrix of the shape of x, with ones on diagonal k.
  attrs:
    dtype: optional dtype
    k: {type: int, default: 0}

- op: OneHot
  doc: A new axis of `depth` classes, with the second of `values` at each index and the first elsewhere.
  operands: {indices: Tensor, depth: Tensor, values: Tensor}
  attrs:
    axis: {type: int, default: -1}

- family: Draw
  attrs:
    dtype: optional dtype
    seed: {type: float, default: 0.0}
  notes: As in Paddle, a seed other than 0 gives the same numbers on every run.

- op: RandomUniform
  family: Draw
  doc: Uniform numbers.
  attrs:
    shape: ints
    low: {type: float, default: 0.0}
    high: {type: float, default: 1.0}

- op: RandomUniformLike
  family: Draw
  doc: Uniform numbers in the shape of x.
  operands: {x: Tensor}
  attrs:
    low: {type: float, default: 0.0}
    high: {type: float, default: 1.0}

- op: RandomNormal
  family: Draw
  doc: Normal numbers.
  attrs:
    shape: ints
    mean: {type: float, default: 0.0}
    scale: {type: float, default: 1.0}

- op: RandomNormalLike
  family: Draw
  doc: Normal numbers in the shape of x.
  operands: {x: Tensor}
  attrs:
    mean: {type: float, default: 0.0}
    scale: {type: float, default: 1.0}
