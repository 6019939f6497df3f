# Fourier transforms and complex tensors

- op: fft_r2c
  doc: The discrete Fourier transform of a real tensor over `axes`.
  operands: {x: Tensor}
  attrs:
    axes: ints
    normalization: {type: str, default: backward, choices: [backward, forward, ortho]}
    forward: {type: bool, default: true}
    onesided: {type: bool, default: true}
  results: {out: Complex}
  notes: >
    It runs as matrix products. A long axis is split into factors if its size is fixed; a long
    one of prime or varying size n takes time and memory in proportion to n².

- op: real
  doc: The real part of a complex tensor.
  operands: {x: Complex}

- op: imag
  doc: The imaginary part of a complex tensor.
  operands: {x: Complex}

- op: as_real
  doc: The real and imaginary parts, side by side on a new last axis.
  operands: {x: Complex}
