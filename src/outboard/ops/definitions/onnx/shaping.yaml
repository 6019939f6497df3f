# Shapes and movement

- op: Shape
  family: Unary
  doc: The sizes of the axes from `start` to `end`.
  attrs:
    start: {type: int, default: 0}
    end: optional int

- {op: Size, family: Unary, doc: The number of elements.}

- op: Reshape
  doc: The same elements in another shape. -1 is what is left, and 0 is the old size unless `allowzero`.
  operands: {x: Tensor, shape: Tensor}
  attrs:
    allowzero: {type: bool, default: false}

- op: Flatten
  family: Unary
  doc: A matrix whose rows span the axes before `axis`.
  attrs:
    axis: {type: int, default: 1}

- op: Squeeze
  family: Unary
  doc: Removes axes of size 1.
  notes: With no `axes`, a size that varies must not be 1.
  attrs:
    axes: {type: ints, default: [], or_tensor: constant}

- op: Unsqueeze
  family: Unary
  doc: Adds axes of size 1.
  attrs:
    axes: {type: ints, or_tensor: constant}

- op: Transpose
  family: Unary
  doc: Reorders the axes, by default in reverse.
  attrs:
    perm: {type: ints, default: []}

- op: Concat
  doc: Joins tensors along an axis.
  operands: {parts: Tensors}
  attrs: {axis: int}

- op: Split
  doc: Cuts an axis into parts, of the given sizes or else of equal ones.
  operands: {x: Tensor, split: optional Tensor}
  attrs:
    axis: {type: int, default: 0}
    num_outputs: int
  or_attributes: [split]
  results: {parts: Tensors}

- op: Slice
  doc: Python's slices of some axes.
  operands: {x: Tensor, starts: Tensor, ends: Tensor, steps: optional Tensor}
  attrs:
    axes: {type: optional ints, or_tensor: constant}
  inputs: [x, starts, ends, axes, steps]
  or_attributes: [starts, ends]

- op: Expand
  doc: Broadcasts x together with a shape.
  operands: {x: Tensor, shape: Tensor}

- op: Tile
  doc: Repeats each axis as a whole.
  operands: {x: Tensor, repeats: Tensor}

- op: Pad
  doc: Surrounds a tensor. `pads` has all the widths before, then all those after. A negative one crops.
  operands: {x: Tensor, pads: Tensor, value: optional Tensor}
  attrs:
    axes: {type: optional ints, or_tensor: constant}
    mode: {type: str, default: constant, choices: [constant, reflect, edge, wrap]}
  or_attributes: [pads, value]

- op: DepthToSpace
  family: Unary
  doc: Moves channels into blocks of pixels.
  attrs:
    blocksize: int
    mode: {type: str, default: DCR, choices: [DCR, CRD]}

- op: SpaceToDepth
  family: Unary
  doc: Moves blocks of pixels into channels.
  attrs: {blocksize: int}

- op: Trilu
  doc: Keeps the upper or lower triangle, from diagonal k.
  operands: {x: Tensor, k: optional Tensor}
  attrs:
    upper: {type: bool, default: true}
