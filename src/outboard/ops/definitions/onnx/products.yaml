# Products and recurrent layers

- {op: MatMul, family: Binary, doc: NumPy's matrix product.}

- op: Gemm
  doc: alpha * a @ b + beta * c, where a and b may be transposed.
  operands: {a: Tensor, b: Tensor, c: optional Tensor}
  attrs:
    alpha: {type: float, default: 1.0}
    beta: {type: float, default: 1.0}
    transA: {type: bool, default: false}
    transB: {type: bool, default: false}

- op: Einsum
  doc: Einstein summation.
  operands: {terms: Tensors}
  attrs: {equation: str}

- op: DFT
  doc: The discrete Fourier transform. The last axis holds real parts, and perhaps imaginary ones.
  notes: It is a matrix product, so its cost grows with the square of the length.
  operands: {x: Tensor}
  attrs:
    dft_length: {type: optional int, or_tensor: true}
    axis: {type: optional int, or_tensor: constant}
    inverse: {type: bool, default: false}
    onesided: {type: bool, default: false}

- family: Recurrent
  operands:
    x: Tensor
    weight: Tensor
    recurrence: Tensor
    bias: optional Tensor
    lengths: optional Tensor
    initial_h: optional Tensor
  attrs:
    hidden_size: optional int
    direction: {type: str, default: forward, choices: [forward, reverse, bidirectional]}
    activations: {type: strs, default: []}
    layout: {type: bool, default: false}
  notes: Activations are Sigmoid, Tanh or Relu.

- op: RNN
  family: Recurrent
  doc: A plain recurrent layer.
  results: {out: Tensor, last_h: Tensor}

- op: GRU
  family: Recurrent
  doc: A layer of gated recurrent units.
  attrs:
    linear_before_reset: {type: bool, default: false}
  results: {out: Tensor, last_h: Tensor}

- op: LSTM
  family: Recurrent
  doc: A layer of long short-term memory.
  operands: {initial_c: optional Tensor, peepholes: optional Tensor}
  results: {out: Tensor, last_h: Tensor, last_c: Tensor}
  fixed: {input_forget: 0}
