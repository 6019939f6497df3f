# Resizing, sampling and boxes

- op: Resize
  doc: Resamples to `sizes`, or by `scales`.
  notes: With align_corners, the corners are those of the result's whole size, as in ONNX Runtime.
  operands: {x: Tensor, scales: optional Tensor, sizes: optional Tensor}
  attrs:
    mode: {type: str, default: nearest, choices: [nearest, linear, cubic]}
    coordinate_transformation_mode:
      type: str
      default: half_pixel
      choices: [half_pixel, half_pixel_symmetric, pytorch_half_pixel, tf_half_pixel_for_nn, align_corners, asymmetric]
    nearest_mode:
      type: str
      default: round_prefer_floor
      choices: [round_prefer_floor, round_prefer_ceil, floor, ceil]
    cubic_coeff_a: {type: float, default: -0.75}
    exclude_outside: {type: bool, default: false}
    axes: optional ints
  inputs: [x, _, scales, sizes]
  ignored: {extrapolation_value: matters to tf_crop_and_resize only}
  fixed: {antialias: 0, keep_aspect_ratio_policy: stretch}

- op: Upsample
  doc: Resamples by `scales`, with the origins lined up. This is also Resize in opset 10.
  operands: {x: Tensor, scales: Tensor}
  attrs:
    mode: {type: str, default: nearest, choices: [nearest, linear, bilinear]}
  or_attributes: [scales]

- op: GridSample
  doc: Samples an image or a volume at the places in `grid`.
  operands: {x: Tensor, grid: Tensor}
  attrs:
    mode: {type: str, default: linear, choices: [linear, bilinear, nearest]}
    padding_mode: {type: str, default: zeros, choices: [zeros, border, reflection]}
    align_corners: {type: bool, default: false}

- op: AffineGrid
  doc: The grid of an affine map, for GridSample.
  operands: {theta: Tensor, size: Tensor}
  attrs:
    align_corners: {type: bool, default: false}

- op: RoiAlign
  doc: The means of bilinear samples in the bins of each box.
  operands: {x: Tensor, boxes: Tensor, batch_indices: Tensor}
  attrs:
    output_height: {type: int, default: 1}
    output_width: {type: int, default: 1}
    sampling_ratio: {type: int, default: 0}
    spatial_scale: {type: float, default: 1.0}
    coordinate_transformation_mode: {type: optional str, choices: [half_pixel, output_half_pixel]}
  fixed: {mode: avg}

- op: NonMaxSuppression
  doc: The image, class and index of each box that no better box of its class overlaps too much.
  operands: {boxes: Tensor, scores: Tensor, score_threshold: optional Tensor}
  attrs:
    max_output_boxes_per_class: {type: int, default: 0, or_tensor: constant}
    iou_threshold: {type: float, default: 0.0, or_tensor: constant}
    center_point_box: {type: bool, default: false}
  inputs: [boxes, scores, max_output_boxes_per_class, iou_threshold, score_threshold]
