# Linear systems and determinants

- op: inverse
  doc: The inverses of square matrices.
  operands: {x: Tensor}
  legacy: {x: Input, out: Output}
  notes: A singular matrix is an error, here and in `solve`.

- op: solve
  doc: The solution of x @ out = y. If y has the shape of x without its last axis, it holds vectors.
  operands: {x: Tensor, y: Tensor}

- op: triangular_solve
  doc: The solution of x @ out = y, for which one triangle of x is read.
  operands: {x: Tensor, y: Tensor}
  attrs:
    upper: {type: bool, default: true}
    transpose: {type: bool, default: false}
    unitriangular: {type: bool, default: false}

- op: cholesky
  doc: The triangular factor of positive definite matrices, from the same triangle of x.
  operands: {x: Tensor}
  attrs:
    upper: {type: bool, default: false}

- op: cholesky_solve
  doc: The solution of A @ out = x, where y is the Cholesky factor of A.
  operands: {x: Tensor, y: Tensor}
  attrs:
    upper: {type: bool, default: false}

- op: lu
  doc: LAPACK's LU factorisation, its pivots from 1, and the place of the first zero pivot or else 0.
  operands: {x: Tensor}
  results: {out: Tensor, pivots: Tensor, infos: Tensor}
  fixed: {pivot: true, pivots: true}

- op: lu_unpack
  doc: The matrices P, L and U, from the results of `lu`.
  operands: {x: Tensor, pivots: Tensor}
  attrs:
    unpack_ludata: {type: bool, default: true}
    unpack_pivots: {type: bool, default: true}
  results: {pmat: optional Tensor, l: optional Tensor, u: optional Tensor}

- op: lu_solve
  doc: The solution of A @ out = b, or with the transpose of A, from the results of `lu`.
  operands: {b: Tensor, lu: Tensor, pivots: Tensor}
  attrs:
    trans: {type: str, default: N, choices: [N, T, C]}
  legacy: false

- op: det
  doc: The determinants of square matrices.
  operands: {x: Tensor}
  legacy: {op: determinant, x: Input}

- op: slogdet
  doc: The signs of the determinants and the logarithms of their magnitudes, stacked.
  operands: {x: Tensor}
  legacy: {op: slogdeterminant, x: Input}
  notes: It stays finite where the determinant overflows, which Paddle's does not.

- op: slogdet_v2
  doc: The two parts of `slogdet`, apart.
  operands: {x: Tensor}
  results: {sign: Tensor, logdet: Tensor}
  legacy: false
