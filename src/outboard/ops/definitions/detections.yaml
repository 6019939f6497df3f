# Detection: choosing among overlapping boxes

- op: nms
  doc: The positions of the boxes that overlap no earlier chosen box by more than `threshold`.
  operands: {x: Tensor}
  attrs:
    threshold: {type: float, default: 1.0}
  legacy: {x: Boxes, threshold: iou_threshold, out: KeepBoxesIdxs}
  notes: In a file from Paddle 2.3, zeros follow up to the number of boxes.

- family: ClassNms
  operands: {bboxes: Tensor, scores: Tensor}
  attrs:
    score_threshold: float
    nms_top_k: int
    keep_top_k: int
    normalized: {type: bool, default: true}
    background_label: {type: int, default: 0}

- op: multiclass_nms3
  family: ClassNms
  doc: Rows of (class, score, box) that survive NMS in each class, their positions and counts.
  operands: {rois_num: optional Tensor}
  attrs:
    nms_threshold: {type: float, default: 0.3}
    nms_eta: {type: float, default: 1.0}
  results: {out: Tensor, index: Tensor, nms_rois_num: Tensor}
  legacy: {op: [multiclass_nms3, multiclass_nms2], bboxes: BBoxes}
  notes: >
    With scores of rank 3, a box may be a polygon of 8, 16, 24 or 32 coordinates. If its outline
    crosses itself, its overlaps can differ from Paddle's. Scores of rank 2 need `rois_num`, as
    Outboard's tensors carry no LoD.

- op: multiclass_nms
  family: ClassNms
  doc: The rows of `multiclass_nms3`, or [[-1]] if there are none.
  attrs:
    nms_threshold: {type: float, default: 0.3}
    nms_eta: {type: float, default: 1.0}
  legacy: {bboxes: BBoxes}
  pir: false

- op: matrix_nms
  family: ClassNms
  doc: Rows of (class, score, box) with scores lowered by overlap, their positions and counts.
  attrs:
    post_threshold: {type: float, default: 0.0}
    use_gaussian: {type: bool, default: false}
    gaussian_sigma: {type: float, default: 2.0}
  results: {out: Tensor, index: Tensor, rois_num: Tensor}
  legacy: {bboxes: BBoxes}
  notes: Equal scores keep the order of their boxes; in Paddle their order is undefined.

- family: Proposals
  operands:
    scores: Tensor
    bbox_deltas: Tensor
    im_shape: Tensor
    anchors: Tensor
    variances: Tensor
  attrs:
    pre_nms_top_n: {type: int, default: 6000}
    post_nms_top_n: {type: int, default: 1000}
    nms_thresh: {type: float, default: 0.5}
    min_size: {type: float, default: 0.1}
    eta: {type: float, default: 1.0}
  results: {rpn_rois: Tensor, rpn_roi_probs: Tensor, rpn_rois_num: Tensor}
  legacy: {pre_nms_top_n: pre_nms_topN, post_nms_top_n: post_nms_topN}

- op: generate_proposals
  family: Proposals
  doc: Faster R-CNN's region proposals, their scores, and their count in each image.
  attrs:
    pixel_offset: {type: bool, default: false}
  legacy: {op: generate_proposals_v2, defaults: {pixel_offset: true}}
  notes: >
    An image with no proposal gets one of zeros. Proposals come in order of score; Paddle leaves
    the order undefined among equal scores, and when `nms_thresh` is 0.

- op: generate_proposals_v1
  family: Proposals
  doc: The older `generate_proposals`, whose `im_shape` holds height, width and scale.
  legacy: {op: generate_proposals, im_shape: ImInfo}
  pir: false
