# Complex tensors

- op: make_complex
  doc: real + i * imag. The parts broadcast.
  operands: {real: Tensor, imag: Tensor}
  results: {out: Complex}
  legacy: {op: complex, real: X, imag: Y}
  pir: {op: complex}

- op: as_complex
  doc: The pairs on the last axis, as real and imaginary parts.
  operands: {x: Tensor}
  results: {out: Complex}

- op: real
  doc: The real part of a complex tensor.
  operands: {x: Complex}

- op: imag
  doc: The imaginary part of a complex tensor.
  operands: {x: Complex}

- op: as_real
  doc: The real and imaginary parts, side by side on a new last axis.
  operands: {x: Complex}

- op: conj
  family: Unary
  doc: The complex conjugate. A real tensor is its own.

- op: angle
  family: Unary
  doc: The argument of a complex tensor, in [-pi, pi]. A real one gives pi where it is negative.
