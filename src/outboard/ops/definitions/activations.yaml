# Activations

- op: relu
  family: Unary
  doc: max(x, 0).

- op: hardsigmoid
  family: Unary
  doc: slope * x + offset, clipped to [0, 1].
  attrs:
    slope: {type: float, default: 0.1666667}
    offset: {type: float, default: 0.5}
  legacy: {op: hard_sigmoid, defaults: {slope: 0.2}}
