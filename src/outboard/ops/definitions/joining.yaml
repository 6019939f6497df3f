# Joining and splitting

- op: concat
  doc: Joins tensors along an existing axis.
  operands: {x: Tensors}
  attrs:
    axis: {type: int, default: 0, or_tensor: constant}
  legacy: {axis: [AxisTensor, axis]}

- op: stack
  doc: Joins tensors of one shape along a new axis.
  operands: {x: Tensors}
  attrs:
    axis: {type: int, default: 0}
  legacy: {out: Y}

- op: split
  doc: Cuts x into `num` equal parts, or into `sections`, where -1 takes what is left.
  operands: {x: Tensor}
  attrs:
    sections: {type: ints, default: [], or_tensor: true}
    axis: {type: int, default: 0, or_tensor: constant}
    num: {type: int, default: 0}
  results: {out: Tensors}
  legacy: {sections: [SectionsTensorList, sections], axis: [AxisTensor, axis]}

- op: split_with_num
  doc: Cuts x into `num` equal parts.
  operands: {x: Tensor}
  attrs:
    num: int
    axis: {type: int, default: 0, or_tensor: constant}
  results: {out: Tensors}
  legacy: false

- op: unstack
  doc: The slices of x along an axis, without that axis. `num`, unless it is 0, is their number.
  operands: {x: Tensor}
  attrs:
    axis: {type: int, default: 0}
    num: {type: int, default: 0}
  results: {out: Tensors}
  legacy: {out: Y}

- op: unbind
  doc: The slices of x along an axis of fixed size, without that axis.
  operands: {x: Tensor}
  attrs:
    axis: {type: int, default: 0}
  results: {out: Tensors}

- family: Partial
  operands: {x: Tensors}
  attrs:
    start_index: {type: int, default: 0}
    length: {type: int, default: -1}

- op: partial_concat
  family: Partial
  doc: Joins the same `length` columns of each matrix; -1 takes all from `start_index` on.

- op: partial_sum
  family: Partial
  doc: Adds the same `length` columns of each matrix; -1 takes all from `start_index` on.
