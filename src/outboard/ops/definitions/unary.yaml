# Functions of one tensor

- op: abs
  family: Unary
  doc: The absolute value.

- op: sign
  family: Unary
  doc: -1, 0, 1 or NaN.
  notes: NaN gives 0 in a file from before Paddle 2.1.

- op: square
  family: Unary
  doc: x * x.

- op: sqrt
  family: Unary
  doc: The square root.

- op: rsqrt
  family: Unary
  doc: 1 / sqrt(x).

- op: reciprocal
  family: Unary
  doc: 1 / x.

- op: exp
  family: Unary
  doc: e to the power x.
  notes: Integers give integers, rounded down, in a file from before Paddle 2.6.

- op: expm1
  family: Unary
  doc: exp(x) - 1, accurate near 0.

- op: log
  family: Unary
  doc: The natural logarithm.

- op: log1p
  family: Unary
  doc: log(1 + x), accurate near 0 unless the file is from before Paddle 2.6.

- op: log2
  family: Unary
  doc: The logarithm to base 2.

- op: log10
  family: Unary
  doc: The logarithm to base 10.

- op: logit
  family: Unary
  doc: log(x / (1 - x)), after clipping x to [eps, 1 - eps].
  attrs:
    eps: {type: float, default: 0.0}
  legacy: {defaults: {eps: 1.0e-6}}
  notes: With eps=0 nothing is clipped, so values outside [0, 1] give NaN.

- op: sin
  family: Unary
  doc: The sine.

- op: asin
  family: Unary
  doc: The inverse sine.

- op: sinh
  family: Unary
  doc: The hyperbolic sine.

- op: asinh
  family: Unary
  doc: The inverse hyperbolic sine.

- op: cos
  family: Unary
  doc: The cosine.

- op: acos
  family: Unary
  doc: The inverse cosine.

- op: cosh
  family: Unary
  doc: The hyperbolic cosine.

- op: acosh
  family: Unary
  doc: The inverse hyperbolic cosine.

- op: tan
  family: Unary
  doc: The tangent.

- op: atan
  family: Unary
  doc: The inverse tangent.

- op: tanh
  family: Unary
  doc: The hyperbolic tangent.

- op: atanh
  family: Unary
  doc: The inverse hyperbolic tangent.

- op: erf
  family: Unary
  doc: The error function.

- op: floor
  family: Unary
  doc: x rounded down.

- op: ceil
  family: Unary
  doc: x rounded up.

- op: trunc
  family: Unary
  doc: x rounded towards 0.

- op: round
  family: Unary
  doc: x rounded to the nearest multiple of 10 ** -decimals.
  attrs:
    decimals: {type: int, default: 0}
  notes: >-
    Ties go to the even side, but away from 0 in a file from Paddle 2.0 to 3.0. In one from Paddle 1
    they go away from 0 only among the last elements, which do not fill 32 bytes.

- op: isnan
  family: Unary
  doc: Whether x is NaN.
  legacy: {op: isnan_v2}

- op: isinf
  family: Unary
  doc: Whether x is infinite.
  legacy: {op: isinf_v2}

- op: isfinite
  family: Unary
  doc: Whether x is neither infinite nor NaN.
  legacy: {op: isfinite_v2}

- op: cast
  family: Unary
  doc: x in another dtype. Floats become integers by rounding towards 0.
  attrs: {dtype: dtype}
  legacy: {dtype: out_dtype}
  ignored: {in_dtype: the operand has its own dtype}
  notes: A cast to float16 rounds to the nearest value, but towards 0 in a file from before Paddle 3.2.

- op: clip
  family: Unary
  doc: x limited to [min, max].
  attrs:
    min: {type: optional number, or_tensor: true}
    max: {type: optional number, or_tensor: true}
  legacy: {min: [Min, min], max: [Max, max]}

- op: pow
  family: Unary
  doc: x to the power of one number.
  attrs:
    y: {type: float, or_tensor: true}
  legacy: {y: [FactorTensor, factor], defaults: {y: 1.0}}
  notes: For an integer tensor, the exponent is truncated first.

- op: rint
  family: Unary
  doc: x rounded to the nearest whole number, with ties to the even one.
  legacy: false
