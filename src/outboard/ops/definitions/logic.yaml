# Comparisons and logic

- family: Comparison
  operands: {x: Tensor, y: Tensor}
  attrs:
    axis: {type: int, default: -1}

- op: equal
  family: Comparison
  doc: Whether x equals y.
  notes: >-
    As in Paddle, floats count as equal if they differ by less than 1e-15, or by less than 1e-8 in
    a file from before Paddle 3.1. Before 2.4, an infinity does not equal itself.

- op: not_equal
  family: Comparison
  doc: The opposite of `equal`.

- op: less_than
  family: Comparison
  doc: x < y.
  notes: In a file from Paddle 2.0, x and y change places if x has the lower rank, here and in the next three.

- op: less_equal
  family: Comparison
  doc: x <= y.

- op: greater_than
  family: Comparison
  doc: x > y.

- op: greater_equal
  family: Comparison
  doc: x >= y.

- op: equal_all
  doc: Whether x and y have one shape and equal elements.
  operands: {x: Tensor, y: Tensor}
  notes: The result has shape [1] in files from before Paddle 2.5, as has that of `allclose`.

- family: Closeness
  operands: {x: Tensor, y: Tensor}
  attrs:
    rtol: {type: float, default: 1.0e-5, or_tensor: true}
    atol: {type: float, default: 1.0e-8, or_tensor: true}
    equal_nan: {type: bool, default: false}
  legacy: {x: Input, y: Other, rtol: [Rtol, rtol], atol: [Atol, atol]}

- op: isclose
  family: Closeness
  doc: abs(x - y) <= atol + rtol * abs(y).
  notes: As in Paddle, that makes any number close to an infinite y.

- op: allclose
  family: Closeness
  doc: Whether `isclose` holds everywhere.

- family: Connective
  operands: {x: Tensor, y: Tensor}

- op: logical_and
  family: Connective
  doc: Whether neither x nor y is 0.

- op: logical_or
  family: Connective
  doc: Whether x or y is not 0.

- op: logical_xor
  family: Connective
  doc: Whether just one of x and y is 0.

- op: logical_not
  family: Unary
  doc: Whether x is 0.

- op: bitwise_and
  family: Connective
  doc: The bits that are set in both x and y.

- op: bitwise_or
  family: Connective
  doc: The bits that are set in x or y.

- op: bitwise_xor
  family: Connective
  doc: The bits in which x and y differ.

- op: bitwise_not
  family: Unary
  doc: x with each bit flipped.
