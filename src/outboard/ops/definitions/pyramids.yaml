# Detection: the levels of a feature pyramid

- op: distribute_fpn_proposals
  doc: The boxes of each level, chosen by size; their counts by image; and each box's new place.
  operands: {fpn_rois: Tensor, rois_num: optional Tensor}
  attrs:
    min_level: int
    max_level: int
    refer_level: int
    refer_scale: int
    pixel_offset: {type: bool, default: false}
  results: {multi_fpn_rois: Tensors, multi_level_rois_num: Tensors, restore_index: Tensor}
  legacy: {multi_level_rois_num: MultiLevelRoIsNum, defaults: {pixel_offset: true}}
  notes: Without `rois_num` the boxes are of one image, as Outboard's tensors carry no LoD.

- op: collect_fpn_proposals
  doc: The batch's `post_nms_topn` best boxes from all levels, by image, and their counts.
  operands:
    multi_level_rois: Tensors
    multi_level_scores: Tensors
    multi_level_rois_num: optional Tensors
  attrs: {post_nms_topn: int}
  results: {fpn_rois: Tensor, rois_num: Tensor}
  legacy: {multi_level_rois_num: MultiLevelRoIsNum, post_nms_topn: post_nms_topN}
  notes: >-
    Without the counts the boxes are of one image. Among equal scores the later box comes first.
    An image that is left with no box gets the count 0, where Paddle's counts are undefined.
