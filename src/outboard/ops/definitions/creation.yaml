# Creating tensors

- op: full
  doc: A tensor of one repeated value.
  attrs:
    shape: {type: ints, or_tensor: true}
    value: {type: number, default: 0.0, or_tensor: true}
    dtype: {type: dtype, default: float32}
  legacy:
    op: fill_constant
    shape: [ShapeTensor, ShapeTensorList, shape]
    value: [ValueTensor, str_value, value]
  pir: {op: [full, full_with_tensor], operands: [value, shape]}
  ignored: {place_type: selects a device only}

- op: full_int_array
  doc: A vector of the given integers.
  attrs:
    value: ints
    dtype: {type: dtype, default: int64}
  legacy: false
