// Reads a C++ function's arguments from the words that custom/words.py writes, and names its
// parameters' types, so that Python can check them against the operator's declaration.
#pragma once

#include <string>
#include <vector>

#include "outboard/tensor.h"

namespace outboard {

using paddle::DataType;
using paddle::Tensor;
using Tensors = std::vector<Tensor>;

// One call's arguments. `plan` is what every call shares; `words` are addresses and sizes.
struct Arguments {
  const int64_t* plan;
  int64_t* words = nullptr;
  // The memory of the inputs that are not overwritten in place.
  std::vector<std::shared_ptr<Block>> loans;

  int64_t next() { return *plan++; }

  // A tensor that the operator keeps must outlive the caller's memory.
  OUTBOARD_SMALL ~Arguments() {
    for (auto& block : loans) {
      try {
        if (block.use_count() > 1) block->write();
      } catch (const std::bad_alloc&) {
      }
    }
  }
};

template <class T>
struct Parameter {
  static constexpr bool is_supported = false;
  OUTBOARD_SMALL static std::string name() {
    const std::string function = __PRETTY_FUNCTION__;
    const size_t start = function.find("T = ") + 4;
    return function.substr(start, function.find_first_of(";]", start) - start) + " (unsupported)";
  }
};

template <>
struct Parameter<void> {
  static std::string name() { return "void"; }
};

#define OUTBOARD_PARAMETER(type, reading)                      \
  template <>                                                  \
  struct Parameter<type> {                                     \
    static constexpr bool is_supported = true;                 \
    OUTBOARD_SMALL static std::string name() { return #type; } \
    static type read(Arguments& from) { return reading; }      \
  }

OUTBOARD_SMALL inline std::string read_string(Arguments& from) {
  const size_t length = from.next();
  const char* first = reinterpret_cast<const char*>(from.plan);
  from.plan += (length + 7) / 8;
  return std::string(first, length);
}

OUTBOARD_SMALL inline Tensor read_tensor(Arguments& from) {
  const auto dtype = static_cast<DataType>(from.next());
  const int64_t rank = from.next(), is_in_place = from.next();
  View view{Shape(from.words + 1, from.words + 1 + rank), dtype};
  view.measure();
  view.block = std::make_shared<Block>(view.bytes, reinterpret_cast<const char*>(*from.words));
  from.words += 1 + rank;
  if (is_in_place) view.block->write();
  else from.loans.push_back(view.block);
  return Tensor(view);
}

OUTBOARD_PARAMETER(bool, from.next());
OUTBOARD_PARAMETER(int, from.next());
OUTBOARD_PARAMETER(int64_t, from.next());
OUTBOARD_PARAMETER(float, same_bits<float>(static_cast<uint32_t>(from.next())));
OUTBOARD_PARAMETER(double, same_bits<double>(from.next()));
OUTBOARD_PARAMETER(std::string, read_string(from));
OUTBOARD_PARAMETER(DataType, static_cast<DataType>(from.next()));
OUTBOARD_PARAMETER(Tensor, read_tensor(from));
#undef OUTBOARD_PARAMETER

// A result that the kernel fills in through a pointer.
struct Output {
  Tensor tensor;
  operator Tensor*() { return &tensor; }
};

template <>
struct Parameter<Tensor*> {
  static constexpr bool is_supported = true;
  static std::string name() { return "Tensor*"; }
  static Output read(Arguments&) { return {}; }
};

OUTBOARD_SMALL inline std::string enclosed(const char* opening, std::string (*inner)()) {
  return text({opening, inner(), ">"});
}

template <class T>
struct Parameter<std::vector<T>> {
  static constexpr bool is_supported = Parameter<T>::is_supported && !std::is_pointer_v<T>;
  static std::string name() { return enclosed("std::vector<", Parameter<T>::name); }
  OUTBOARD_SMALL static std::vector<T> read(Arguments& from) {
    std::vector<T> items(from.next());
    for (auto&& item : items) item = Parameter<T>::read(from);
    return items;
  }
};

template <class T>
struct Parameter<paddle::optional<T>> {
  static constexpr bool is_supported = Parameter<T>::is_supported && !std::is_pointer_v<T>;
  static std::string name() { return enclosed("optional<", Parameter<T>::name); }
  OUTBOARD_SMALL static paddle::optional<T> read(Arguments& from) {
    if (!from.next()) return paddle::none;
    return Parameter<T>::read(from);
  }
};

}  // namespace outboard
