// The declarations that PD_BUILD_OP and its like collect. Python checks them: custom/checks.py.
#pragma once

#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include "outboard/arguments.h"

namespace outboard {

// What a function gave.
struct Outcome {
  // A kernel's tensor arguments as it left them, and then the tensors that it returned.
  Tensors tensors;
  // A shape or dtype function's answer. A dtype is a list of one number.
  std::vector<Shape> lists;

  OUTBOARD_SMALL void keep(const Tensor& tensor) { tensors.push_back(tensor); }
  void keep(const Output& output) { keep(output.tensor); }
  void keep(const Tensors& more) {
    for (const Tensor& tensor : more) keep(tensor);
  }
  template <class T>
  void keep(const paddle::optional<T>& maybe) {
    if (maybe) keep(*maybe);
  }
  template <class Attribute>
  void keep(const Attribute&) {}

  void accept(const Tensors& results) { keep(results); }
  void accept(std::vector<Shape>& shapes) { lists.swap(shapes); }
  OUTBOARD_SMALL void accept(const std::vector<DataType>& dtypes) {
    lists = std::vector<Shape>(dtypes.size());
    for (size_t k = 0; k < dtypes.size(); ++k) lists[k] = Shape(1, static_cast<int64_t>(dtypes[k]));
  }
};

using Namer = std::string (*)();

struct Function {
  // For the result's type and then each parameter's. A null pointer ends them.
  const Namer* signature = nullptr;
  // The operator's own function. Called by its address, it is never compiled as a cold one.
  void (*target)() = nullptr;
  void (*invoke)(void (*target)(), Arguments&, Outcome&) = nullptr;
};

template <class Result>
constexpr bool is_result =
    std::is_void_v<Result> || std::is_same_v<Result, Tensors> ||
    std::is_same_v<Result, std::vector<Shape>> || std::is_same_v<Result, std::vector<DataType>>;

template <size_t, class T>
struct Held {
  decltype(Parameter<T>::read(std::declval<Arguments&>())) value;
};

template <size_t position, class T>
auto& at(Held<position, T>& held) {
  return held.value;
}

template <class Pointer, class Positions, class... Types>
struct Caller;

template <class Pointer, size_t... positions, class... Types>
struct Caller<Pointer, std::index_sequence<positions...>, Types...> : Held<positions, Types>... {
  OUTBOARD_SMALL static void invoke(void (*target)(), Arguments& from, Outcome& outcome) {
    Caller all{{Parameter<Types>::read(from)}...};  // Braces read them in order.
    const auto function = reinterpret_cast<Pointer>(target);
    if constexpr (std::is_void_v<decltype(function(at<positions>(all)...))>) {
      function(at<positions>(all)...);
      (outcome.keep(at<positions>(all)), ...);
    } else {
      auto result = function(at<positions>(all)...);
      (outcome.keep(at<positions>(all)), ...);
      outcome.accept(result);
    }
  }
};

template <class... Types>
constexpr Namer signature[] = {Parameter<Types>::name..., nullptr};

// A function with a type that is not supported compiles, so that loading can name the operator.
template <class Result, class... Types>
Function wrap(Result (*function)(Types...)) {
  Function wrapped{signature<Result, std::decay_t<Types>...>,
                   reinterpret_cast<void (*)()>(function)};
  if constexpr (is_result<Result> && (Parameter<std::decay_t<Types>>::is_supported && ...))
    wrapped.invoke = Caller<Result (*)(Types...), std::index_sequence_for<Types...>,
                            std::decay_t<Types>...>::invoke;
  return wrapped;
}

class Declaration {
 public:
  enum Role { kKernel, kShapes, kDtypes };

  // Declarations are never destroyed, as another thread may still run an operator at exit.
  OUTBOARD_SMALL static Declaration& add(const char* name, int order) {
    Declaration* added = new Declaration;
    added->note("operator", {name}).note("order", {order});
    all().push_back(added);
    return *added;
  }

  static std::vector<Declaration*>& all() {
    static auto* declarations = new std::vector<Declaration*>;
    return *declarations;
  }

  // A braced list is taken as parts, which compile much faster than strings do.
  template <class Names = std::initializer_list<Part>>
  Declaration& Inputs(const Names& names) {
    return note_each("input", names);
  }
  template <class Names = std::initializer_list<Part>>
  Declaration& Outputs(const Names& names) {
    return note_each("output", names);
  }
  template <class Names = std::initializer_list<Part>>
  Declaration& Attrs(const Names& attributes) {
    return note_each("attribute", attributes);
  }

  Declaration& SetKernelFn(Function function) { return set(kKernel, "kernel", function); }
  Declaration& SetInferShapeFn(Function function) { return set(kShapes, "shapes", function); }
  Declaration& SetInferDtypeFn(Function function) { return set(kDtypes, "dtypes", function); }

  template <class Pairs = std::initializer_list<std::pair<std::string, std::string>>>
  Declaration& SetInplaceMap(const Pairs& pairs) {
    for (const auto& pair : pairs) note("in_place", {pair.first, "\t", pair.second});
    return *this;
  }

  // A line for each fact: a key and its values, with tabs between.
  std::string description;
  Function functions[3];

 private:
  OUTBOARD_SMALL Declaration& note(const char* key, std::initializer_list<Part> value) {
    description += text({key, "\t", text(value), "\n"});
    return *this;
  }

  template <class Names>
  OUTBOARD_SMALL Declaration& note_each(const char* key, const Names& values) {
    for (const auto& value : values) note(key, {value});
    return *this;
  }

  OUTBOARD_SMALL Declaration& set(Role role, const char* key, Function function) {
    functions[role] = function;
    std::string types = function.signature[0]();
    for (const Namer* name = function.signature + 1; *name; ++name)
      types += text({"\t", (*name)()});
    return note(key, {types});
  }
};

}  // namespace outboard

namespace paddle {
inline std::string Grad(const std::string& name) { return name + "@GRAD"; }
inline std::string New(const std::string& name) { return name + "@NEW"; }
inline std::string Optional(const std::string& name) { return name + "@OPTIONAL"; }
inline std::string Vec(const std::string& name) { return name + "@VECTOR"; }
}  // namespace paddle

#define OUTBOARD_DECLARE(name, order)                                             \
  [[maybe_unused]] static ::outboard::Declaration& outboard_##order##_of_##name = \
      ::outboard::Declaration::add(#name, order)

#define PD_BUILD_OP(name) OUTBOARD_DECLARE(name, 0)
#define PD_BUILD_GRAD_OP(name) OUTBOARD_DECLARE(name, 1)
#define PD_BUILD_DOUBLE_GRAD_OP(name) OUTBOARD_DECLARE(name, 2)

#define PD_KERNEL(...) ::outboard::wrap(&__VA_ARGS__)
#define PD_INFER_SHAPE PD_KERNEL
#define PD_INFER_DTYPE PD_KERNEL
