# Reductions and running totals

- family: Reduction
  operands: {x: Tensor}
  attrs:
    axis: {type: ints, default: [], or_tensor: true}
    keepdim: {type: bool, default: false}
    reduce_all: {type: bool, default: false}
  legacy:
    axis: [AxisTensor, AxisTensorList, dim]
    keepdim: keep_dim
    defaults: {axis: [0]}
  ignored:
    in_dtype: the operand has its own dtype
    out_dtype: only reduce_sum reads it

- op: sum
  family: Reduction
  doc: The sum over some axes, or over all.
  attrs: {dtype: optional dtype}
  legacy: {op: reduce_sum, dtype: out_dtype}
  notes: >-
    Without a dtype, bool and int32 give int64; in a file from before Paddle 2.3, int32 stays.
    Any reduction that leaves no axis gives the shape [1] in a file from before Paddle 2.5, except
    `p_norm` of a vector before 2.1.

- op: mean
  family: Reduction
  doc: The mean over some axes, or over all.
  legacy: {op: reduce_mean}

- op: prod
  family: Reduction
  doc: The product over some axes, or over all.
  legacy: {op: reduce_prod}

- op: max
  family: Reduction
  doc: The largest element over some axes, or over all.
  legacy: {op: [reduce_max, reduce_amax]}
  pir: {op: [max, amax]}
  notes: Any NaN gives NaN, here and in `min`. In Paddle 2.6 that depends on where it stands.

- op: min
  family: Reduction
  doc: The smallest element over some axes, or over all.
  legacy: {op: [reduce_min, reduce_amin]}
  pir: {op: [min, amin]}

- op: all
  family: Reduction
  doc: Whether no element is 0, over some axes or over all.
  legacy: {op: reduce_all}

- op: any
  family: Reduction
  doc: Whether some element is not 0, over some axes or over all.
  legacy: {op: reduce_any}

- op: logsumexp
  family: Reduction
  doc: log(sum(exp(x))) over some axes, or over all, without overflow.
  legacy: {axis: axis, keepdim: keepdim}

- op: frobenius_norm
  family: Reduction
  doc: The square root of the sum of squares over some axes, or over all.
  pir: {keepdim: keep_dim}

- op: mean_all
  family: Unary
  doc: The mean of all elements.
  legacy: {op: mean}

- op: p_norm
  family: Unary
  doc: The p-norm along an axis or, with asvector, of all elements.
  attrs:
    porder: {type: float, default: 2.0}
    axis: {type: int, default: -1}
    keepdim: {type: bool, default: false}
    asvector: {type: bool, default: false}
  ignored: {epsilon: matters to training only}

- op: dist
  doc: The p-norm of all elements of x - y.
  operands: {x: Tensor, y: Tensor}
  attrs:
    p: {type: float, default: 2.0}

- op: norm
  family: Unary
  doc: x / sqrt(sum(x * x) + epsilon) along an axis.
  attrs:
    axis: int
    epsilon: {type: float, default: 1.0e-10}

- family: Running
  operands: {x: Tensor}
  attrs:
    axis: {type: int, default: -1, or_tensor: true}
    flatten: {type: bool, default: false}
    exclusive: {type: bool, default: false}
    reverse: {type: bool, default: false}

- op: cumsum
  family: Running
  doc: Running sums along an axis.
  notes: As in Paddle since 2.5, a tensor of one element is copied even with `exclusive`.

- op: cumprod
  family: Running
  doc: Running products along an axis.
  legacy: {axis: dim}
  pir: {axis: dim}
