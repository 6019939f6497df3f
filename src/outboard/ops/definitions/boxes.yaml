# Detection: making and coding boxes

- op: yolo_box
  doc: The boxes and class scores that a YOLO head predicts.
  operands: {x: Tensor, img_size: Tensor}
  attrs:
    anchors: ints
    class_num: {type: int, default: 1}
    conf_thresh: {type: float, default: 0.01}
    downsample_ratio: {type: int, default: 32}
    clip_bbox: {type: bool, default: true}
    scale_x_y: {type: float, default: 1.0}
    iou_aware: {type: bool, default: false}
    iou_aware_factor: {type: float, default: 0.5}
  results: {boxes: Tensor, scores: Tensor}
  notes: A file from Paddle 1 scales both axes by the grid's height.

- op: prior_box
  doc: SSD's prior boxes for each cell of a feature map, and their variances.
  operands: {input: Tensor, image: Tensor}
  attrs:
    min_sizes: floats
    max_sizes: {type: floats, default: []}
    aspect_ratios: {type: floats, default: [1.0]}
    variances: {type: floats, default: [0.1, 0.1, 0.2, 0.2]}
    flip: {type: bool, default: false}
    clip: {type: bool, default: false}
    step_w: {type: float, default: 0.0}
    step_h: {type: float, default: 0.0}
    offset: {type: float, default: 0.5}
    min_max_aspect_ratios_order: {type: bool, default: false}
  results: {boxes: Tensor, box_variances: Tensor}
  legacy: {box_variances: Variances, defaults: {flip: true, clip: true}}

- op: box_coder
  doc: Boxes as offsets from prior boxes, or the reverse.
  operands: {prior_box: Tensor, prior_box_var: optional Tensor, target_box: Tensor}
  attrs:
    code_type:
      type: str
      default: encode_center_size
      choices: [encode_center_size, decode_center_size]
    box_normalized: {type: bool, default: true}
    axis: {type: int, default: 0, choices: [0, 1]}
    variance: {type: floats, default: []}
  legacy: {out: OutputBox}

- op: anchor_generator
  doc: Faster R-CNN's anchors for each cell of a feature map, and their variances.
  operands: {input: Tensor}
  attrs:
    anchor_sizes: floats
    aspect_ratios: floats
    variances: {type: floats, default: [0.1, 0.1, 0.2, 0.2]}
    stride: {type: floats, default: [16.0, 16.0]}
    offset: {type: float, default: 0.5}
  results: {anchors: Tensor, box_variances: Tensor}
  legacy: {box_variances: Variances}

- op: box_clip
  doc: Boxes cut to the image whose `im_info` holds its scaled height, width and that scale.
  operands: {input: Tensor, im_info: Tensor}
  legacy: {out: Output}
  notes: The batch must be one image. Paddle finds each box's image in a LoD, which Outboard lacks.
