# Orthogonal and spectral decompositions

- op: qr
  doc: The factors Q and R, with LAPACK's signs.
  operands: {x: Tensor}
  attrs:
    mode: {type: str, default: reduced, choices: [reduced, complete, r]}
  results: {q: optional Tensor, r: Tensor}
  notes: Every operator in this table computes in float64.

- op: svd
  doc: The singular value decomposition, with the largest value first.
  operands: {x: Tensor}
  attrs:
    full_matrices: {type: bool, default: false}
  results: {u: Tensor, s: Tensor, vh: Tensor}
  legacy: {vh: VH}
  notes: Each pair of vectors may have the other sign than Paddle's.

- op: svdvals
  doc: The singular values, with the largest first.
  operands: {x: Tensor}
  legacy: false

- family: Symmetric
  operands: {x: Tensor}
  attrs:
    uplo: {type: str, default: L, choices: [L, U]}
  results: {eigenvalues: Tensor, eigenvectors: Tensor}
  legacy: {uplo: UPLO}

- op: eigh
  family: Symmetric
  doc: The eigenvalues of symmetric matrices in rising order, and their vectors as columns. One triangle is read.
  pir: {uplo: UPLO}
  notes: Each vector may have the other sign than Paddle's.

- op: eigvalsh
  family: Symmetric
  doc: The same as `eigh`. Paddle uses its vectors for training only.

- op: eig
  doc: The eigenvalues of square matrices, and their vectors as columns of length 1, whose largest element is real.
  operands: {x: Tensor}
  results: {eigenvalues: Complex, eigenvectors: Complex}
  notes: >-
    The values come in falling order of their real parts, where Paddle's have no order. The matrix
    is not balanced first, so errors are relative to its largest element.

- op: eigvals
  doc: The eigenvalues that `eig` gives.
  operands: {x: Tensor}
  results: {out: Complex}

- op: lstsq
  doc: The shortest solution that minimises |x @ out - y|, its squared residuals, and the rank and singular values of x.
  operands: {x: Tensor, y: Tensor}
  attrs:
    rcond: {type: float, default: 0.0, or_tensor: true}
    driver: {type: str, default: gels, choices: [gels, gelsy, gelsd, gelss]}
  results: {solution: Tensor, residuals: Tensor, rank: Tensor, singular_values: Tensor}
  notes: >-
    Every driver uses the singular values, and all but gels drop those up to `rcond` times the
    largest. The residuals are empty unless x is tall, and from Paddle 3.2 also with gelsy.

- op: matrix_rank
  doc: How many singular values exceed `tol`, or by default the largest times the longer side times the dtype's epsilon.
  operands: {x: Tensor}
  attrs:
    tol: {type: float, default: 0.0}
    use_default_tol: {type: bool, default: true}
    hermitian: {type: bool, default: false}
  legacy: false

- op: matrix_rank_tol
  doc: "`matrix_rank`, with a tolerance for each matrix."
  operands: {x: Tensor, atol: optional Tensor}
  attrs:
    tol: {type: float, default: 0.0}
    use_default_tol: {type: bool, default: true}
    hermitian: {type: bool, default: false}
  legacy: {op: matrix_rank, atol: TolTensor}

- op: matrix_rank_atol_rtol
  doc: How many singular values exceed both `atol`, and `rtol` times the largest.
  operands: {x: Tensor, atol: Tensor, rtol: optional Tensor}
  attrs:
    hermitian: {type: bool, default: false}
  legacy: false
