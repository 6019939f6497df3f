# Tensor arrays

- op: create_array
  doc: An empty list of tensors.
  results: {out: Array}
  legacy: false
  ignored: {dtype: the elements bring their own}
  notes: The elements of an array share a dtype and a rank, but may differ in size.

- op: array_write
  doc: The array with x at position i.
  operands: {x: Tensor, i: Tensor, array: Array}
  results: {out: Array}
  legacy: {op: write_to_array, array: Out}
  pir: {op: array_write_, operands: [array, x, i]}
  notes: >
    A write past the end leaves zeros in the gap, where Paddle leaves unreadable elements. A write
    in a branch that gives no value takes effect, as in Paddle 2.6; Paddle 3.3 can lose it.

- op: array_read
  doc: The element at position i.
  operands: {array: Array, i: Tensor}
  legacy: {op: read_from_array, array: X}
  ignored: {X_W: matters to training only}

- op: array_length
  doc: The number of elements, as int64 of shape [1].
  operands: {array: Array}
  legacy: {op: lod_array_length, array: X}

- op: array_to_tensor
  doc: The elements concatenated or stacked along an axis, and the size of each on that axis.
  operands: {array: Array}
  attrs:
    axis: {type: int, default: 0}
    use_stack: {type: bool, default: false}
  results: {out: Tensor, out_index: Tensor}
  legacy: {op: tensor_array_to_tensor, array: X}

- op: array_pop
  doc: The array without the element at `index`, and that element.
  operands: {array: Array}
  attrs:
    index: {type: int, default: -1}
  results: {rest: Array, out: Tensor}
  legacy: false

- op: array_slice
  doc: The elements from `start` up to `end`, as in a Python list.
  operands: {array: Array}
  attrs:
    start: {type: int, or_tensor: true}
    end: {type: int, or_tensor: true}
  results: {out: Array}
  legacy: false
  pir: {op: slice_array}

- op: array_slice_one
  doc: The element at `start`, which counts from the end if it is negative.
  operands: {array: Array}
  attrs:
    start: {type: int, or_tensor: true}
  legacy: false
  pir: {op: slice_array_dense}

- op: array_assign
  doc: A copy of an array.
  operands: {array: Array}
  results: {out: Array}
  legacy: false
  pir: {op: assign_array}
