# Convolutions

- family: Convolution
  operands: {x: Tensor, weight: Tensor, bias: optional Tensor}
  attrs:
    stride: {type: ints, default: [1]}
    padding: {type: ints, default: [0]}
    dilation: {type: ints, default: [1]}
    groups: {type: int, default: 1}
    data_format: {type: str, default: NCHW, choices: [NCHW, NHWC, NCDHW, NDHWC, AnyLayout]}
    padding_algorithm: {type: str, default: EXPLICIT, choices: [EXPLICIT, SAME, VALID]}
  # Only Paddle's oneDNN kernels read a Bias slot, so a file that fills one is refused.
  legacy: &legacy
    {x: Input, weight: Filter, bias: [], stride: strides, padding: paddings, dilation: dilations,
     out: Output}
  pir: {operands: [x, weight], stride: strides, padding: paddings, dilation: dilations}
  ignored: &ignored
    fuse_alpha: belongs to a fused activation, which is refused
    fuse_beta: belongs to a fused activation, which is refused
    fuse_brelu_threshold: belongs to a fused activation, which is refused
  fixed: &fixed
    fuse_activation: ""
    fuse_brelu: false
    fuse_relu: false
    fuse_relu_before_depthwise_conv: false
    fuse_residual_connection: false

- op: conv2d
  family: Convolution
  doc: Two-dimensional convolution with filters [out, in / groups, height, width].
  notes: >-
    Four paddings are top, bottom, left, right. SAME resets the dilation to 1. Paddle gives one
    output for an input that falls short of the filter by less than the stride; Outboard does so
    for fixed sizes, and reports an error for sizes that vary. Any size of the filter but its
    window may vary.

- op: depthwise_conv2d
  family: Convolution
  doc: conv2d under the name that Paddle uses when each channel is a group.

- op: conv3d
  family: Convolution
  doc: Three-dimensional convolution with filters [out, in / groups, depth, height, width].
  attrs: {data_format: {default: NCDHW}}

- family: TransposedConvolution
  operands: {x: Tensor, weight: Tensor, bias: optional Tensor}
  attrs:
    stride: {type: ints, default: [1]}
    padding: {type: ints, default: [0]}
    output_padding: {type: ints, default: [0]}
    dilation: {type: ints, default: [1]}
    groups: {type: int, default: 1}
    output_size: {type: optional ints, or_tensor: true}
    data_format: {type: str, default: NCHW, choices: [NCHW, NHWC, NCDHW, NDHWC, AnyLayout]}
    padding_algorithm: {type: str, default: EXPLICIT, choices: [EXPLICIT, SAME, VALID]}
  legacy: *legacy
  pir: {operands: [x, weight, output_size], stride: strides, padding: paddings, dilation: dilations}
  ignored: *ignored
  fixed: *fixed

- op: conv2d_transpose
  family: TransposedConvolution
  doc: The transpose of conv2d, with filters [in, out / groups, height, width].
  notes: >-
    output_padding and output_size extend the end, and output_size wins. SAME crops what conv2d
    would pad for an input of this size, so the result is not always stride times as large.

- op: depthwise_conv2d_transpose
  family: TransposedConvolution
  doc: conv2d_transpose under the name that Paddle uses when each channel is a group.

- op: conv3d_transpose
  family: TransposedConvolution
  doc: The transpose of conv3d, with filters [in, out / groups, depth, height, width].
  attrs: {data_format: {default: NCDHW}}
