# Reading and writing by index

- op: Gather
  doc: The slices at `indices` along one axis.
  operands: {x: Tensor, indices: Tensor}
  attrs:
    axis: {type: int, default: 0}

- op: GatherElements
  doc: One element for each index along one axis.
  operands: {x: Tensor, indices: Tensor}
  attrs:
    axis: {type: int, default: 0}

- op: GatherND
  doc: The slices at the coordinates in the last axis of `indices`.
  operands: {x: Tensor, indices: Tensor}
  attrs:
    batch_dims: {type: int, default: 0}

- family: Scattering
  operands: {x: Tensor, indices: Tensor, updates: Tensor}
  attrs:
    reduction: {type: str, default: none, choices: [none, add, mul, max, min]}

- op: ScatterElements
  family: Scattering
  doc: Writes where GatherElements reads.
  attrs:
    axis: {type: int, default: 0}

- op: Scatter
  family: Scattering
  doc: The older name of ScatterElements.
  attrs:
    axis: {type: int, default: 0}

- {op: ScatterND, family: Scattering, doc: Writes where GatherND reads.}
