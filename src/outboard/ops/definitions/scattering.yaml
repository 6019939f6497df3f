# Writing by index

- op: scatter
  doc: x with the rows at `index` replaced by `updates`. Of repeated rows the last wins, or without `overwrite` they add up.
  operands: {x: Tensor, index: Tensor, updates: Tensor}
  attrs:
    overwrite: {type: bool, default: true}
  legacy: {index: Ids}

- op: scatter_nd_add
  doc: x with `updates` added at the coordinates that the last axis of `index` holds.
  operands: {x: Tensor, index: Tensor, updates: Tensor}

- op: index_add
  doc: x with the slices of `value` added at `index` along an axis.
  operands: {x: Tensor, index: Tensor, value: Tensor}
  attrs:
    axis: {type: int, default: 0}
  legacy: {value: AddValue}

- op: index_put
  doc: x after x[indices] = value, or after x[indices] += value. An index holds integers or is a mask.
  operands: {x: Tensor, indices: Tensors, value: Tensor}
  attrs:
    accumulate: {type: bool, default: false}
  legacy: {x: x, indices: indices, value: value, out: out}

- op: put_along_axis
  doc: x with each of `values` combined into the element that `index` names along an axis.
  operands: {x: Tensor, index: Tensor, values: Tensor}
  attrs:
    axis: int
    reduce: {type: str, default: assign, choices: [assign, add, mul, multiply, mean, amax, amin]}
    include_self: {type: bool, default: true}
  legacy: {x: Input, values: Value, axis: Axis, reduce: Reduce, include_self: Include_self, out: Result}
  notes: >-
    A mean of integers rounds towards zero before Paddle 3.3, and down since. If `index` is smaller
    than x on other axes, Paddle 2.6 misplaces values; Outboard puts them where Paddle 3 does.

- op: masked_fill
  doc: "`value` where `mask` holds, and x elsewhere."
  operands: {x: Tensor, mask: Tensor, value: Tensor}
  legacy: false
