# Repeating and reordering

- op: expand
  doc: x broadcast to `shape`, where -1 keeps a size of x.
  operands: {x: Tensor}
  attrs:
    shape: {type: ints, or_tensor: true}
  legacy: {op: expand_v2, shape: [Shape, expand_shapes_tensor, shape], defaults: {shape: []}}

- op: expand_as
  doc: x broadcast to the shape of y, or to `target_shape` if there is no y.
  operands: {x: Tensor, y: optional Tensor}
  attrs:
    target_shape: {type: ints, default: []}
  legacy: {op: expand_as_v2, y: [Y, target_tensor]}

- op: broadcast_tensors
  doc: The tensors, broadcast to one shape.
  operands: {x: Tensors}
  results: {out: Tensors}

- op: tile
  doc: x repeated as a whole along each axis. Counts and axes are matched from the last.
  operands: {x: Tensor}
  attrs:
    repeat_times: {type: ints, or_tensor: true}
  legacy:
    op: [tile, expand]
    repeat_times:
      [RepeatTimes, repeat_times_tensor, repeat_times, ExpandTimes, expand_times_tensor, expand_times]

- op: repeat_interleave
  doc: Repeats each slice along `axis` (by default, each element) as often as `repeats` says, or else `times` times.
  operands: {x: Tensor, repeats: optional Tensor}
  attrs:
    axis: optional int
    times: {type: int, default: 1}
  legacy: {repeats: RepeatsTensor, times: Repeats, axis: dim, defaults: {axis: 0}}
  pir: {op: [repeat_interleave, repeat_interleave_with_tensor_index], times: repeats}
  ignored: {output_size: repeats what the counts imply}

- op: flip
  doc: x in reverse order along the given axes.
  operands: {x: Tensor}
  attrs:
    axis: {type: ints, or_tensor: constant}
  legacy: {op: [flip, reverse], axis: [axis, dims]}
  pir: {op: [flip, reverse]}

- op: roll
  doc: Moves elements forward along axes, and those that fall off to the front. With no axis, x counts as flat.
  operands: {x: Tensor}
  attrs:
    shifts: {type: ints, or_tensor: true}
    axis: {type: ints, default: []}
  legacy: {shifts: [ShiftsTensor, shifts], axis: [axis, dims]}

- family: Triangle
  operands: {x: Tensor}
  attrs:
    diagonal: {type: int, default: 0}

- op: tril
  family: Triangle
  doc: Zeroes what lies above a diagonal of the last two axes.
  legacy: false

- op: triu
  family: Triangle
  doc: Zeroes what lies below a diagonal of the last two axes.
  legacy: false

- op: tril_triu
  family: Triangle
  doc: tril if `lower`, otherwise triu.
  attrs:
    lower: {type: bool, default: false}

- op: diagonal
  doc: The elements on a diagonal of two axes, along a new last axis.
  operands: {x: Tensor}
  attrs:
    offset: {type: int, default: 0}
    axis1: {type: int, default: 0}
    axis2: {type: int, default: 1}
  legacy: {x: Input}

- op: diag
  doc: A diagonal of a matrix, or a square matrix with a vector on that diagonal.
  operands: {x: Tensor}
  attrs:
    offset: {type: int, default: 0}
    padding_value: {type: float, default: 0.0}
  legacy: {op: diag_v2}
