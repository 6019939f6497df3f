# Linear algebra

- op: matmul
  doc: The matrix product as in NumPy, after swapping the last two axes of either operand.
  operands: {x: Tensor, y: Tensor}
  attrs:
    transpose_x: {type: bool, default: false}
    transpose_y: {type: bool, default: false}
  legacy: {op: matmul_v2, transpose_x: trans_x, transpose_y: trans_y}
  fixed: &unfused
    fused_reshape_X: [[]]
    fused_reshape_Y: [[]]
    fused_reshape_Out: [[]]
    fused_transpose_X: [[]]
    fused_transpose_Y: [[]]
    fused_transpose_Out: [[]]
    head_number: 1

- op: legacy_matmul
  doc: alpha times a matrix product. A vector becomes a row or a column before it is transposed.
  operands: {x: Tensor, y: Tensor}
  attrs:
    transpose_x: {type: bool, default: false}
    transpose_y: {type: bool, default: false}
    alpha: {type: float, default: 1.0}
  legacy: {op: matmul, transpose_x: transpose_X, transpose_y: transpose_Y}
  fixed: *unfused
  notes: A transposed vector whose length varies must not have length 1, which would lower the rank.

- op: matmul_with_flatten
  doc: The product of two tensors seen as matrices, whose rows are their first few axes.
  operands: {x: Tensor, y: Tensor}
  attrs:
    x_num_col_dims: {type: int, default: 1}
    y_num_col_dims: {type: int, default: 1}
  legacy: {op: mul}
  ignored:
    scale_x: is read by quantising back ends only
    scale_y: is read by quantising back ends only
    scale_out: is read by quantising back ends only

- op: bmm
  doc: The products of two batches of matrices.
  operands: {x: Tensor, y: Tensor}

- op: mv
  doc: A matrix times a vector.
  operands: {x: Tensor, vec: Tensor}

- op: dot
  doc: The inner products of x and y along their last axis.
  operands: {x: Tensor, y: Tensor}
  notes: In a file from before Paddle 2.5, that axis stays with size 1.

- op: addmm
  doc: beta * input + alpha * (x @ y).
  operands: {input: Tensor, x: Tensor, y: Tensor}
  attrs:
    beta: {type: float, default: 1.0}
    alpha: {type: float, default: 1.0}
  legacy: {beta: Beta, alpha: Alpha}
  pir: {op: [addmm, baddbmm]}

- op: linear_v2
  doc: x @ weight + bias.
  operands: {x: Tensor, weight: Tensor, bias: Tensor}
  attrs:
    transpose_weight: {type: bool, default: false}
  legacy: false

- op: multi_dot
  doc: The product of several matrices. The first and the last may be vectors.
  operands: {x: Tensors}
  notes: They are multiplied in the cheapest order.

- op: matrix_power
  doc: The n-th power of square matrices. A negative one is that of the inverse.
  operands: {x: Tensor}
  attrs: {n: int}

- op: cross
  doc: The cross product along an axis of size 3. The default, 9, takes the first such axis.
  operands: {x: Tensor, y: Tensor}
  attrs:
    axis: {type: int, default: 9}
  legacy: {axis: dim}

- op: kron
  doc: The Kronecker product.
  operands: {x: Tensor, y: Tensor}

- op: trace
  doc: The sum along a diagonal of two axes.
  operands: {x: Tensor}
  attrs:
    offset: {type: int, default: 0}
    axis1: {type: int, default: 0}
    axis2: {type: int, default: 1}
  legacy: {x: Input}
  notes: In a file from Paddle 2, the earlier of the two axes always holds the rows.

- op: diag_embed
  doc: Square matrices on the axes `dim1` and `dim2`, with the last axis of x on a diagonal.
  operands: {x: Tensor}
  attrs:
    offset: {type: int, default: 0}
    dim1: {type: int, default: -2}
    dim2: {type: int, default: -1}
  legacy: {x: Input}
