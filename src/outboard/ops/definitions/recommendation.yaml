# Recommendation

- op: cvm
  doc: Rows whose first two columns, shows and clicks, become logarithms of shows and of the click rate, or are dropped.
  operands: {x: Tensor}
  attrs:
    use_cvm: {type: bool, default: true}
  legacy: {out: Y}
  pir: {operands: [x, _]}
  ignored: {CVM: matters to training only}

- op: shard_index
  doc: Each index within the shard `shard_id`, or `ignore_value` if it belongs to another.
  operands: {x: Tensor}
  attrs:
    index_num: int
    nshards: int
    shard_id: int
    ignore_value: {type: int, default: -1}

- op: tdm_child
  doc: The children of each node in a tree, or zeros, and whether each is an item.
  operands: {x: Tensor, tree_info: Tensor}
  attrs:
    child_nums: int
    dtype: {type: dtype, default: int32}
  results: {child: Tensor, leaf_mask: Tensor}
