// The rarer methods of Tensor. Each is OUTBOARD_METHOD(name, (parameters), result), which tensor.h
// turns into a declaration, and more_functions.h into a definition.

#define OUTBOARD_BINARY_METHOD(name) \
  OUTBOARD_METHOD(name, (const Tensor& y), paddle::name(*this, y))
OUTBOARD_BINARY_METHOD(add)
OUTBOARD_BINARY_METHOD(subtract)
OUTBOARD_BINARY_METHOD(multiply)
OUTBOARD_BINARY_METHOD(divide)
OUTBOARD_BINARY_METHOD(maximum)
OUTBOARD_BINARY_METHOD(minimum)
OUTBOARD_BINARY_METHOD(elementwise_pow)
OUTBOARD_BINARY_METHOD(equal)
OUTBOARD_BINARY_METHOD(not_equal)
OUTBOARD_BINARY_METHOD(less_than)
OUTBOARD_BINARY_METHOD(less_equal)
OUTBOARD_BINARY_METHOD(greater_than)
OUTBOARD_BINARY_METHOD(greater_equal)
OUTBOARD_BINARY_METHOD(bitwise_and)
OUTBOARD_BINARY_METHOD(bitwise_or)
OUTBOARD_BINARY_METHOD(bitwise_xor)
OUTBOARD_BINARY_METHOD(matmul)
OUTBOARD_BINARY_METHOD(gather_nd)
#undef OUTBOARD_BINARY_METHOD

OUTBOARD_METHOD(add, (const Scalar& y), *this + y)
OUTBOARD_METHOD(subtract, (const Scalar& y), *this - y)
OUTBOARD_METHOD(multiply, (const Scalar& y), *this * y)
OUTBOARD_METHOD(divide, (const Scalar& y), *this / y)
OUTBOARD_METHOD(pow, (const Scalar& y), paddle::pow(*this, y))
OUTBOARD_METHOD(pow, (const Tensor& y), paddle::elementwise_pow(*this, y))
OUTBOARD_METHOD(assign, (), paddle::assign(*this))
OUTBOARD_METHOD(bitwise_not, (), paddle::bitwise_not(*this))
OUTBOARD_METHOD(expand, (const IntArray& shape), paddle::expand(*this, shape))
OUTBOARD_METHOD(tile, (const IntArray& times), paddle::tile(*this, times))
OUTBOARD_METHOD(max, (), paddle::max(*this))
OUTBOARD_METHOD(max, (const IntArray& axes), paddle::max(*this, axes))
OUTBOARD_METHOD(max, (const IntArray& axes, bool keepdim), paddle::max(*this, axes, keepdim))
OUTBOARD_METHOD(sum, (), paddle::sum(*this))
OUTBOARD_METHOD(sum, (const IntArray& axes), paddle::sum(*this, axes))
OUTBOARD_METHOD(sum, (const IntArray& axes, DataType dtype, bool keepdim),
                paddle::sum(*this, axes, dtype, keepdim))
OUTBOARD_METHOD(matmul, (const Tensor& y, bool transpose_x, bool transpose_y),
                paddle::matmul(*this, y, transpose_x, transpose_y))

#undef OUTBOARD_METHOD
