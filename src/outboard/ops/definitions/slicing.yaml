# Slicing

- op: slice
  doc: x[start:end] along each of `axes`, without the axes in `decrease_axis`.
  operands: {x: Tensor}
  attrs:
    axes: ints
    starts: {type: ints, or_tensor: true}
    ends: {type: ints, or_tensor: true}
    decrease_axis: {type: ints, default: []}
  legacy:
    x: Input
    starts: [StartsTensor, StartsTensorList, starts]
    ends: [EndsTensor, EndsTensorList, ends]
  ignored: {infer_flags: tells which bounds are tensors}
  notes: A single element has shape [1] in files from before Paddle 2.5, and in those of 2.5 that declare it so.

- op: strided_slice
  doc: x[start:end:stride] along each of `axes`, without the axes in `decrease_axis`.
  operands: {x: Tensor}
  attrs:
    axes: ints
    starts: {type: ints, or_tensor: true}
    ends: {type: ints, or_tensor: true}
    strides: {type: ints, or_tensor: true}
    decrease_axis: {type: ints, default: []}
  legacy:
    x: Input
    starts: [StartsTensor, StartsTensorList, starts]
    ends: [EndsTensor, EndsTensorList, ends]
    strides: [StridesTensor, StridesTensorList, strides]
  ignored: {infer_flags: tells which bounds are tensors}
  notes: >-
    Paddle 3 reads bounds as Python does. With a negative stride, Paddle 2 reads an end of -1 as
    "through the first element". From 2.3 it reads any other bound before the first element as 0.
    Before 2.2, a negative stride counts from the element next to the end, not from the start. If both
    bounds lie beyond the axis, Paddle 2.6 makes up elements; Outboard gives none.

- family: SetSlice
  operands: {x: Tensor}
  attrs:
    starts: {type: ints, or_tensor: true}
    ends: {type: ints, or_tensor: true}
    steps: {type: ints, or_tensor: true}
    axes: ints
    decrease_axes: {type: ints, default: []}
    none_axes: {type: ints, default: []}
  notes: >-
    With a negative step, Paddle 2 reads an end of -1 as "through the first element", and
    2.2 any negative end. As in
    Paddle 3, x[i] = value changes nothing if i is a tensor that holds -1.

- op: set_value
  family: SetSlice
  doc: x with a slice replaced by the tensor `value`, or by `values` in the given `shape`.
  operands: {x: Tensor, value: optional Tensor}
  attrs:
    shape: {type: ints, default: []}
    values: {type: numbers, default: []}
  legacy:
    x: Input
    value: ValueTensor
    starts: [StartsTensorList, starts]
    ends: [EndsTensorList, ends]
    steps: [StepsTensorList, steps]
    values: [values, fp32_values, fp64_values, fp16_values, int32_values, int64_values, bool_values]
    defaults: {steps: []}
  pir: {operands: [x, starts, ends, steps]}
  ignored: {dtype: repeats the dtype of x}

- op: set_value_with_tensor
  family: SetSlice
  doc: x with a slice replaced by `value`, which is broadcast to it.
  operands: {x: Tensor, value: Tensor}
  legacy: false
