# Reading sizes

- op: shape
  doc: The sizes of x, as int32.
  operands: {x: Tensor}
  legacy: {x: Input}

- op: shape64
  doc: The sizes of x, as int64.
  operands: {x: Tensor}
  legacy: {x: Input}

- op: numel
  doc: The number of elements of x, as int64.
  operands: {x: Tensor}
  legacy: {op: size, x: Input}
  notes: The result has shape [1] in files from before Paddle 2.5.
