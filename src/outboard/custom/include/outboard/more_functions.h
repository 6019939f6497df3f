// The functions of tensors that few operators call. Only those operators wait for this header.
#pragma once

#include <functional>

#include "outboard/functions.h"

namespace outboard {

// A tensor whose element k is element `source(k)` of `x`.
template <class Source>
Tensor picked(const Tensor& x, const Shape& shape, Source source) {
  Tensor out = paddle::empty(shape, x.dtype());
  const size_t size = SizeOf(x.dtype());
  const char* from = bytes_of(x);
  char* to = static_cast<char*>(out.data());
  for (int64_t k = 0, count = out.numel(); k < count; ++k)
    std::memcpy(to + k * size, from + source(k) * size, size);
  return out;
}

// The same elements. Unlike in `reshape`, a size of 0 is just that.
inline Tensor viewed(const Tensor& x, const Shape& shape) {
  View view = x.view();
  view.shape = shape;
  return Tensor(view);
}

inline Tensor stretched(const Tensor& x, const Shape& shape) {
  const Shape own = x.shape();
  if (own == shape) return x;
  if (broadcast(shape, own) != shape) fail({x.dims(), " does not stretch to ", show(shape), "."});
  return picked(x, shape, [&](int64_t k) { return source_of(k, shape, own); });
}

// Along one axis, place k of the result is place `source(k)` of `x`.
template <class Source>
Tensor picked_along(const Tensor& x, size_t axis, int64_t length, Source source) {
  Shape shape = x.shape();
  const int64_t old = std::exchange(shape[axis], length), step = product(shape, axis + 1);
  return picked(x, shape, [&](int64_t k) {
    return (k / step / length * old + source(k / step % length)) * step + k % step;
  });
}

template <class Function>
Tensor compare(const char* name, const Tensor& x, const Tensor& y, Function function) {
  const Shape shape = broadcast(x.shape(), y.shape());
  const Tensor left = stretched(x, shape), right = stretched(y, shape);
  Tensor out = paddle::empty(shape, DataType::BOOL);
  OUTBOARD_DISPATCH_ALL_TYPES(x.dtype(), name, [&] {
    const data_t* first = left.data<data_t>();
    std::transform(first, first + out.numel(), right.data<data_t>(), out.data<bool>(), function);
  });
  return out;
}

template <class Function>
Tensor combine_bits(const char* name, const Tensor& x, const Tensor& y, Function function) {
  const Shape shape = broadcast(x.shape(), y.shape());
  const Tensor left = stretched(x, shape), right = stretched(y, shape);
  Tensor out = paddle::empty(shape, x.dtype());
  const auto run = [&](auto* to) {
    const auto* first = left.data<std::remove_pointer_t<decltype(to)>>();
    const auto* second = right.data<std::remove_pointer_t<decltype(to)>>();
    std::transform(first, first + out.numel(), second, to, function);
  };
  if (x.dtype() == DataType::BOOL) run(out.data<bool>());
  else PD_DISPATCH_INTEGRAL_TYPES(x.dtype(), name, [&] { run(out.data<data_t>()); });
  return out;
}

inline double normal_cdf(double x, bool approximate) {
  const double cubic = M_2_SQRTPI * M_SQRT1_2 * (x + 0.044715 * x * x * x);
  return (1 + (approximate ? std::tanh(cubic) : std::erf(x * M_SQRT1_2))) / 2;
}

// Has the divisor's sign.
template <class T>
T modulo(T a, T b) {
  T rest;
  if constexpr (std::is_integral_v<T>) rest = a - static_cast<uint64_t>(quotient(a, b)) * b;
  else rest = std::fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

template <class T>
T floored_quotient(T a, T b) {
  const bool is_rounded_up = b != 0 && modulo(a, b) != 0 && (a < 0) != (b < 0);
  if constexpr (std::is_integral_v<T>) return quotient(a, b) - is_rounded_up;
  else return b == 0 ? a / b : std::nearbyint((a - std::fmod(a, b)) / b) - is_rounded_up;
}

// The extremes, and the position in `x` of the first of each. NaN wins.
template <class Beats>
std::pair<Tensor, Tensor> extremes(const char* name, const Tensor& x, const Shape& axes,
                                   bool keepdim, Beats beats) {
  const Shape shape = x.shape();
  Shape kept, left;
  std::tie(kept, left) = reduced(x, axes);
  Tensor places = paddle::full(keepdim ? kept : left, -1, DataType::INT64);
  if (places.numel() && !x.numel()) fail({name, " needs at least one element."});
  int64_t* best = places.data<int64_t>();
  PD_DISPATCH_FLOATING_AND_INTEGRAL_TYPES(x.dtype(), name, [&] {
    const data_t* from = x.data<data_t>();
    for (int64_t k = 0, count = x.numel(); k < count; ++k) {
      int64_t& at = best[source_of(k, shape, kept)];
      if (at < 0 || beats(from[k], from[at]) || (from[k] != from[k] && from[at] == from[at]))
        at = k;
    }
  });
  return {picked(x, places.shape(), [&](int64_t k) { return best[k]; }), places};
}

template <class Beats>
Tensor arg_extreme(const char* name, const Tensor& x, int64_t along, bool keepdims, bool flatten,
                   DataType dtype, Beats beats) {
  const bool is_whole = flatten || x.shape().empty();
  const size_t axis = is_whole ? 0 : axis_of(x, along);
  Tensor places = extremes(name, x, is_whole ? Shape{} : Shape{along}, keepdims, beats).second;
  if (!is_whole) {
    const int64_t step = product(x.shape(), axis + 1), length = x.shape()[axis];
    int64_t* at = places.data<int64_t>();
    for (int64_t k = 0; k < places.numel(); ++k) at[k] = at[k] / step % length;
  }
  return dtype == DataType::INT32 ? paddle::cast(places, dtype) : places;
}

inline std::vector<int64_t> true_positions(const Tensor& mask) {
  std::vector<int64_t> found;
  const bool* flags = mask.data<bool>();
  for (int64_t k = 0; k < mask.numel(); ++k)
    if (flags[k]) found.push_back(k);
  return found;
}

// Checks an index, which may count from the end.
inline int64_t place_of(int64_t index, int64_t size) {
  if (index < -size || index >= size)
    fail({"the index ", index, " is out of range for an axis of size ", size, "."});
  return index < 0 ? index + size : index;
}

}  // namespace outboard

namespace paddle {

// Elementwise.

#define OUTBOARD_UNARY(name, formula, ...)                                    \
  OUTBOARD_ON_DEMAND Tensor name(const Tensor& x, ##__VA_ARGS__) {            \
    return outboard::apply(#name, x, [&](auto a) { return formula; });        \
  }
#define OUTBOARD_STANDARD(name) OUTBOARD_UNARY(name, std::name(a))
OUTBOARD_STANDARD(acos)
OUTBOARD_STANDARD(acosh)
OUTBOARD_STANDARD(asin)
OUTBOARD_STANDARD(asinh)
OUTBOARD_STANDARD(atan)
OUTBOARD_STANDARD(atanh)
OUTBOARD_STANDARD(cosh)
OUTBOARD_STANDARD(erf)
OUTBOARD_STANDARD(expm1)
OUTBOARD_STANDARD(lgamma)
OUTBOARD_STANDARD(log10)
OUTBOARD_STANDARD(log1p)
OUTBOARD_STANDARD(log2)
OUTBOARD_STANDARD(sinh)
OUTBOARD_STANDARD(tan)
OUTBOARD_STANDARD(trunc)
OUTBOARD_UNARY(reciprocal, 1 / a)
OUTBOARD_UNARY(round, std::nearbyint(a))
OUTBOARD_UNARY(rsqrt, 1 / std::sqrt(a))
OUTBOARD_UNARY(silu, a / (1 + std::exp(-a)))
OUTBOARD_UNARY(swish, a / (1 + std::exp(-a)))
OUTBOARD_UNARY(relu6, a < 0 ? 0 : a > 6 ? 6 : a)
OUTBOARD_UNARY(hardswish, a * (a < -3 ? 0 : a > 3 ? 6 : a + 3) / 6)
OUTBOARD_UNARY(elu, a > 0 ? a : alpha * std::expm1(a), float alpha = 1)
OUTBOARD_UNARY(leaky_relu, a < 0 ? a * slope : a, double slope = 0.02)
OUTBOARD_UNARY(gelu, a * outboard::normal_cdf(a, approximate), bool approximate = false)
#undef OUTBOARD_STANDARD
#undef OUTBOARD_UNARY

#define OUTBOARD_BINARY(name, helper, formula)                                    \
  OUTBOARD_ON_DEMAND Tensor name(const Tensor& x, const Tensor& y) {              \
    return outboard::helper(#name, x, y, [](auto a, auto b) { return formula; }); \
  }
OUTBOARD_BINARY(atan2, combine, std::atan2(a, b))
OUTBOARD_BINARY(elementwise_pow, combine, std::pow(a, b))
OUTBOARD_BINARY(floor_divide, combine, outboard::floored_quotient(a, b))
OUTBOARD_BINARY(remainder, combine, outboard::modulo(a, b))
OUTBOARD_BINARY(fmax, combine, a > b || b != b ? a : b)
OUTBOARD_BINARY(fmin, combine, a < b || b != b ? a : b)
OUTBOARD_BINARY(equal, compare, a == b)
OUTBOARD_BINARY(not_equal, compare, a != b)
OUTBOARD_BINARY(less_than, compare, a < b)
OUTBOARD_BINARY(less_equal, compare, a <= b)
OUTBOARD_BINARY(greater_than, compare, a > b)
OUTBOARD_BINARY(greater_equal, compare, a >= b)
OUTBOARD_BINARY(logical_and, compare, a != 0 && b != 0)
OUTBOARD_BINARY(logical_or, compare, a != 0 || b != 0)
OUTBOARD_BINARY(logical_xor, compare, (a != 0) != (b != 0))
OUTBOARD_BINARY(bitwise_and, combine_bits, a & b)
OUTBOARD_BINARY(bitwise_or, combine_bits, a | b)
OUTBOARD_BINARY(bitwise_xor, combine_bits, a ^ b)
#undef OUTBOARD_BINARY

#define OUTBOARD_TEST(name, formula)                                                 \
  OUTBOARD_ON_DEMAND Tensor name(const Tensor& x) {                                  \
    return outboard::compare(#name, x, x, [](double a, double) { return formula; }); \
  }
OUTBOARD_TEST(isfinite, std::isfinite(a))
OUTBOARD_TEST(isinf, std::isinf(a))
OUTBOARD_TEST(isnan, std::isnan(a))
OUTBOARD_TEST(logical_not, a == 0)
#undef OUTBOARD_TEST

OUTBOARD_ON_DEMAND Tensor bitwise_not(const Tensor& x) {
  return bitwise_xor(x, full({}, -1, x.dtype()));
}

OUTBOARD_ON_DEMAND Tensor sign(const Tensor& x) {
  return outboard::combine("sign", x, x, [](auto a, auto) { return (a > 0) - (a < 0); });
}

OUTBOARD_ON_DEMAND Tensor pow(const Tensor& x, const Scalar& y = 1) {
  return elementwise_pow(x, full({}, y, x.dtype()));
}

OUTBOARD_ON_DEMAND Tensor clip(const Tensor& x, const Scalar& low, const Scalar& high) {
  if (low.to<double>() > high.to<double>()) outboard::fail({"clip's min is above its max."});
  return outboard::combine("clip", x, x, [&](auto a, auto) {
    using T = decltype(a);
    // In a wider type, since a bound may be beyond the dtype's range.
    using Wide = long double;
    return a < low.to<Wide>() ? low.to<T>() : a > high.to<Wide>() ? high.to<T>() : a;
  });
}

OUTBOARD_ON_DEMAND Tensor lerp(const Tensor& x, const Tensor& y, const Tensor& weight) {
  return x + weight * (y - x);
}

OUTBOARD_ON_DEMAND Tensor add_n(const std::vector<Tensor>& terms) {
  if (terms.empty()) outboard::fail({"add_n needs at least one tensor."});
  Tensor total = assign(terms[0]);
  for (size_t k = 1; k < terms.size(); ++k) total = total + terms[k];
  return total;
}

OUTBOARD_ON_DEMAND Tensor where(const Tensor& condition, const Tensor& x, const Tensor& y) {
  using namespace outboard;
  const Shape shape = broadcast(condition.shape(), broadcast(x.shape(), y.shape()));
  const int64_t count = product(shape);
  const Tensor mask = stretched(condition, shape);
  const Tensor both =
      concat({viewed(stretched(x, shape), {count}), viewed(stretched(y, shape), {count})});
  const bool* flags = mask.data<bool>();
  return picked(both, shape, [&](int64_t k) { return flags[k] ? k : count + k; });
}

inline Tensor& assign_out_(const Tensor& x, Tensor& out) {
  out.copy_(x, CPUPlace(), true);
  return out;
}

// Moving.

OUTBOARD_ON_DEMAND Tensor flatten(const Tensor& x, int start = 1, int stop = 1) {
  outboard::Shape shape = x.shape();
  if (shape.empty()) return outboard::viewed(x, {1});
  const size_t first = outboard::axis_of(x, start), last = outboard::axis_of(x, stop);
  if (first > last) outboard::fail({"flatten's first axis is after its last."});
  shape[first] = outboard::product(shape, first, last + 1);
  shape.erase(shape.begin() + first + 1, shape.begin() + last + 1);
  return outboard::viewed(x, shape);
}

OUTBOARD_ON_DEMAND Tensor squeeze(const Tensor& x, const IntArray& axes = {}) {
  outboard::Shape shape = x.shape();
  for (int64_t axis : axes)
    if (int64_t& size = shape[outboard::axis_of(x, axis)]; size == 1) size = -1;
  shape.erase(std::remove(shape.begin(), shape.end(), axes.empty() ? 1 : -1), shape.end());
  return outboard::viewed(x, shape);
}

OUTBOARD_ON_DEMAND Tensor unsqueeze(const Tensor& x, const IntArray& axes = {}) {
  outboard::Shape shape = x.shape();
  for (int64_t axis : axes)
    shape.insert(shape.begin() + outboard::place_of(axis, shape.size() + 1), 1);
  return outboard::viewed(x, shape);
}

OUTBOARD_ON_DEMAND Tensor transpose(const Tensor& x, const std::vector<int>& order) {
  const outboard::Shape old = x.shape();
  outboard::Shape axes, shape, steps;
  for (int axis : order) {
    axes.push_back(outboard::axis_of(x, axis));
    shape.push_back(old[axes.back()]);
    steps.push_back(outboard::product(old, axes.back() + 1));
  }
  std::sort(axes.begin(), axes.end());
  if (axes.size() != old.size() || std::adjacent_find(axes.begin(), axes.end()) != axes.end())
    outboard::fail({"transpose takes each axis of ", x.dims(), " once."});
  return outboard::picked(x, shape, [&](int64_t k) {
    int64_t source = 0;
    for (size_t axis = shape.size(); axis--; k /= shape[axis])
      source += k % shape[axis] * steps[axis];
    return source;
  });
}

// A size of -1 keeps that of `x`.
OUTBOARD_ON_DEMAND Tensor expand(const Tensor& x, const IntArray& sizes) {
  outboard::Shape shape = sizes, own = x.shape();
  for (size_t back = 1; back <= std::min(shape.size(), own.size()); ++back)
    if (int64_t& size = shape[shape.size() - back]; size == -1) size = own[own.size() - back];
  return assign(outboard::stretched(x, shape));
}

OUTBOARD_ON_DEMAND Tensor tile(const Tensor& x, const IntArray& times) {
  outboard::Shape own = x.shape();
  if (own.size() < times.size()) own.insert(own.begin(), times.size() - own.size(), 1);
  outboard::Shape shape = own;
  for (size_t back = 1; back <= times.size(); ++back)
    shape[shape.size() - back] *= times[times.size() - back];
  return outboard::picked(x, shape, [&](int64_t k) { return outboard::source_of(k, shape, own); });
}

OUTBOARD_ON_DEMAND Tensor flip(const Tensor& x, const std::vector<int>& axes) {
  Tensor out = assign(x);
  for (int along : axes) {
    const size_t axis = outboard::axis_of(x, along);
    const int64_t size = x.shape()[axis];
    out = outboard::picked_along(out, axis, size, [&](int64_t k) { return size - 1 - k; });
  }
  return out;
}

OUTBOARD_ON_DEMAND Tensor slice(const Tensor& x, const std::vector<int64_t>& axes,
                                const IntArray& starts, const IntArray& ends,
                                const std::vector<int64_t>& /*infer_flags*/,
                                const std::vector<int64_t>& dropped) {
  if (starts.size() != axes.size() || ends.size() != axes.size())
    outboard::fail({"slice takes a start and an end for each axis."});
  Tensor out = x;
  for (size_t n = 0; n < axes.size(); ++n) {
    const size_t axis = outboard::axis_of(x, axes[n]);
    const int64_t size = out.shape()[axis];
    const auto bound = [&](int64_t at) {
      return std::clamp<int64_t>(at < 0 ? at + size : at, 0, size);
    };
    const int64_t start = bound(starts[n]), length = std::max<int64_t>(bound(ends[n]) - start, 0);
    out = outboard::picked_along(out, axis, length, [&](int64_t k) { return start + k; });
  }
  return dropped.empty() ? out : squeeze(out, dropped);
}

// A size of -1 takes what is left.
OUTBOARD_ON_DEMAND std::vector<Tensor> split(const Tensor& x, const IntArray& sections,
                                             const Scalar& along) {
  const int64_t axis = outboard::axis_of(x, along.to<int64_t>()), size = x.shape()[axis];
  const int64_t rest = size - std::accumulate(sections.begin(), sections.end(), int64_t{1});
  std::vector<Tensor> parts;
  int64_t start = 0;
  for (int64_t length : sections) {
    if (length == -1) length = rest;
    if (length < 0) break;
    parts.push_back(slice(x, {axis}, {start}, {start + length}, {}, {}));
    start += length;
  }
  if (start != size || parts.size() != sections.size())
    outboard::fail({"a size of ", size, " does not split into ", outboard::show(sections), "."});
  return parts;
}

OUTBOARD_ON_DEMAND std::vector<Tensor> split_with_num(const Tensor& x, int count,
                                                      const Scalar& along) {
  const int64_t size = x.shape()[outboard::axis_of(x, along.to<int64_t>())];
  if (count < 1) outboard::fail({"a tensor does not split into ", count, " parts."});
  return split(x, outboard::Shape(count, size / count), along);
}

OUTBOARD_ON_DEMAND std::vector<Tensor> unbind(const Tensor& x, int axis = 0) {
  const outboard::Shape ones(x.shape()[outboard::axis_of(x, axis)], 1);
  std::vector<Tensor> parts = split(x, ones, axis);
  for (Tensor& part : parts) part = squeeze(part, {axis});
  return parts;
}

OUTBOARD_ON_DEMAND Tensor stack(std::vector<Tensor> parts, int axis = 0) {
  for (Tensor& part : parts) part = unsqueeze(part, {axis});
  return concat(parts, axis);
}

// Indexing.

OUTBOARD_ON_DEMAND Tensor index_select(const Tensor& x, const Tensor& index, int axis = 0) {
  return gather(x, index, axis);
}

OUTBOARD_ON_DEMAND Tensor gather_nd(const Tensor& x, const Tensor& index) {
  const outboard::Shape own = x.shape();
  const size_t depth = index.shape()[outboard::axis_of(index, -1)];
  if (depth > own.size()) outboard::fail({x.dims(), " has fewer axes than ", depth, "."});
  outboard::Shape shape = index.shape();
  shape.pop_back();
  shape.insert(shape.end(), own.begin() + depth, own.end());
  const Tensor wide = cast(index, DataType::INT64);
  const int64_t *places = wide.data<int64_t>(), row = outboard::product(own, depth);
  return outboard::picked(x, shape, [&](int64_t k) {
    int64_t source = 0;
    for (size_t axis = 0; axis < depth; ++axis)
      source = source * own[axis] + outboard::place_of(places[k / row * depth + axis], own[axis]);
    return source * row + k % row;
  });
}

OUTBOARD_ON_DEMAND Tensor masked_select(const Tensor& x, const Tensor& mask) {
  const outboard::Shape shape = outboard::broadcast(x.shape(), mask.shape());
  const auto found = outboard::true_positions(outboard::stretched(mask, shape));
  return outboard::picked(outboard::stretched(x, shape), {static_cast<int64_t>(found.size())},
                          [&](int64_t k) { return found[k]; });
}

OUTBOARD_ON_DEMAND Tensor nonzero(const Tensor& x) {
  const outboard::Shape shape = x.shape();
  const auto found = outboard::true_positions(logical_or(x, x));
  const int64_t count = found.size(), rank = shape.size();
  Tensor out = empty({count, rank}, DataType::INT64);
  int64_t* to = out.data<int64_t>();
  for (int64_t position : found)
    for (int64_t axis = 0; axis < rank; ++axis)
      *to++ = position / outboard::product(shape, axis + 1) % shape[axis];
  return out;
}

// Reducing.

#define OUTBOARD_EXTREME(name, Beats)                                                           \
  OUTBOARD_ON_DEMAND Tensor name(const Tensor& x, const IntArray& axes = {},                    \
                                 bool keepdim = false) {                                        \
    return outboard::extremes(#name, x, axes, keepdim, Beats<>()).first;                        \
  }                                                                                             \
  OUTBOARD_ON_DEMAND Tensor arg##name(const Tensor& x, const Scalar& axis,                      \
                                      bool keepdims = false, bool flatten = false,              \
                                      DataType dtype = DataType::INT64) {                       \
    return outboard::arg_extreme("arg" #name, x, axis.to<int64_t>(), keepdims, flatten, dtype,  \
                                 Beats<>());                                                    \
  }
OUTBOARD_EXTREME(max, std::greater)
OUTBOARD_EXTREME(min, std::less)
#undef OUTBOARD_EXTREME

OUTBOARD_ON_DEMAND Tensor mean(const Tensor& x, const IntArray& axes = {}, bool keepdim = false) {
  const Tensor total = sum(x, axes, DataType::FLOAT64, keepdim);
  return cast(total / (x.numel() / std::max<int64_t>(total.numel(), 1)), x.dtype());
}

OUTBOARD_ON_DEMAND Tensor all(const Tensor& x, const std::vector<int64_t>& axes = {},
                              bool keepdim = false) {
  return logical_not(sum(logical_not(x), axes, DataType::INT64, keepdim));
}

OUTBOARD_ON_DEMAND Tensor any(const Tensor& x, const std::vector<int64_t>& axes = {},
                              bool keepdim = false) {
  return logical_not(all(logical_not(x), axes, keepdim));
}

OUTBOARD_ON_DEMAND Tensor cumsum(const Tensor& x, const Scalar& along = -1, bool flatten = false,
                                 bool exclusive = false, bool reverse = false) {
  Tensor out = assign(flatten ? outboard::viewed(x, {x.numel()}) : x);
  const size_t axis = flatten ? 0 : outboard::axis_of(x, along.to<int64_t>());
  const int64_t length = out.shape()[axis], step = outboard::product(out.shape(), axis + 1);
  PD_DISPATCH_FLOATING_AND_INTEGRAL_TYPES(x.dtype(), "cumsum", [&] {
    for (int64_t row = 0, rows = length ? x.numel() / length : 0; row < rows; ++row) {
      data_t *first = out.data<data_t>() + row / step * step * length + row % step, total = 0;
      for (int64_t k = 0; k < length; ++k) {
        data_t& element = first[(reverse ? length - 1 - k : k) * step];
        const data_t before = std::exchange(total, total + element);
        element = exclusive ? before : total;
      }
    }
  });
  return out;
}

OUTBOARD_ON_DEMAND std::tuple<Tensor, Tensor> topk(const Tensor& x, const Scalar& count = 1,
                                                   int axis = -1, bool largest = true,
                                                   bool /*sorted*/ = true) {
  const int64_t k = count.to<int64_t>(), size = x.shape()[outboard::axis_of(x, axis)];
  if (k < 0 || k > size) outboard::fail({"an axis of size ", size, " has no top ", k, "."});
  const auto [values, places] = argsort(x, axis, largest, true);
  return {slice(values, {axis}, {0}, {k}, {}, {}), slice(places, {axis}, {0}, {k}, {}, {})};
}

OUTBOARD_ON_DEMAND Tensor softmax(const Tensor& x, int axis = -1) {
  // As in Paddle, nothing counts as more than 64 below the largest.
  const Tensor powers = exp(maximum(x - max(x, {axis}, true), full({}, -64, x.dtype())));
  return powers / sum(powers, {axis}, x.dtype(), true);
}

OUTBOARD_ON_DEMAND Tensor dot(const Tensor& x, const Tensor& y) {
  return sum(x * y, {-1}, x.dtype());
}

OUTBOARD_ON_DEMAND Tensor addmm(const Tensor& input, const Tensor& x, const Tensor& y,
                                float beta = 1, float alpha = 1) {
  return input * beta + matmul(x, y) * alpha;
}

// Operators and methods.

#define OUTBOARD_OPERATOR(sign, name) \
  OUTBOARD_ON_DEMAND Tensor operator sign(const Tensor& x, const Tensor& y) { return name(x, y); }
OUTBOARD_OPERATOR(==, equal)
OUTBOARD_OPERATOR(!=, not_equal)
OUTBOARD_OPERATOR(<, less_than)
OUTBOARD_OPERATOR(<=, less_equal)
OUTBOARD_OPERATOR(>, greater_than)
OUTBOARD_OPERATOR(>=, greater_equal)
OUTBOARD_OPERATOR(&, bitwise_and)
OUTBOARD_OPERATOR(|, bitwise_or)
OUTBOARD_OPERATOR(^, bitwise_xor)
#undef OUTBOARD_OPERATOR

OUTBOARD_ON_DEMAND Tensor operator~(const Tensor& x) { return bitwise_not(x); }

#define OUTBOARD_METHOD(name, parameters, ...) \
  template <class>                             \
  Tensor Tensor::name parameters const {       \
    return __VA_ARGS__;                        \
  }
#include "outboard/methods.h"

}  // namespace paddle
