# Reshaping

- op: reshape
  doc: The same elements in another shape, where 0 keeps a size of x and -1 takes what is left.
  operands: {x: Tensor}
  attrs:
    shape: {type: ints, or_tensor: true}
  legacy: {op: [reshape2, reshape], shape: [ShapeTensor, Shape, shape], defaults: {shape: []}}
  ignored: {inplace: affects memory only}
  notes: >-
    Paddle 3 reads 0 as a size of zero when x is empty. Outboard follows it, except that a constant 0
    keeps the size of x if x is empty on some calls only. A size that is computed from the shapes
    of tensors always means itself.

- op: transpose
  doc: x with its axes in the order `perm`.
  operands: {x: Tensor}
  attrs: {perm: ints}
  legacy: {op: [transpose2, transpose], perm: axis}
  ignored: {data_format: selects a kernel only}

- op: squeeze
  doc: Removes those of the given axes whose size is 1; by default, all such axes.
  operands: {x: Tensor}
  attrs:
    axis: {type: ints, default: [], or_tensor: constant}
  legacy: {op: [squeeze2, squeeze], axis: axes}
  notes: >-
    The rank cannot change from call to call. An axis of varying size is removed if it is named
    and kept if it is not, unless the file declares otherwise, and a size that contradicts this is
    an error.

- op: unsqueeze
  doc: Inserts axes of size 1, one after another.
  operands: {x: Tensor}
  attrs:
    axis: {type: ints, or_tensor: constant}
  legacy: {op: [unsqueeze2, unsqueeze], axis: [AxesTensorList, AxesTensor, axes]}

- op: flatten
  doc: Merges the axes from `start_axis` to `stop_axis`, both included.
  operands: {x: Tensor}
  attrs:
    start_axis: {type: int, default: 0}
    stop_axis: {type: int, default: -1}
  legacy: {op: flatten_contiguous_range, defaults: {start_axis: 1, stop_axis: 1}}

- op: flatten2
  doc: x as a matrix, whose rows are the axes before `axis`.
  operands: {x: Tensor}
  attrs:
    axis: {type: int, default: 1}
  legacy: {op: [flatten2, flatten]}
  pir: false
