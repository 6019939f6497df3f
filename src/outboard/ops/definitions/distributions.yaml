# Draws with tensors for parameters

- op: poisson
  doc: Counts from Poisson distributions with the means x.
  operands: {x: Tensor}
  notes: A mean, or a count in `binomial`, can be 2³⁶ at most.

- op: binomial
  doc: The numbers of successes in `count` trials with the chances `prob`, as int64.
  operands: {count: Tensor, prob: Tensor}
  legacy: false

- op: standard_gamma
  doc: Numbers from gamma distributions with the shapes x and the scale 1.
  operands: {x: Tensor}
  legacy: false

- op: dirichlet
  doc: Shares of 1 along the last axis, from Dirichlet distributions with the concentrations `alpha`.
  operands: {alpha: Tensor}
