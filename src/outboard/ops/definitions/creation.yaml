# Creating tensors

- op: full
  doc: A tensor of one repeated value.
  attrs:
    shape: {type: ints, or_tensor: true}
    value: {type: number, default: 0.0, or_tensor: true}
    dtype: {type: dtype, default: float32}
  legacy:
    op: fill_constant
    shape: [ShapeTensor, ShapeTensorList, shape]
    value: [ValueTensor, str_value, value]
  pir: {operands: [_]}
  ignored: {place_type: selects a device only}

- op: full_with_tensor
  doc: A tensor of one repeated value, which is computed.
  operands: {value: Tensor}
  attrs:
    shape: {type: ints, or_tensor: true}
    dtype: {type: dtype, default: float32}
  legacy: false

- op: full_int_array
  doc: A vector of the given integers.
  attrs:
    value: ints
    dtype: {type: dtype, default: int64}
  legacy: false

- op: full_like
  doc: One repeated value, in the shape of x and, unless `dtype` is given, in its dtype.
  operands: {x: Tensor}
  attrs:
    value: {type: number, default: 0.0, or_tensor: true}
    dtype: optional dtype
  legacy: {op: [fill_any_like, fill_zeros_like, fill_zeros_like2]}

- op: full_batch_size_like
  doc: One repeated value, in a shape that takes one of its sizes from x.
  operands: {x: Tensor}
  attrs:
    shape: ints
    value: {type: number, default: 0.0}
    dtype: {type: dtype, default: float32}
    input_dim_idx: {type: int, default: 0}
    output_dim_idx: {type: int, default: 0}
  legacy: {op: fill_constant_batch_size_like, x: Input, value: [str_value, value]}

- op: empty
  doc: A tensor whose elements are meant to be overwritten.
  attrs:
    shape: {type: ints, or_tensor: true}
    dtype: {type: dtype, default: float32}
  legacy: {shape: [ShapeTensor, ShapeTensorList, shape]}
  notes: Outboard fills it with zeros.

- op: empty_like
  doc: A tensor in the shape of x, whose elements are meant to be overwritten.
  operands: {x: Tensor}
  attrs: {dtype: optional dtype}
  legacy: false
  notes: Outboard fills it with zeros.

- op: assign_value
  doc: A tensor of the given values, listed in row-major order.
  attrs:
    shape: ints
    values: numbers
    dtype: {type: dtype, default: float32}
  legacy:
    values: [values, fp32_values, fp64_values, int32_values, int64_values, int8_values, bool_values]
  pir: {operands: [_]}

- op: arange
  doc: Numbers from `start` up to but not including `end`, `step` apart; with no `end`, from 0 to `start`.
  operands: {start: Tensor, end: optional Tensor, step: optional Tensor}
  attrs: {dtype: optional dtype}
  legacy: {op: range}
  notes: >-
    The bounds are cast to `dtype` first. A fractional step is added again and again, as in Paddle,
    so rounding errors build up. Python floats count as float32; NumPy scalars keep their precision.

- op: linspace
  doc: "`num` evenly spaced numbers from `start` to `stop`, both included."
  operands: {start: Tensor, stop: Tensor}
  attrs:
    num: {type: int, or_tensor: true}
    dtype: {type: dtype, default: float32}
  legacy: {num: Num}

- op: eye
  doc: A matrix with ones on its diagonal. It is square if `num_columns` is -1.
  attrs:
    num_rows: {type: int, or_tensor: true}
    num_columns: {type: int, default: -1, or_tensor: true}
    dtype: {type: dtype, default: float32}

- op: meshgrid
  doc: Each vector spread over the grid that all of them span, the first along axis 0.
  operands: {x: Tensors}
  results: {out: Tensors}

- op: one_hot
  doc: Adds a last axis that is 1 at the position x and 0 elsewhere.
  operands: {x: Tensor}
  attrs:
    num_classes: {type: int, or_tensor: true}
    dtype: {type: dtype, default: float32}
    allow_out_of_range: {type: bool, default: false}
  legacy: {op: one_hot_v2, num_classes: [depth_tensor, depth]}

- op: sequence_mask
  doc: Adds a last axis of size `maxlen`, by default the largest of x, that is 1 at the first x positions.
  operands: {x: Tensor}
  attrs:
    maxlen: {type: int, default: -1, or_tensor: true}
    dtype: {type: dtype, default: int64}
  legacy: {maxlen: [MaxLenTensor, maxlen], dtype: out_dtype, out: Y}
  pir: {dtype: out_dtype}

- op: range_v2
  doc: Numbers from `start` up to and including `end`, `step` apart.
  operands: {start: Tensor, end: Tensor, step: Tensor}
  attrs:
    dtype: {type: dtype, default: float32}
  legacy: false

- op: logspace
  doc: "`base` to the power of `num` evenly spaced numbers from `start` to `stop`."
  operands: {start: Tensor, stop: Tensor, base: Tensor}
  attrs:
    num: {type: int, or_tensor: true}
    dtype: {type: dtype, default: float32}
  legacy: {num: Num}
  pir: {operands: [start, stop, num, base]}

- family: TriangleIndices
  attrs:
    rows: int
    cols: int
    offset: {type: int, default: 0}
    dtype: {type: dtype, default: int64}

- op: tril_indices
  family: TriangleIndices
  doc: The rows, and then the columns, of the elements on and below a diagonal.
  legacy: {out: out}

- op: triu_indices
  family: TriangleIndices
  doc: The rows, and then the columns, of the elements on and above a diagonal.
  legacy: {rows: row, cols: col, out: out}
  pir: {rows: row, cols: col}

- op: fill
  doc: x with every element replaced by `value`.
  operands: {x: Tensor}
  attrs:
    value: {type: number, default: 0.0, or_tensor: true}
  legacy: {op: fill_any}

- op: fill_diagonal
  doc: x with `value` on a diagonal. With `wrap`, that starts again below each square of a tall matrix.
  operands: {x: Tensor}
  attrs:
    value: {type: float, default: 0.0}
    offset: {type: int, default: 0}
    wrap: {type: bool, default: false}

- op: fill_diagonal_tensor
  doc: x with the last axis of y on a diagonal of the axes `dim1` and `dim2`.
  operands: {x: Tensor, y: Tensor}
  attrs:
    offset: {type: int, default: 0}
    dim1: {type: int, default: 0}
    dim2: {type: int, default: 1}

- op: is_empty
  doc: Whether x has no elements.
  operands: {x: Tensor}

- op: multiplex
  doc: Takes each row from the tensor that `index` names for it.
  operands: {inputs: Tensors, index: Tensor}
  legacy: {inputs: X, index: Ids}
