# Copying

- family: Copy
  operands: {x: Tensor}

- op: assign
  family: Copy
  doc: A copy of x, which replaces `output` if that is given.
  operands: {x: Tensor, output: optional Tensor}
  pir: {op: [assign, assign_out_], in_place: 1}
  notes: >-
    In a model file, whatever reads `output` afterwards sees x. Traced tensors never change, so
    there write `output = assign(x, output)`.

- op: share_data
  family: Copy
  doc: x under another name.

- op: memcpy
  family: Copy
  doc: x, which Paddle would move to another device.
  legacy: {op: [memcpy, memcpy_d2h, memcpy_h2d]}
  pir: {op: [memcpy, memcpy_d2h, memcpy_h2d]}
  ignored: {dst_place_type: selects a device only}

- op: print
  family: Copy
  doc: x, which Paddle would also print.
  legacy: {x: In}
  notes: Outboard prints nothing.
  ignored:
    first_n: affects the printed text only
    message: affects the printed text only
    summarize: affects the printed text only
    print_phase: affects the printed text only
    print_tensor_layout: affects the printed text only
    print_tensor_lod: affects the printed text only
    print_tensor_name: affects the printed text only
    print_tensor_shape: affects the printed text only
    print_tensor_type: affects the printed text only
    is_forward: affects the printed text only
