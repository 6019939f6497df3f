// Element types, and the macros that choose a C++ type for one.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <ostream>
#include <string>
#include <type_traits>

#include "outboard/checks.h"

namespace outboard {

template <class To, class From>
To same_bits(From value) {
  To result;
  std::memcpy(&result, &value, sizeof result);
  return result;
}

}  // namespace outboard

namespace paddle {

// custom/words.py lists these in the same order.
enum class DataType {
  UNDEFINED,
  BOOL,
  UINT8,
  INT8,
  UINT16,
  INT16,
  UINT32,
  INT32,
  UINT64,
  INT64,
  FLOAT32,
  FLOAT64,
  COMPLEX64,
  COMPLEX128,
  PSTRING,
  FLOAT16,
  BFLOAT16,
};

inline const char* DataTypeToString(DataType dtype) {
  static const char* const names[] = {"undefined", "bool",    "uint8",     "int8",       "uint16",
                                      "int16",     "uint32",  "int32",     "uint64",     "int64",
                                      "float32",   "float64", "complex64", "complex128", "pstring",
                                      "float16",   "bfloat16"};
  return static_cast<size_t>(dtype) < std::size(names) ? names[static_cast<int>(dtype)] : "unknown";
}

inline size_t SizeOf(DataType dtype) {
  static const uint8_t sizes[] = {0, 1, 1, 1, 2, 2, 4, 4, 8, 8, 4, 8, 8, 16, 0, 2, 2};
  return static_cast<size_t>(dtype) < std::size(sizes) ? sizes[static_cast<int>(dtype)] : 0;
}

inline std::ostream& operator<<(std::ostream& stream, DataType dtype) {
  return stream << DataTypeToString(dtype);
}

// Each step of arithmetic is done in float, and rounded.
struct float16 {
  uint16_t x;

  float16() = default;

  template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>>
  explicit float16(Number number) {
    const double magnitude = std::fabs(static_cast<double>(number));
    if (!(magnitude < 65520)) {
      x = std::isnan(magnitude) ? 0x7e00 : 0x7c00;
    } else {
      // A mantissa that rounds up to 2048 carries into the exponent, as it should.
      const int exponent = magnitude < 0x1p-14 ? -14 : std::ilogb(magnitude);
      x = ((exponent + 14) << 10) + std::lrint(std::ldexp(magnitude, 10 - exponent));
    }
    if (std::signbit(static_cast<double>(number))) x |= 0x8000;
  }

  operator float() const {
    const uint32_t rest = x & 0x7fffu;
    const float magnitude = rest < 0x400    ? rest * 0x1p-24f
                            : rest < 0x7c00 ? outboard::same_bits<float>((rest << 13) + 0x38000000)
                                            : outboard::same_bits<float>(rest << 13 | 0x7f800000);
    return x & 0x8000 ? -magnitude : magnitude;
  }

  template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>>
  float16& operator=(Number number) {
    return *this = float16(number);
  }

  float16 operator-() const { return float16(-float(*this)); }

#define OUTBOARD_OPERATOR(sign)                                                        \
  float16& operator sign## = (float other) { return *this = float(*this) sign other; } \
  friend float16 operator sign(float16 a, float16 b) { return float16(float(a) sign float(b)); }
  OUTBOARD_OPERATOR(+)
  OUTBOARD_OPERATOR(-)
  OUTBOARD_OPERATOR(*)
  OUTBOARD_OPERATOR(/)
#undef OUTBOARD_OPERATOR
};

}  // namespace paddle

namespace outboard {

template <class T>
constexpr paddle::DataType dtype_of() {
  using paddle::DataType;
  if constexpr (std::is_same_v<T, paddle::float16>) return DataType::FLOAT16;
  else if constexpr (std::is_same_v<T, float>) return DataType::FLOAT32;
  else if constexpr (std::is_same_v<T, double>) return DataType::FLOAT64;
  else if constexpr (std::is_same_v<T, bool>) return DataType::BOOL;
  else {
    static_assert(std::is_integral_v<T>, "Outboard's tensors hold floats, integers or booleans.");
    const int first = static_cast<int>(DataType::UINT8);
    return static_cast<DataType>(first + 2 * __builtin_ctz(sizeof(T)) + std::is_signed_v<T>);
  }
}

}  // namespace outboard

#define OUTBOARD_CASE(type, ...)          \
  case ::outboard::dtype_of<type>(): {    \
    using data_t [[maybe_unused]] = type; \
    __VA_ARGS__();                        \
    break;                                \
  }
#define OUTBOARD_FLOATS(...) OUTBOARD_CASE(float, __VA_ARGS__) OUTBOARD_CASE(double, __VA_ARGS__)
#define OUTBOARD_HALF(...) OUTBOARD_CASE(::paddle::float16, __VA_ARGS__)
#define OUTBOARD_INTEGERS(...)        \
  OUTBOARD_CASE(int8_t, __VA_ARGS__)  \
  OUTBOARD_CASE(int16_t, __VA_ARGS__) \
  OUTBOARD_CASE(int32_t, __VA_ARGS__) \
  OUTBOARD_CASE(int64_t, __VA_ARGS__) \
  OUTBOARD_CASE(uint8_t, __VA_ARGS__)
#define OUTBOARD_SWITCH(dtype, name, ...)                                                \
  [&] {                                                                                  \
    switch (const ::paddle::DataType outboard_dtype = (dtype); outboard_dtype) {         \
      __VA_ARGS__                                                                        \
      default:                                                                           \
        ::outboard::fail({name, " does not take ", outboard_dtype, ". Cast it first."}); \
    }                                                                                    \
  }()

#define PD_DISPATCH_FLOATING_TYPES(dtype, name, ...) \
  OUTBOARD_SWITCH(dtype, name, OUTBOARD_FLOATS(__VA_ARGS__))
#define PD_DISPATCH_FLOATING_AND_HALF_TYPES(dtype, name, ...) \
  OUTBOARD_SWITCH(dtype, name, OUTBOARD_FLOATS(__VA_ARGS__) OUTBOARD_HALF(__VA_ARGS__))
#define PD_DISPATCH_INTEGRAL_TYPES(dtype, name, ...) \
  OUTBOARD_SWITCH(dtype, name, OUTBOARD_INTEGERS(__VA_ARGS__))
#define PD_DISPATCH_FLOATING_AND_INTEGRAL_TYPES(dtype, name, ...) \
  OUTBOARD_SWITCH(dtype, name, OUTBOARD_FLOATS(__VA_ARGS__) OUTBOARD_INTEGERS(__VA_ARGS__))

// No complex tensor ever reaches an operator.
#define PD_DISPATCH_COMPLEX_TYPES(dtype, name, ...) OUTBOARD_SWITCH(dtype, name, )
#define PD_DISPATCH_FLOATING_AND_COMPLEX_TYPES PD_DISPATCH_FLOATING_TYPES
#define PD_DISPATCH_FLOATING_AND_INTEGRAL_AND_COMPLEX_TYPES PD_DISPATCH_FLOATING_AND_INTEGRAL_TYPES

#define OUTBOARD_DISPATCH_ALL_TYPES(dtype, name, ...)                     \
  OUTBOARD_SWITCH(dtype, name,                                            \
                  OUTBOARD_FLOATS(__VA_ARGS__) OUTBOARD_HALF(__VA_ARGS__) \
                      OUTBOARD_INTEGERS(__VA_ARGS__) OUTBOARD_CASE(bool, __VA_ARGS__))
