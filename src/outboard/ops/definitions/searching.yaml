# Searching and sorting

- family: ArgExtreme
  operands: {x: Tensor}
  attrs:
    axis: {type: optional int, or_tensor: constant}
    keepdim: {type: bool, default: false}
    dtype: {type: dtype, default: int64}
    flatten: {type: bool, default: false}
  pir: {keepdim: keepdims}
  notes: Of equal elements the first wins, and NaN is passed over. A search of all of x gives the shape [1] in files from before Paddle 2.5.

- op: argmax
  family: ArgExtreme
  doc: The position of the largest element along an axis, or in all of x.
  legacy: {op: arg_max, keepdim: keepdims}

- op: argmin
  family: ArgExtreme
  doc: The position of the smallest element along an axis, or in all of x.
  legacy: {op: arg_min, keepdim: keepdims}

- op: argsort
  doc: x sorted along an axis, and the positions that its elements came from.
  operands: {x: Tensor}
  attrs:
    axis: {type: int, default: -1}
    descending: {type: bool, default: false}
  results: {out: Tensor, indices: Tensor}
  ignored: {stable: Outboard's sort is always stable}
  notes: NaN is the largest value. Equal elements keep their order, which Paddle promises only with `stable`.

- op: topk
  doc: The k largest or smallest elements along an axis, and their positions.
  operands: {x: Tensor}
  attrs:
    k: {type: int, or_tensor: true}
    axis: {type: int, default: -1}
    largest: {type: bool, default: true}
  results: {out: Tensor, indices: Tensor}
  legacy: {op: [top_k_v2, top_k], k: [K, k], defaults: {k: 1}}
  ignored: {sorted: Outboard always sorts the result}
  notes: NaN is the largest value. Of equal elements the first wins, where Paddle may take any.

- op: kthvalue
  doc: The k-th smallest element along an axis, counting from 1, and its position.
  operands: {x: Tensor}
  attrs:
    k: int
    axis: {type: int, default: -1}
    keepdim: {type: bool, default: false}
  results: {out: Tensor, indices: Tensor}
  notes: Equal elements keep their order, where Paddle may take any of them.

- op: searchsorted
  doc: Where each of `values` belongs on the last axis of a sorted tensor; with `right`, after its equals.
  operands: {sorted_sequence: Tensor, values: Tensor}
  attrs:
    out_int32: {type: bool, default: false}
    right: {type: bool, default: false}
  notes: As in Paddle, NaN and both infinities go to the end.

- op: nonzero
  doc: The coordinates of the elements that are not zero, one row for each.
  operands: {x: Tensor}
  legacy: {op: where_index, x: Condition}

- op: masked_select
  doc: The elements of x where `mask` holds, as a vector.
  operands: {x: Tensor, mask: Tensor}
  legacy: {out: Y}

- op: unique
  doc: The distinct elements, or slices along `axis`; where each first occurs; which each one of x is; how often each occurs.
  operands: {x: Tensor}
  attrs:
    return_index: {type: bool, default: false}
    return_inverse: {type: bool, default: false}
    return_counts: {type: bool, default: false}
    axis: {type: ints, default: []}
    dtype: {type: dtype, default: int64}
    is_sorted: {type: bool, default: true}
  results: {out: Tensor, indices: optional Tensor, inverse: optional Tensor, counts: optional Tensor}
  legacy: {inverse: Index, defaults: {is_sorted: false}}
  notes: >-
    A result that is not asked for is None. In a legacy file without `is_sorted`, elements come in
    the order of their first occurrence, and always with the inverse.
