# Convolution and pooling

- family: Sliding
  attrs:
    auto_pad: {type: str, default: NOTSET, choices: [NOTSET, VALID, SAME_UPPER, SAME_LOWER]}
    kernel_shape: {type: ints, default: []}
    pads: {type: ints, default: []}
    strides: {type: ints, default: []}
    dilations: {type: ints, default: []}

- op: Conv
  family: Sliding
  doc: Convolution over any number of spatial axes.
  operands: {x: Tensor, weight: Tensor, bias: optional Tensor}
  attrs:
    group: {type: int, default: 1}

- op: ConvTranspose
  family: Sliding
  doc: The transpose of a convolution.
  operands: {x: Tensor, weight: Tensor, bias: optional Tensor}
  attrs:
    group: {type: int, default: 1}
    output_padding: {type: ints, default: []}
    output_shape: {type: ints, default: []}

- op: DeformConv
  family: Sliding
  doc: A convolution of images whose taps move by `offset`.
  operands: {x: Tensor, weight: Tensor, offset: Tensor, bias: optional Tensor, mask: optional Tensor}
  attrs:
    group: {type: int, default: 1}
    offset_group: {type: int, default: 1}

- op: MaxPool
  family: Sliding
  doc: The largest element of each window, and its position in the flattened input.
  operands: {x: Tensor}
  attrs:
    ceil_mode: {type: bool, default: false}
    num_outputs: int
  results: {out: Tensor, indices: optional Tensor}
  fixed: {storage_order: 0}

- op: AveragePool
  family: Sliding
  doc: The mean of each window.
  operands: {x: Tensor}
  attrs:
    ceil_mode: {type: bool, default: false}
    count_include_pad: {type: bool, default: false}

- {op: GlobalAveragePool, family: Unary, doc: The mean over the spatial axes.}
- {op: GlobalMaxPool, family: Unary, doc: The largest over the spatial axes.}
