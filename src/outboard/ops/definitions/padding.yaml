# Padding

- op: pad
  doc: Surrounds a tensor with a value. `paddings` holds before and after for each axis in turn.
  operands: {x: Tensor}
  attrs:
    paddings: ints
    pad_value: {type: number, default: 0.0, or_tensor: true}

- op: pad2d
  doc: Pads an image by [top, bottom, left, right].
  operands: {x: Tensor}
  attrs:
    paddings: {type: ints, or_tensor: true}
    mode: {type: str, default: constant, choices: [constant, reflect, edge]}
    pad_value: {type: float, default: 0.0}
    data_format: {type: str, default: NCHW, choices: [NCHW, NHWC]}
  legacy: {paddings: [Paddings, paddings]}
  pir: false

- op: pad3d
  doc: Pads a volume by [left, right, top, bottom, front, back].
  operands: {x: Tensor}
  attrs:
    paddings: {type: ints, or_tensor: true}
    mode: {type: str, default: constant, choices: [constant, reflect, replicate, circular]}
    pad_value: {type: float, default: 0.0}
    data_format: {type: str, default: NCDHW, choices: [NCDHW, NDHWC]}
  legacy: {paddings: [Paddings, paddings], pad_value: value}
  notes: A negative amount crops.
