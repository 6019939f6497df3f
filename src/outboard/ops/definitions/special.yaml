# Special functions

- op: lgamma
  family: Unary
  doc: The logarithm of the gamma function's magnitude.
  pir: {op: [lgamma, gammaln]}
  notes: Every function in this table is computed in float64.

- op: digamma
  family: Unary
  doc: The derivative of `lgamma`.

- op: polygamma
  family: Unary
  doc: The n-th derivative of `digamma`.
  attrs: {n: int}
  legacy: &lower_case {x: x, out: out}

- op: gammaincc
  doc: The regularised upper incomplete gamma function, with shape x, from y on.
  operands: {x: Tensor, y: Tensor}
  legacy: false

- op: erfinv
  family: Unary
  doc: The inverse of `erf`. As in Paddle, it is infinite beyond ±1.

- op: i0
  family: Unary
  doc: The modified Bessel function of the first kind and order 0.
  legacy: *lower_case

- op: i0e
  family: Unary
  doc: i0(x) * exp(-|x|).
  legacy: *lower_case

- op: i1
  family: Unary
  doc: The modified Bessel function of the first kind and order 1.
  legacy: *lower_case

- op: i1e
  family: Unary
  doc: i1(x) * exp(-|x|).
  legacy: *lower_case
