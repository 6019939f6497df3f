# Loop counters

- op: increment
  doc: x + value, for a tensor of one element.
  operands: {x: Tensor}
  attrs:
    value: {type: float, default: 1.0}
  legacy: {value: step}
  notes: For an integer tensor, value is truncated first.
