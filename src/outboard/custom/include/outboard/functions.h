// Functions of tensors that operators call. They are plain loops, meant for the odd step.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

#include "outboard/tensor.h"

namespace paddle {

OUTBOARD_APART inline Tensor empty(const IntArray& shape, DataType dtype = DataType::FLOAT32,
                                   const Place& = CPUPlace()) {
  if (!SizeOf(dtype)) outboard::fail({"no tensor can have the dtype ", dtype, "."});
  Tensor out(outboard::View{shape, dtype});
  out.view().allocate();
  return out;
}

OUTBOARD_APART inline Tensor empty_like(const Tensor& x, DataType dtype = DataType::UNDEFINED,
                                        const Place& = CPUPlace()) {
  return empty(x.shape(), dtype == DataType::UNDEFINED ? x.dtype() : dtype);
}

}  // namespace paddle

namespace outboard {

using paddle::DataType;
using paddle::Tensor;

OUTBOARD_ON_DEMAND Tensor filled(Tensor out, const paddle::Scalar& value) {
  char* first = static_cast<char*>(out.data());
  const size_t bytes = out.view().bytes;
  // Even an empty block has room for one element.
  OUTBOARD_DISPATCH_ALL_TYPES(out.dtype(), "full",
                              [&] { *reinterpret_cast<data_t*>(first) = value.to<data_t>(); });
  for (size_t done = SizeOf(out.dtype()); done < bytes; done *= 2)
    std::memcpy(first + done, first, std::min(done, bytes - done));
  return out;
}

inline size_t axis_of(const Tensor& x, int64_t axis) {
  const int64_t rank = x.shape().size();
  if (axis < -rank || axis >= rank)
    fail({"a tensor of shape ", x.dims(), " has no axis ", axis, "."});
  return axis < 0 ? axis + rank : axis;
}

// The shape of a reduction with its axes kept, and without. No axes means all of them.
OUTBOARD_ON_DEMAND std::pair<Shape, Shape> reduced(const Tensor& x, const Shape& axes) {
  Shape kept = x.shape(), left;
  for (int64_t axis : axes) kept[axis_of(x, axis)] = -1;
  for (int64_t& size : kept)
    if (axes.empty() || size < 0) size = 1;
    else left.push_back(size);
  return {kept, left};
}

inline const char* bytes_of(const Tensor& x) { return static_cast<const char*>(x.data()); }

inline Shape broadcast(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return broadcast(b, a);
  Shape result = a;
  for (size_t axis = 0; axis < b.size(); ++axis) {
    int64_t& size = result[a.size() - b.size() + axis];
    if (size == 1) size = b[axis];
    else if (b[axis] != 1 && b[axis] != size)
      fail({show(a), " and ", show(b), " do not broadcast."});
  }
  return result;
}

// The position in `part` that broadcasts to `position` of `whole`.
inline int64_t source_of(int64_t position, const Shape& whole, const Shape& part) {
  int64_t source = 0, stride = 1;
  for (size_t back = 1; back <= part.size(); ++back) {
    const int64_t size = part[part.size() - back];
    source += position % whole[whole.size() - back] % size * stride;
    position /= whole[whole.size() - back];
    stride *= size;
  }
  return source;
}

template <class Function>
Tensor combine(const char* name, const Tensor& x, const Tensor& y, Function function) {
  const Shape left = x.shape(), right = y.shape(), shape = broadcast(left, right);
  Tensor out = paddle::empty(shape, x.dtype());
  PD_DISPATCH_FLOATING_AND_INTEGRAL_TYPES(x.dtype(), name, [&] {
    const data_t *a = x.data<data_t>(), *b = y.data<data_t>();
    data_t* results = out.data<data_t>();
    const bool is_left_whole = left == shape, is_right_whole = right == shape;
    for (int64_t k = 0, count = out.numel(); k < count; ++k)
      results[k] = function(a[is_left_whole ? k : source_of(k, shape, left)],
                            b[is_right_whole ? k : source_of(k, shape, right)]);
  });
  return out;
}

template <class Function>
Tensor apply(const char* name, const Tensor& x, Function function) {
  Tensor out = paddle::empty_like(x);
  PD_DISPATCH_FLOATING_TYPES(x.dtype(), name, [&] {
    std::transform(x.data<data_t>(), x.data<data_t>() + x.numel(), out.data<data_t>(), function);
  });
  return out;
}

template <class T>
T quotient(T a, T b) {
  if constexpr (std::is_integral_v<T>) {  // The CPU would trap on these.
    if (b == 0) fail({"an integer is divided by zero."});
    if (std::is_signed_v<T> && b == T(-1)) return 0 - static_cast<uint64_t>(a);
  }
  return a / b;
}

}  // namespace outboard

