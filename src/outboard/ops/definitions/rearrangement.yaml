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

- op: temporal_shift
  doc: Delays a share of the channels by one frame, and advances an equal share.
  operands: {x: Tensor}
  attrs:
    seg_num: int
    shift_ratio: {type: float, default: 0.25}
    data_format: *layout
