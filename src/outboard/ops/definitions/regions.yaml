# Detection: pooling the regions of boxes

- family: RegionPooling
  operands: {x: Tensor, boxes: Tensor, boxes_num: optional Tensor}
  attrs:
    pooled_height: {type: int, default: 1}
    pooled_width: {type: int, default: 1}
    spatial_scale: {type: float, default: 1.0}
  legacy: {boxes: ROIs, boxes_num: RoisNum}

- op: roi_pool
  family: RegionPooling
  doc: The maximum of each bin of each box, and its int64 position in the flattened image.
  results: {out: Tensor, argmax: Tensor}
  notes: An empty bin gives 0, at position -1. See roi_align for boxes_num.

- op: psroi_pool
  family: RegionPooling
  doc: The mean of each bin of each box, where every bin reads channels of its own.
  attrs:
    output_channels: {type: int, default: 1}
  notes: An empty bin gives 0. See roi_align for boxes_num.
