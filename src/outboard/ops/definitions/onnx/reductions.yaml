# Reductions and searches

- family: Reduction
  operands: {x: Tensor}
  attrs:
    axes: {type: ints, default: [], or_tensor: constant}
    keepdims: {type: bool, default: true}
    noop_with_empty_axes: {type: bool, default: false}

- {op: ReduceSum, family: Reduction, doc: The sum.}
- {op: ReduceMean, family: Reduction, doc: The mean.}
- {op: ReduceProd, family: Reduction, doc: The product.}
- {op: ReduceMax, family: Reduction, doc: The largest.}
- {op: ReduceMin, family: Reduction, doc: The smallest.}
- {op: ReduceL1, family: Reduction, doc: The sum of magnitudes.}
- {op: ReduceL2, family: Reduction, doc: The Euclidean norm.}
- {op: ReduceSumSquare, family: Reduction, doc: The sum of squares.}
- {op: ReduceLogSum, family: Reduction, doc: The logarithm of the sum.}
- {op: ReduceLogSumExp, family: Reduction, doc: The logarithm of the sum of exponentials.}

- op: CumSum
  family: Unary
  doc: Running sums.
  attrs:
    axis: {type: int, or_tensor: constant}
    exclusive: {type: bool, default: false}
    reverse: {type: bool, default: false}

- family: Search
  operands: {x: Tensor}
  attrs:
    axis: {type: int, default: 0}
    keepdims: {type: bool, default: true}
    select_last_index: {type: bool, default: false}

- {op: ArgMax, family: Search, doc: The position of the largest.}
- {op: ArgMin, family: Search, doc: The position of the smallest.}

- op: TopK
  family: Unary
  doc: The k largest or smallest, in order, and their positions.
  attrs:
    k: {type: int, or_tensor: true}
    axis: {type: int, default: -1}
    largest: {type: bool, default: true}
  results: {values: Tensor, indices: Tensor}
  ignored: {sorted: the results are always sorted}

- {op: NonZero, family: Unary, doc: "The coordinates of the elements that are not zero, one row for each axis."}

- op: Unique
  family: Unary
  doc: The distinct elements or slices.
  attrs:
    axis: optional int
    sorted: {type: bool, default: true}
  results: {out: Tensor, indices: Tensor, inverse_indices: Tensor, counts: Tensor}
