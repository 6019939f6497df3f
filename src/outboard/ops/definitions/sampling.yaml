# Sampling at computed positions

- op: grid_sample
  doc: Samples an image or a volume at the (x, y) or (x, y, z) of a grid, where -1 to 1 spans it.
  operands: {x: Tensor, grid: Tensor}
  attrs:
    mode: {type: str, default: bilinear, choices: [bilinear, nearest]}
    padding_mode: {type: str, default: zeros, choices: [zeros, border, reflection]}
    align_corners: {type: bool, default: true}
  legacy: {op: grid_sampler, out: Output}
  notes: >-
    Since Paddle 3.2, `nearest` rounds halves to even. Before, it rounded them away from zero, and
    in a volume it gave zero for any place beyond the centres of the outermost elements.

- op: affine_grid
  doc: The grid for grid_sample that applies a batch of affine maps.
  operands: {theta: Tensor}
  attrs:
    out_shape: {type: ints, or_tensor: true}
    align_corners: {type: bool, default: true}
  legacy: {out_shape: [OutputShape, output_shape], out: Output}
  pir: {out_shape: output_shape}
  notes: With align_corners, a size of 1 gives NaN.

- op: deformable_conv
  doc: A convolution whose taps move by (y, x) offsets, and are weighted by a mask if there is one.
  operands: {x: Tensor, offset: Tensor, weight: Tensor, mask: optional Tensor}
  attrs:
    stride: {type: ints, default: [1]}
    padding: {type: ints, default: [0]}
    dilation: {type: ints, default: [1]}
    deformable_groups: {type: int, default: 1}
    groups: {type: int, default: 1}
  legacy:
    op: [deformable_conv, deformable_conv_v1]
    x: Input
    weight: Filter
    stride: strides
    padding: paddings
    dilation: dilations
    out: Output
  pir: {stride: strides, padding: paddings, dilation: dilations}
  ignored: {im2col_step: sets only how many images Paddle takes at a time}

- op: roi_align
  doc: Divides each box (x1, y1, x2, y2) into bins, and averages bilinear samples in each bin.
  operands: {x: Tensor, boxes: Tensor, boxes_num: optional Tensor}
  attrs:
    pooled_height: {type: int, default: 1}
    pooled_width: {type: int, default: 1}
    spatial_scale: {type: float, default: 1.0}
    sampling_ratio: {type: int, default: -1}
    aligned: {type: bool, default: true}
  legacy: {boxes: ROIs, boxes_num: RoisNum, defaults: {aligned: false}}
  notes: >-
    boxes_num counts the boxes of each image. Without it Paddle reads the counts from a LoD, which
    Outboard's tensors lack, so the batch must be one image. As on Paddle's CPU, an aligned box of
    no width or height gives NaN (0 before Paddle 2.3) unless sampling_ratio is positive.