namespace paddle {

OUTBOARD_ON_DEMAND Tensor full(const IntArray& shape, const Scalar& value,
                               DataType dtype = DataType::FLOAT32, const Place& = CPUPlace()) {
  return outboard::filled(empty(shape, dtype), value);
}

OUTBOARD_ON_DEMAND Tensor full_like(const Tensor& x, const Scalar& value,
                                    DataType dtype = DataType::UNDEFINED,
                                    const Place& = CPUPlace()) {
  return outboard::filled(empty_like(x, dtype), value);
}

#define OUTBOARD_CONSTANT(name, value)                                                         \
  OUTBOARD_ON_DEMAND Tensor name(const IntArray& shape, DataType dtype = DataType::FLOAT32,    \
                                 const Place& = CPUPlace()) {                                  \
    return full(shape, value, dtype);                                                          \
  }                                                                                            \
  OUTBOARD_ON_DEMAND Tensor name##_like(const Tensor& x, DataType dtype = DataType::UNDEFINED, \
                                        const Place& = CPUPlace()) {                           \
    return full_like(x, value, dtype);                                                         \
  }
OUTBOARD_CONSTANT(zeros, 0)
OUTBOARD_CONSTANT(ones, 1)
#undef OUTBOARD_CONSTANT

inline Tensor assign(const Tensor& x) { return x.copy_to(CPUPlace(), true); }

OUTBOARD_ON_DEMAND Tensor cast(const Tensor& x, DataType dtype) {
  Tensor out = empty(x.shape(), dtype);
  const int64_t count = x.numel();
  OUTBOARD_DISPATCH_ALL_TYPES(x.dtype(), "cast", [&] {
    const data_t* from = x.data<data_t>();
    OUTBOARD_DISPATCH_ALL_TYPES(dtype, "cast", [&] {
      data_t* to = out.data<data_t>();
      for (int64_t k = 0; k < count; ++k) to[k] = static_cast<data_t>(from[k]);
    });
  });
  return out;
}

template <class>
Tensor Tensor::cast(DataType dtype) const {
  return paddle::cast(*this, dtype);
}

// A size of 0 copies that of `x`, and one of -1 takes what is left.
OUTBOARD_ON_DEMAND Tensor reshape(const Tensor& x, const IntArray& shape) {
  outboard::View view = x.view();
  outboard::Shape sizes = shape;
  for (size_t axis = 0; axis < std::min(sizes.size(), view.shape.size()); ++axis)
    if (sizes[axis] == 0) sizes[axis] = view.shape[axis];
  if (auto rest = std::find(sizes.begin(), sizes.end(), -1); rest != sizes.end()) {
    *rest = 1;
    *rest = x.numel() / std::max<int64_t>(outboard::product(sizes), 1);
  }
  if (outboard::product(sizes) != x.numel())
    outboard::fail({"the shape ", x.dims(), " cannot become ", outboard::show(shape), "."});
  view.shape = sizes;
  return Tensor(view);
}

OUTBOARD_ON_DEMAND Tensor gather(const Tensor& x, const Tensor& index, const Scalar& along = 0) {
  const outboard::Shape shape = x.shape();
  const size_t axis = outboard::axis_of(x, along.to<int64_t>());
  const int64_t count = index.numel();
  outboard::Shape sizes = shape;
  if (index.shape().empty()) sizes.erase(sizes.begin() + axis);
  else if ((sizes[axis] = index.shape()[0]) != count) outboard::fail({"gather takes 1-D indices."});
  Tensor out = empty(sizes, x.dtype());
  const size_t row = outboard::product(shape, axis + 1) * SizeOf(x.dtype());
  const char* from = outboard::bytes_of(x);
  char* to = static_cast<char*>(out.data());
  const int32_t* narrow = index.dtype() == DataType::INT32 ? index.data<int32_t>() : nullptr;
  const int64_t* wide = narrow ? nullptr : index.data<int64_t>();
  for (int64_t outer = outboard::product(shape, 0, axis); outer--; from += shape[axis] * row)
    for (int64_t k = 0; k < count; ++k, to += row) {
      const int64_t at = narrow ? narrow[k] : wide[k];
      if (at < -shape[axis] || at >= shape[axis])
        outboard::fail(
            {"the index ", at, " is out of range for an axis of size ", shape[axis], "."});
      std::memcpy(to, from + (at < 0 ? at + shape[axis] : at) * row, row);
    }
  return out;
}

