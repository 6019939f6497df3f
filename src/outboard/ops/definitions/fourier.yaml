# Fourier transforms and signals

- family: Transform
  attrs:
    axes: ints
    normalization: {type: str, default: backward, choices: [backward, forward, ortho]}
    forward: {type: bool, default: true}

- op: fft_r2c
  family: Transform
  doc: The discrete Fourier transform of a real tensor over `axes`.
  operands: {x: Tensor}
  attrs:
    onesided: {type: bool, default: true}
  results: {out: Complex}
  notes: >
    Every transform takes O(n log n) time. One of fixed size runs as matrix products. A size that
    varies or has a prime factor over 256 needs Bluestein's algorithm, which is many times slower.

- op: fft_c2c
  family: Transform
  doc: The discrete Fourier transform of a complex tensor over `axes`.
  operands: {x: Complex}
  results: {out: Complex}

- op: fft_c2r
  family: Transform
  doc: The real transform of a Hermitian tensor, given the first half of the last of `axes`.
  operands: {x: Complex}
  attrs:
    last_dim_size: {type: int, default: 0}
  notes: That axis gets the size `last_dim_size`, or by default 2 * (n - 1).

- op: frame
  doc: Overlapping frames of the last axis, as [..., frame_length, frames], or of axis 0, as [frames, frame_length, ...].
  operands: {x: Tensor}
  attrs:
    frame_length: int
    hop_length: int
    axis: {type: int, default: -1, choices: [0, -1]}

- op: overlap_add
  doc: The sum of frames that start `hop_length` apart, and are laid out as `frame` gives them.
  operands: {x: Tensor}
  attrs:
    hop_length: int
    axis: {type: int, default: -1, choices: [0, -1]}

- op: stft
  doc: The transforms of windowed frames of [batch, samples], as [batch, frequencies, frames].
  operands: {x: Tensor, window: Tensor}
  attrs:
    n_fft: int
    hop_length: int
    normalized: {type: bool, default: false}
    onesided: {type: bool, default: true}
  results: {out: Complex}
