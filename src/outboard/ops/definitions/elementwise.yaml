# Elementwise arithmetic

- family: Binary
  operands: {x: Tensor, y: Tensor}
  attrs:
    axis: {type: int, default: -1}
  ignored:
    x_data_format: selects a device or kernel only
    y_data_format: selects a device or kernel only

- op: add
  family: Binary
  doc: x + y.
  legacy: {op: [elementwise_add, grad_add]}
  notes: >-
    In every operator with two operands and an `axis`, that is where the axes of the operand of
    lower rank start among those of the other. The default aligns their last axes, as NumPy does.
    Floats of two widths give the wider.

- op: subtract
  family: Binary
  doc: x - y.
  legacy: {op: elementwise_sub}

- op: multiply
  family: Binary
  doc: x * y.
  legacy: {op: elementwise_mul}

- op: divide
  family: Binary
  doc: x / y. Integers round towards 0.
  legacy: {op: elementwise_div}

- op: floor_divide
  family: Binary
  doc: x / y, rounded down.
  legacy: {op: elementwise_floordiv}
  notes: >-
    A file from before Paddle 2.5 rounds towards 0 instead. In one from Paddle 1, x and y change
    places if x has the lower rank.

- op: remainder
  family: Binary
  doc: What is left of x after rounding x / y down. It has the sign of y.
  legacy: {op: elementwise_mod}
  notes: >-
    In a file from Paddle 1, a remainder of integers has the sign of x, and x and y change places
    if x has the lower rank.

- op: elementwise_pow
  family: Binary
  doc: x to the power y.
  notes: In a file from before Paddle 2.5, x and y change places if x has the lower rank.

- op: maximum
  family: Binary
  doc: The larger of x and y.
  legacy: {op: elementwise_max}
  notes: >-
    NaN on either side gives NaN, but a file from before Paddle 3.1 passes over NaN in x, or in y
    if that has the higher rank.

- op: minimum
  family: Binary
  doc: The smaller of x and y.
  legacy: {op: elementwise_min}
  notes: NaN is treated as in `maximum`.

- op: fmax
  family: Binary
  doc: The larger of x and y, passing over NaN.
  legacy: {op: elementwise_fmax}

- op: fmin
  family: Binary
  doc: The smaller of x and y, passing over NaN.
  legacy: {op: elementwise_fmin}

- op: heaviside
  family: Binary
  doc: 0 where x is negative, y where it is 0, and 1 where it is positive.
  legacy: {op: elementwise_heaviside}
  notes: In a file from before Paddle 3.1, x and y change places if x has the lower rank.

- op: atan2
  doc: The angle whose tangent is x / y, in [-pi, pi]. Integers give float64.
  operands: {x: Tensor, y: Tensor}
  legacy: {x: X1, y: X2}

- op: lerp
  doc: x + weight * (y - x).
  operands: {x: Tensor, y: Tensor, weight: Tensor}

- op: add_n
  doc: The sum of several tensors of one shape.
  operands: {inputs: Tensors}
  legacy: {op: sum, inputs: X}

- op: scale
  doc: x * scale + bias, or (x + bias) * scale.
  operands: {x: Tensor}
  attrs:
    scale: {type: float, default: 1.0, or_tensor: true}
    bias: {type: float, default: 0.0, or_tensor: true}
    bias_after_scale: {type: bool, default: true}
  act: true
  legacy: {scale: [ScaleTensor, scale], bias: [BiasTensor, bias]}
  pir: {operands: [x, scale]}
  notes: For an integer tensor, scale and bias are truncated first.

- op: trunc_divide
  doc: x / y, rounded towards 0.
  operands: {x: Tensor, y: Tensor}
  legacy: false

- op: copysign
  doc: The magnitude of x with the sign of y.
  operands: {x: Tensor, y: Tensor}
  legacy: false
  notes: The sign of a zero counts, but NaN is always positive.

- op: nextafter
  doc: The neighbour of x in its dtype, on the side of y.
  operands: {x: Tensor, y: Tensor}
  legacy: {x: x, y: y, out: out}

- family: Shift
  operands: {x: Tensor, y: Tensor}
  attrs:
    is_arithmetic: {type: bool, default: true}
  legacy: false

- op: bitwise_left_shift
  family: Shift
  doc: x shifted left by y bits. A negative count shifts all bits out.

- op: bitwise_right_shift
  family: Shift
  doc: x shifted right by y bits, with copies of the sign coming in if `is_arithmetic`.

- op: swiglu
  doc: silu(x) * y. Without y, they are the two halves of the last axis.
  operands: {x: Tensor, y: optional Tensor}
  legacy: false
