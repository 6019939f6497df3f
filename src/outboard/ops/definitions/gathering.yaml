# Reading by index

- family: Lookup
  operands: {x: Tensor, index: Tensor}
  notes: A negative index counts from the end. An index out of range is an error.

- op: gather
  family: Lookup
  doc: The slices of x at `index` along an axis. An index of rank 0 removes the axis.
  attrs:
    axis: {type: int, default: 0, or_tensor: constant}
  legacy: {axis: [Axis, axis]}
  ignored: {overwrite: matters to training only}
  notes: >-
    A negative index counts from the end. An index out of range is an error. An empty index empties
    `axis`, where Paddle 3.3 empties axis 0.

- op: index_select
  family: Lookup
  doc: The slices of x at the vector `index` along an axis.
  attrs:
    axis: {type: int, default: 0}
  legacy: {axis: dim}

- op: gather_nd
  family: Lookup
  doc: The slices of x at the coordinates that the last axis of `index` holds.

- op: index_sample
  family: Lookup
  doc: From each row of x, the elements that the same row of `index` names.

- op: take_along_axis
  family: Lookup
  doc: For each element of `index`, the element of x that it names along an axis.
  attrs: {axis: int}
  legacy: {x: Input, axis: Axis, out: Result}

- family: Table
  operands: {x: Tensor, weight: Tensor}
  attrs:
    padding_idx: {type: int, default: -1}
  notes: The id `padding_idx` gives zeros; -1 means that none does. Any other id out of range is an error.
  ignored:
    sparse: matters to training only
    is_sparse: matters to training only
    grad_inplace: matters to training only
    is_distributed: matters to training only
    remote_prefetch: matters to training only
    entry: matters to training only
    entry_config: matters to training only
    epmap: matters to training only
    height_sections: matters to training only
    slot: matters to training only
    table_class: matters to training only
    table_names: matters to training only
    trainer_id: matters to training only

- op: embedding
  family: Table
  doc: The rows of `weight` at the ids x.
  legacy: {op: lookup_table_v2, x: Ids, weight: W}

- op: lookup_table
  family: Table
  doc: The rows of `weight` at the ids x, which replace its last axis, of size 1.
  legacy: {x: Ids, weight: W}

- op: where
  doc: x where `condition` holds, and y elsewhere.
  operands: {condition: Tensor, x: Tensor, y: Tensor}
