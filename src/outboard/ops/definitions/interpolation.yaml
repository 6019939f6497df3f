# Interpolation

- family: Interpolation
  operands: {x: Tensor}
  attrs:
    size: {type: optional ints, or_tensor: true}
    scale_factor: {type: optional floats, or_tensor: true}
    align_corners: {type: bool, default: false}
    align_mode: {type: int, default: 0, choices: [0, 1]}
    data_format: {type: str, default: NCHW, choices: [NCHW, NHWC, NCDHW, NDHWC]}
    out_size: {type: optional ints, or_tensor: true}
    out_d: {type: int, default: -1}
    out_h: {type: int, default: -1}
    out_w: {type: int, default: -1}
  legacy:
    size: SizeTensor
    scale_factor: [Scale, scale]
    out_size: OutSize
    data_format: data_layout
    defaults: {align_corners: true, align_mode: 1}
  pir: {operands: [x, out_size, size, scale_factor], scale_factor: scale}

- op: nearest_interp
  family: Interpolation
  doc: Resizes an image or a volume by repeating or dropping elements.
  legacy: {op: nearest_interp_v2}
  fixed: {interp_method: nearest}
  notes: Positions round down, or half up with align_corners. See bilinear_interp for the size.

- op: linear_interp
  family: Interpolation
  doc: Resizes a sequence by linear interpolation.
  legacy: {op: linear_interp_v2}
  fixed: {interp_method: linear}
  notes: &lone >-
    Since Paddle 3.3, a result of length 1 with align_mode 0 takes the middle of its cell, not
    element 0, and a sequence of uint8 takes the element before each place. See bilinear_interp for the rest.

- op: bilinear_interp
  family: Interpolation
  doc: Resizes an image by linear interpolation.
  legacy: {op: bilinear_interp_v2}
  fixed: {interp_method: bilinear}
  notes: >-
    The size comes from the first that is given of size, out_size, scale_factor, and out_h with
    out_w. A scale factor also sets the distance between samples, unless size is given. Without
    align_corners, align_mode 0 lines up the centres of cells and 1 their origins. A result of
    length 1 takes element 0. Since Paddle 3.3, scale factors are applied in float64, not float32,
    which can change a size by one. An image of uint8 is computed in float32, and rounded down.

- op: trilinear_interp
  family: Interpolation
  doc: Resizes a volume by linear interpolation.
  legacy: {op: trilinear_interp_v2}
  fixed: {interp_method: trilinear}
  notes: *lone

- op: bicubic_interp
  family: Interpolation
  doc: Resizes an image by cubic convolution.
  legacy: {op: bicubic_interp_v2}
  fixed: {interp_method: bicubic}
  notes: align_mode has no effect.

- op: interp_antialias
  family: Interpolation
  doc: Resizes an image with a filter that widens as the image shrinks, as Pillow does.
  attrs:
    mode: {type: str, default: bilinear, choices: [bilinear, bicubic]}
  legacy: false
  pir: {mode: interp_method}
  notes: align_mode has no effect. See bilinear_interp for the size.

- op: interp_v1
  family: Interpolation
  doc: Paddle 1's interpolation, in which a scale factor sets the size and nothing else.
  attrs:
    mode: {type: str, default: bilinear, choices: [nearest, linear, bilinear, trilinear, bicubic]}
  legacy:
    op: [nearest_interp, linear_interp, bilinear_interp, trilinear_interp, bicubic_interp]
    mode: interp_method
  pir: false
