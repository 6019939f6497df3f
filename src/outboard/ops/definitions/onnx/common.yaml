# What all of ONNX's operator files share

- family: Unary
  operands: {x: Tensor}

- family: Binary
  operands: {x: Tensor, y: Tensor}
