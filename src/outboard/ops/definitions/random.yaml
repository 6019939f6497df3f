# Random numbers

- op: uniform
  doc: Numbers drawn evenly from [min, max).
  attrs:
    shape: {type: ints, or_tensor: true}
    dtype: {type: dtype, default: float32}
    min: {type: float, default: -1.0, or_tensor: true}
    max: {type: float, default: 1.0, or_tensor: true}
    seed: {type: int, default: 0}
  legacy: {op: uniform_random, shape: [ShapeTensor, ShapeTensorList, shape]}
  fixed: {diag_num: 0}
  ignored: {diag_step: has no effect while diag_num is 0, diag_val: has no effect while diag_num is 0}
  notes: A seed gives Paddle's numbers, the same on each call. Seed 0 gives fresh ones, which are not Paddle's.

- op: gaussian
  doc: Numbers drawn from a normal distribution.
  attrs:
    shape: {type: ints, or_tensor: true}
    mean: {type: float, default: 0.0}
    std: {type: float, default: 1.0}
    seed: {type: int, default: 0}
    dtype: {type: dtype, default: float32}
  legacy: {op: gaussian_random, shape: [ShapeTensor, ShapeTensorList, shape]}
  notes: A seed gives the numbers of Paddle on Linux, bit for bit and the same on each call. Seed 0 gives fresh ones.

- op: randint
  doc: Integers drawn evenly from [low, high).
  attrs:
    low: int
    high: int
    shape: {type: ints, or_tensor: true}
    dtype: {type: dtype, default: int64}
  legacy: {shape: [ShapeTensor, ShapeTensorList, shape]}
  fixed: {seed: 0}

- op: randperm
  doc: The numbers from 0 to n - 1 in a random order.
  attrs:
    n: int
    dtype: {type: dtype, default: int64}
  fixed: {seed: 0}

- op: bernoulli
  doc: 1 with probability x, and otherwise 0.
  operands: {x: Tensor}

- op: multinomial
  doc: Positions along the last axis, drawn in proportion to x.
  operands: {x: Tensor}
  attrs:
    num_samples: {type: int, default: 1, or_tensor: true}
    replacement: {type: bool, default: false}
  notes: Outboard does not check that the weights are valid, or that enough of them are positive.

- op: uniform_inplace
  doc: "`uniform`, in the shape and dtype of x."
  operands: {x: Tensor}
  attrs:
    min: {type: float, default: -1.0}
    max: {type: float, default: 1.0}
    seed: {type: int, default: 0}
  legacy: {op: uniform_random_inplace}
  fixed: {diag_num: 0}
  ignored: &no_diagonal
    diag_step: has no effect while diag_num is 0
    diag_val: has no effect while diag_num is 0

- op: uniform_random_batch_size_like
  doc: "`uniform`, in a shape that takes one of its sizes from x."
  operands: {x: Tensor}
  attrs:
    shape: ints
    input_dim_idx: {type: int, default: 0}
    output_dim_idx: {type: int, default: 0}
    min: {type: float, default: -1.0}
    max: {type: float, default: 1.0}
    seed: {type: int, default: 0}
    dtype: {type: dtype, default: float32}
  legacy: {x: Input}
  fixed: {diag_num: 0}
  ignored: *no_diagonal

- op: gaussian_inplace
  doc: "`gaussian`, in the shape and dtype of x."
  operands: {x: Tensor}
  attrs:
    mean: {type: float, default: 0.0}
    std: {type: float, default: 1.0}
    seed: {type: int, default: 0}
  legacy: {x: x, out: out}

- op: truncated_gaussian_random
  doc: Numbers from a normal distribution, but only from `a` to `b`, or by default within two deviations.
  attrs:
    shape: ints
    mean: {type: float, default: 0.0}
    std: {type: float, default: 1.0}
    seed: {type: int, default: 0}
    a: optional float
    b: optional float
    dtype: {type: dtype, default: float32}
  notes: A seed gives Paddle's numbers, to rounding.

- op: exponential
  doc: Waiting times at the rate `lam`, in the shape and dtype of x.
  operands: {x: Tensor}
  attrs:
    lam: {type: float, default: 1.0}
  legacy: {lam: lambda}
