# Rearranging pixels and channels

- op: pixel_shuffle
  doc: Moves channels into square blocks of pixels.
  operands: {x: Tensor}
  attrs:
    upscale_factor: int
    data_format: &layout {type: str, default: NCHW, choices: [NCHW, NHWC]}
  legacy: {defaults: {upscale_factor: 1}}

- op: pixel_unshuffle
  doc: Moves square blocks of pixels into channels.
  operands: {x: Tensor}
  attrs: {downscale_factor: int, data_format: *layout}
  legacy: {defaults: {downscale_factor: 1}}

- op: channel_shuffle
  doc: Interleaves groups of channels.
  operands: {x: Tensor}
  attrs: {groups: int, data_format: *layout}
  legacy: {op: [channel_shuffle, shuffle_channel], groups: [groups, group], defaults: {groups: 1}}
  pir: {op: [channel_shuffle, shuffle_channel], groups: [groups, group]}

- op: unfold
  doc: The sliding windows of an image, as [batch, channels * window, positions].
  operands: {x: Tensor}
  attrs:
    kernel_sizes: ints
    strides: {type: ints, default: [1]}
    paddings: {type: ints, default: [0]}
    dilations: {type: ints, default: [1]}
  legacy: {out: Y}
  notes: Four paddings are top, left, bottom, right, which is not the order of conv2d.

- op: fold
  doc: The transpose of unfold, which adds the windows up into an image of `output_sizes`.
  operands: {x: Tensor}
  attrs:
    output_sizes: ints
    kernel_sizes: ints
    strides: {type: ints, default: [1]}
    paddings: {type: ints, default: [0]}
    dilations: {type: ints, default: [1]}
  legacy: {out: Y}

- op: im2sequence
  doc: The sliding windows of a batch of images, as one row each.
  operands: {x: Tensor, y: optional Tensor}
  attrs:
    kernels: ints
    strides: {type: ints, default: [1]}
    paddings: {type: ints, default: [0]}
  ignored: {out_stride: "applies to `y` in a batch, which is refused"}
  notes: >-
    The paddings are as in unfold. With the images' own sizes in `y`, the batch must be one image:
    Paddle marks where each one's rows end in a LoD, which Outboard's tensors lack.

- op: crop
  doc: The block of x that starts at `offsets`, with `shape` or that of y. A size of -1 runs to the end.
  operands: {x: Tensor, y: optional Tensor}
  attrs:
    shape: {type: ints, default: [], or_tensor: true}
    offsets: {type: ints, default: [], or_tensor: true}
  legacy:
    op: [crop_tensor, crop]
    shape: [ShapeTensor, Shape, shape]
    offsets: [OffsetsTensor, Offsets, offsets]
  pir: {operands: [x, shape, offsets]}

- op: temporal_shift
  doc: Delays a share of the channels by one frame, and advances an equal share.
  operands: {x: Tensor}
  attrs:
    seg_num: int
    shift_ratio: {type: float, default: 0.25}
    data_format: *layout
