# Einstein summation

- op: einsum
  doc: Sums of products, as described by an equation such as 'bik,bjk->bij'.
  operands: {operands: Tensors}
  attrs: {equation: str}
  notes: More than two operands are multiplied from left to right.
