# Elementwise arithmetic and logic

- {op: Abs, family: Unary, doc: The magnitude.}
- {op: Neg, family: Unary, doc: -x.}
- {op: Sign, family: Unary, doc: "-1, 0 or 1."}
- {op: Floor, family: Unary, doc: Rounds down.}
- {op: Ceil, family: Unary, doc: Rounds up.}
- {op: Round, family: Unary, doc: "Rounds to the nearest, with ties to even."}
- {op: Reciprocal, family: Unary, doc: 1 / x.}
- {op: Sqrt, family: Unary, doc: The square root.}
- {op: Exp, family: Unary, doc: The exponential.}
- {op: Log, family: Unary, doc: The natural logarithm.}
- {op: Erf, family: Unary, doc: The error function.}
- {op: Sin, family: Unary, doc: The sine.}
- {op: Cos, family: Unary, doc: The cosine.}
- {op: Tan, family: Unary, doc: The tangent.}
- {op: Asin, family: Unary, doc: The inverse sine.}
- {op: Acos, family: Unary, doc: The inverse cosine.}
- {op: Atan, family: Unary, doc: The inverse tangent.}
- {op: Sinh, family: Unary, doc: The hyperbolic sine.}
- {op: Cosh, family: Unary, doc: The hyperbolic cosine.}
- {op: Tanh, family: Unary, doc: The hyperbolic tangent.}
- {op: Asinh, family: Unary, doc: The inverse hyperbolic sine.}
- {op: Acosh, family: Unary, doc: The inverse hyperbolic cosine.}
- {op: Atanh, family: Unary, doc: The inverse hyperbolic tangent.}
- {op: Not, family: Unary, doc: Logical negation.}
- {op: BitwiseNot, family: Unary, doc: Flips each bit.}
- {op: IsNaN, family: Unary, doc: Whether x is NaN.}

- op: IsInf
  family: Unary
  doc: Whether x is infinite.
  attrs:
    detect_negative: {type: bool, default: true}
    detect_positive: {type: bool, default: true}

- {op: Add, family: Binary, doc: x + y.}
- {op: Sub, family: Binary, doc: x - y.}
- {op: Mul, family: Binary, doc: x * y.}
- {op: Div, family: Binary, doc: x / y. Integers round towards zero.}
- {op: Pow, family: Binary, doc: "x to the power y, in the dtype of x."}
- {op: And, family: Binary, doc: Logical and.}
- {op: Or, family: Binary, doc: Logical or.}
- {op: Xor, family: Binary, doc: Logical exclusive or.}
- {op: BitwiseAnd, family: Binary, doc: Bitwise and.}
- {op: BitwiseOr, family: Binary, doc: Bitwise or.}
- {op: BitwiseXor, family: Binary, doc: Bitwise exclusive or.}
- {op: Equal, family: Binary, doc: x == y.}
- {op: Less, family: Binary, doc: x < y.}
- {op: LessOrEqual, family: Binary, doc: x <= y.}
- {op: Greater, family: Binary, doc: x > y.}
- {op: GreaterOrEqual, family: Binary, doc: x >= y.}

- op: Mod
  family: Binary
  doc: The remainder, with the sign of y, or with `fmod` that of x.
  attrs:
    fmod: {type: bool, default: false}

- family: Variadic
  operands: {terms: Tensors}

- {op: Sum, family: Variadic, doc: The sum of the operands.}
- {op: Mean, family: Variadic, doc: The mean of the operands.}
- {op: Max, family: Variadic, doc: The largest of the operands.}
- {op: Min, family: Variadic, doc: The smallest of the operands.}

- op: Where
  doc: x where the condition holds, and y elsewhere.
  operands: {condition: Tensor, x: Tensor, y: Tensor}

- op: Clip
  doc: Keeps x within bounds.
  operands: {x: Tensor, min: optional Tensor, max: optional Tensor}
  or_attributes: [min, max]

- op: Cast
  family: Unary
  doc: Converts to another dtype.
  attrs: {to: dtype}
  ignored: {saturate: matters to float8 only}

- op: CastLike
  family: Binary
  doc: Converts x to the dtype of y.
  ignored: {saturate: matters to float8 only}

- family: Quantization
  operands: {x: Tensor, scale: Tensor, zero_point: optional Tensor}
  attrs:
    axis: {type: int, default: 1}
  fixed: {block_size: 0}

- op: QuantizeLinear
  family: Quantization
  doc: Rounds x / scale + zero_point to an integer type, with one scale or one for each position on `axis`.
  attrs: {output_dtype: optional dtype}
  ignored: {saturate: matters to float8 only}

- op: DequantizeLinear
  family: Quantization
  doc: (x - zero_point) * scale.
  notes: Most layers between such pairs [run as integers](precision.md#quantised-models).
