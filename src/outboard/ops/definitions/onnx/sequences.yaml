# Sequences of tensors

- op: SequenceEmpty
  doc: An empty sequence.
  results: {out: Array}
  ignored: {dtype: the first element tells it}

- op: SequenceConstruct
  doc: A sequence of the operands.
  operands: {elements: Tensors}
  results: {out: Array}

- op: SequenceInsert
  doc: Adds an element, by default at the end.
  operands: {sequence: Array, x: Tensor, position: optional Tensor}
  results: {out: Array}

- op: SequenceAt
  doc: One element.
  operands: {sequence: Array}
  attrs:
    position: {type: int, or_tensor: true}

- op: SequenceLength
  doc: The number of elements.
  operands: {sequence: Array}

- op: ConcatFromSequence
  doc: Joins or stacks the elements. There must be at least one.
  operands: {sequence: Array}
  attrs:
    axis: int
    new_axis: {type: bool, default: false}
