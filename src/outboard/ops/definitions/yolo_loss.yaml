# The loss of YOLOv3

- op: yolo_loss
  doc: For each image, the loss of one YOLOv3 head against true boxes, which are centres and sizes from 0 to 1.
  operands: {x: Tensor, gt_box: Tensor, gt_label: Tensor, gt_score: optional Tensor}
  attrs:
    anchors: ints
    anchor_mask: ints
    class_num: {type: int, default: 1}
    ignore_thresh: {type: float, default: 0.7}
    downsample_ratio: {type: int, default: 32}
    use_label_smooth: {type: bool, default: true}
    scale_x_y: {type: float, default: 1.0}
  legacy: {op: yolov3_loss, gt_box: GTBox, gt_label: GTLabel, gt_score: GTScore, out: Loss}