OUTBOARD_ON_DEMAND Tensor concat(const std::vector<Tensor>& parts, const Scalar& along = 0) {
  if (parts.empty()) outboard::fail({"concat needs at least one tensor."});
  const size_t axis = outboard::axis_of(parts[0], along.to<int64_t>());
  outboard::Shape shape = parts[0].shape();
  int64_t total = 0;
  for (const Tensor& part : parts) {
    total += shape[axis] = part.shape()[outboard::axis_of(part, axis)];
    if (part.shape() != shape || part.dtype() != parts[0].dtype())
      outboard::fail({"concat takes tensors that differ only in the size of axis ", axis, "."});
  }
  shape[axis] = total;
  Tensor out = empty(shape, parts[0].dtype());
  char* to = static_cast<char*>(out.data());
  for (int64_t outer = 0; outer < outboard::product(shape, 0, axis); ++outer)
    for (const Tensor& part : parts) {
      const size_t run = outboard::product(part.shape(), axis) * SizeOf(part.dtype());
      std::memcpy(to, outboard::bytes_of(part) + outer * run, run);
      to += run;
    }
  return out;
}

// The sorted values, and where each came from. NaN is the largest.
OUTBOARD_ON_DEMAND std::tuple<Tensor, Tensor> argsort(const Tensor& x, int along = -1,
                                                      bool descending = false,
                                                      bool stable = false) {
  const size_t axis = outboard::axis_of(x, along);
  const int64_t length = x.shape()[axis], step = outboard::product(x.shape(), axis + 1);
  Tensor values = empty_like(x), places = empty_like(x, DataType::INT64);
  std::vector<int64_t> order(length);
  const auto sort_rows = [&](const auto* from, auto* to) {
    int64_t* indices = places.data<int64_t>();
    for (int64_t row = 0, rows = length ? x.numel() / length : 0; row < rows; ++row) {
      const int64_t first = row / step * step * length + row % step;
      const auto precedes = [&](int64_t i, int64_t j) {
        const auto a = from[first + (descending ? j : i) * step];
        const auto b = from[first + (descending ? i : j) * step];
        return a < b || (a == a && b != b);
      };
      std::iota(order.begin(), order.end(), 0);
      if (stable) std::stable_sort(order.begin(), order.end(), precedes);
      else std::sort(order.begin(), order.end(), precedes);
      for (int64_t k = 0; k < length; ++k) {
        indices[first + k * step] = order[k];
        to[first + k * step] = from[first + order[k] * step];
      }
    }
  };
#define OUTBOARD_SORT(type) \
  OUTBOARD_CASE(type, [&] { sort_rows(x.data<data_t>(), values.data<data_t>()); })
  OUTBOARD_SWITCH(x.dtype(), "argsort",
                  OUTBOARD_SORT(float) OUTBOARD_SORT(double)
                  OUTBOARD_SORT(int32_t) OUTBOARD_SORT(int64_t));
#undef OUTBOARD_SORT
  return {values, places};
}

#define OUTBOARD_BINARY(name, formula)                                             \
  OUTBOARD_ON_DEMAND Tensor name(const Tensor& x, const Tensor& y) {               \
    return outboard::combine(#name, x, y, [](auto a, auto b) { return formula; }); \
  }
OUTBOARD_BINARY(add, a + b)
OUTBOARD_BINARY(subtract, a - b)
OUTBOARD_BINARY(multiply, a * b)
OUTBOARD_BINARY(divide, outboard::quotient(a, b))
OUTBOARD_BINARY(maximum, a > b || a != a ? a : b)
OUTBOARD_BINARY(minimum, a < b || a != a ? a : b)
#undef OUTBOARD_BINARY

#define OUTBOARD_OPERATOR(sign, name)                                                              \
  OUTBOARD_ON_DEMAND Tensor operator sign(const Tensor& x, const Tensor& y) { return name(x, y); } \
  OUTBOARD_ON_DEMAND Tensor operator sign(const Tensor& x, const Scalar& y) {                      \
    return name(x, full({}, y, x.dtype()));                                                        \
  }                                                                                                \
  OUTBOARD_ON_DEMAND Tensor operator sign(const Scalar& x, const Tensor& y) {                      \
    return name(full({}, x, y.dtype()), y);                                                        \
  }
OUTBOARD_OPERATOR(+, add)
OUTBOARD_OPERATOR(-, subtract)
OUTBOARD_OPERATOR(*, multiply)
OUTBOARD_OPERATOR(/, divide)
#undef OUTBOARD_OPERATOR

OUTBOARD_ON_DEMAND Tensor operator-(const Tensor& x) { return x * -1; }

OUTBOARD_ON_DEMAND Tensor scale(const Tensor& x, const Scalar& factor = 1, const Scalar& bias = 0,
                                bool bias_after_scale = true) {
  return bias_after_scale ? x * factor + bias : (x + bias) * factor;
}

#define OUTBOARD_UNARY(name, formula)                                 \
  OUTBOARD_ON_DEMAND Tensor name(const Tensor& x) {                   \
    return outboard::apply(#name, x, [](auto a) { return formula; }); \
  }
#define OUTBOARD_UNARY_METHOD(name)  \
  OUTBOARD_UNARY(name, std::name(a)) \
  template <class>                   \
  Tensor Tensor::name() const {      \
    return paddle::name(*this);      \
  }
OUTBOARD_UNARY_METHOD(abs)
OUTBOARD_UNARY_METHOD(exp)
OUTBOARD_UNARY_METHOD(floor)
OUTBOARD_UNARY_METHOD(log)
OUTBOARD_UNARY(ceil, std::ceil(a))
OUTBOARD_UNARY(cos, std::cos(a))
OUTBOARD_UNARY(relu, a > 0 ? a : 0)
OUTBOARD_UNARY(sigmoid, 1 / (1 + std::exp(-a)))
OUTBOARD_UNARY(sin, std::sin(a))
OUTBOARD_UNARY(sqrt, std::sqrt(a))
OUTBOARD_UNARY(square, a * a)
OUTBOARD_UNARY(tanh, std::tanh(a))
#undef OUTBOARD_UNARY_METHOD
#undef OUTBOARD_UNARY

OUTBOARD_ON_DEMAND Tensor sum(const Tensor& x, const IntArray& axes = {},
                              DataType dtype = DataType::UNDEFINED, bool keepdim = false) {
  const bool is_count = x.dtype() == DataType::BOOL || x.dtype() == DataType::INT32;
  if (dtype == DataType::UNDEFINED) dtype = is_count ? DataType::INT64 : x.dtype();
  const Tensor terms = dtype == x.dtype() ? x : cast(x, dtype);
  const outboard::Shape shape = x.shape();
  outboard::Shape kept, left;
  std::tie(kept, left) = outboard::reduced(x, axes);
  Tensor out = empty(keepdim ? kept : left, dtype);
  PD_DISPATCH_FLOATING_AND_INTEGRAL_TYPES(dtype, "sum", [&] {
    std::vector<std::conditional_t<std::is_integral_v<data_t>, int64_t, double>> sums(out.numel());
    const data_t* from = terms.data<data_t>();
    for (int64_t k = 0, count = x.numel(); k < count; ++k)
      sums[outboard::source_of(k, shape, kept)] += from[k];
    std::copy(sums.begin(), sums.end(), out.data<data_t>());
  });
  return out;
}

OUTBOARD_ON_DEMAND Tensor matmul(const Tensor& x, const Tensor& y, bool transpose_x = false,
                                 bool transpose_y = false) {
  // Removes the last two sizes, and returns the outer one and then the one that is summed over.
  const auto split = [](outboard::Shape& shape, bool is_outer_last) {
    if (shape.empty()) outboard::fail({"matmul takes no scalars."});
    if (shape.size() == 1) shape.insert(is_outer_last ? shape.end() : shape.begin(), 1);
    const int64_t first = shape[shape.size() - 2], last = shape.back();
    shape.resize(shape.size() - 2);
    return is_outer_last ? std::pair(last, first) : std::pair(first, last);
  };
  outboard::Shape left = x.shape(), right = y.shape();
  int64_t rows, columns, depth, other_depth;
  std::tie(rows, depth) = split(left, transpose_x);
  std::tie(columns, other_depth) = split(right, !transpose_y);
  if (depth != other_depth) outboard::fail({x.dims(), " and ", y.dims(), " do not multiply."});
  const outboard::Shape batch = outboard::broadcast(left, right);
  outboard::Shape shape = batch;
  if (x.shape().size() > 1) shape.push_back(rows);
  if (y.shape().size() > 1) shape.push_back(columns);
  Tensor out = zeros(shape, x.dtype());
  PD_DISPATCH_FLOATING_TYPES(x.dtype(), "matmul", [&] {
    data_t* to = out.data<data_t>();
    for (int64_t n = 0; n < outboard::product(batch); ++n) {
      const data_t* a = x.data<data_t>() + outboard::source_of(n, batch, left) * rows * depth;
      const data_t* b = y.data<data_t>() + outboard::source_of(n, batch, right) * depth * columns;
      for (int64_t i = 0; i < rows; ++i, to += columns)
        for (int64_t k = 0; k < depth; ++k)
          for (int64_t j = 0; j < columns; ++j)
            to[j] += a[transpose_x ? k * rows + i : i * depth + k] *
                     b[transpose_y ? j * depth + k : k * columns + j];
    }
  });
  return out;
}

}  // namespace paddle
